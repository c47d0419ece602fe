//! Aborts a program that passes values between two copies of this crate.
//!
//! A host and a `cdylib` that each link ebbpool have a copy each, with separate statics and thread-locals. Two
//! copies that share nothing are fine. But if one copy used the other's manager, guard or page, it would consult
//! the wrong statics, and could free memory that is still in use. Each manager, guard and page therefore records
//! the copy that it belongs to, which is checked before a static is used.

/// The address of this static identifies this copy of the crate. Its value is unused.
static THIS_COPY: u8 = 0;

/// One copy of this crate in the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct CrateCopy(usize);

impl CrateCopy {
    #[inline(always)]
    pub(super) fn this() -> Self {
        Self((&raw const THIS_COPY).addr())
    }

    /// Aborts unless `self` is the copy that is running. It does not panic, because a panic cannot unwind from one
    /// copy's `std` into the other's.
    #[inline(always)]
    pub(super) fn check(self) {
        if self != Self::this() {
            abort_for_two_copies();
        }
    }
}

#[cold]
#[inline(never)]
fn abort_for_two_copies() -> ! {
    eprintln!(
        "ebbpool: this program has two copies of ebbpool, and passed something from one to the other. That \
         happens when a host and a dynamic library each link it statically. Link it once: put it in a crate of \
         type `dylib` that both depend on, and build with `-C prefer-dynamic`. See `examples/hot_reload`."
    );
    std::process::abort()
}
