//! An object's two counts, in one atomic word.
//!
//! The high half is the strong count. The low half is the weak count, plus one implicit weak count that the strong
//! references share until the value is destroyed. An object is **unique** if it has one strong count and only the
//! implicit weak count. Both counts are in one word so that a single load can prove an object unique. With two separate
//! atomics, that proof would need a write.

use crate::raw::sync::{AtomicU64, Ordering};

/// One strong count. The strong count is the high half so that its overflow shows in the word's sign bit, which
/// lets x86 retain with a plain `lock add`.
const STRONG: u64 = 1 << 32;
const WEAK: u64 = 1;
const UNIQUE: u64 = STRONG | WEAK;

/// An increment past this count aborts the process. The 2^31 values above it leave room for other threads that
/// increment before the abort takes effect.
const MAX_COUNT: u32 = i32::MAX as u32;

const fn strong_of(word: u64) -> u32 {
    (word >> 32) as u32
}

const fn weak_of(word: u64) -> u32 {
    word as u32
}

#[inline(always)]
fn abort_if_full(count_before: u32) {
    if count_before >= MAX_COUNT {
        std::process::abort();
    }
}

pub(in crate::raw) struct Counts(AtomicU64);

impl Counts {
    #[inline(always)]
    pub(in crate::raw) fn unique() -> Self {
        Self(AtomicU64::new(UNIQUE))
    }

    /// The counts of an *unborn* object, whose value is still being built, as in `Ref::new_cyclic`: one weak count and
    /// no strong count.
    pub(in crate::raw) fn unborn() -> Self {
        Self(AtomicU64::new(WEAK))
    }

    /// Gives an unborn object its first strong count. Its initial weak count becomes the implicit one.
    ///
    /// # Safety
    /// The object must be unborn, and its value must have been written.
    pub(in crate::raw) unsafe fn finish_birth(&self) {
        // Release pairs with the Acquire in `try_retain`, so that an upgrade sees the value.
        // Model: `a_cyclic_object_is_whole_when_it_first_upgrades`.
        self.0.fetch_add(STRONG, Ordering::Release);
    }

    #[inline]
    pub(in crate::raw) fn strong(&self) -> usize {
        strong_of(self.0.load(Ordering::Relaxed)) as usize
    }

    /// The number of weak counts, without the implicit one. It is 0 if the strong count is 0.
    pub(in crate::raw) fn weak(&self) -> usize {
        let word: u64 = self.0.load(Ordering::Relaxed);
        match strong_of(word) {
            0 => 0,
            _ => weak_of(word) as usize - 1,
        }
    }

    /// Whether the caller's strong count is the only count of either kind.
    #[inline(always)]
    pub(in crate::raw) fn is_unique(&self) -> bool {
        // Acquire pairs with the Release in `release` and `release_weak`: everything that other owners did happens
        // before what the caller does next. Model: `autorelease_against_the_barrier`.
        self.0.load(Ordering::Acquire) == UNIQUE
    }

    /// Adds a strong count. Returns true if the object was unique before the call.
    #[inline(always)]
    pub(in crate::raw) fn retain(&self) -> bool {
        // Relaxed: an existing count already keeps the object alive for the caller.
        let before: u64 = self.0.fetch_add(STRONG, Ordering::Relaxed);
        if before.wrapping_add(STRONG).cast_signed() < 0 {
            std::process::abort();
        }
        before == UNIQUE
    }

    /// Like [`Self::retain`], but adds a weak count.
    #[inline]
    pub(in crate::raw) fn retain_weak(&self) -> bool {
        let before: u64 = self.0.fetch_add(WEAK, Ordering::Relaxed);
        abort_if_full(weak_of(before));
        before == UNIQUE
    }

    /// Adds a strong count and returns true, unless the strong count is zero.
    #[inline]
    pub(in crate::raw) fn try_retain(&self) -> bool {
        let add = |word: u64| -> Option<u64> {
            abort_if_full(strong_of(word));
            (strong_of(word) != 0).then_some(word + STRONG)
        };
        // Acquire pairs with the Release in `finish_birth`, where the model is named.
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, add).is_ok()
    }

    /// Releases a strong count. Returns true if it was the last, in which case the caller now owns the value.
    ///
    /// # Safety
    /// The caller must own the count that it releases.
    #[inline(always)]
    pub(in crate::raw) unsafe fn release(&self) -> bool {
        // Release pairs with the Acquire below, and those in `is_unique` and `try_release_last`.
        // Model, for both orderings in this function: `autorelease_against_the_barrier`.
        if strong_of(self.0.fetch_sub(STRONG, Ordering::Release)) != 1 {
            return false;
        }
        // Acquire pairs with every other owner's Release above. This is a load rather than a fence, because
        // ThreadSanitizer misreads fences.
        self.0.load(Ordering::Acquire);
        true
    }

    /// Like [`Self::release`], but avoids the atomic read-modify-write if the count is unique. The extra load slows
    /// down a release that is not the last, so use this where the release probably is the last.
    ///
    /// # Safety
    /// The caller must own the count that it releases.
    #[inline(always)]
    pub(in crate::raw) unsafe fn release_expecting_last(&self) -> bool {
        // SAFETY: the caller owns the count.
        unsafe {
            if !self.is_unique() {
                return self.release();
            }
            self.release_unique();
        }
        true
    }

    /// Releases a count that [is unique](Self::is_unique).
    ///
    /// # Safety
    /// The caller must own the count that it releases, and that count must be unique.
    #[inline(always)]
    pub(in crate::raw) unsafe fn release_unique(&self) {
        // Relaxed: there is no other reference to the object.
        self.0.store(WEAK, Ordering::Relaxed);
    }

    /// Releases a strong count only if it is the last. Returns true if so, and the caller then owns the value.
    ///
    /// # Safety
    /// The caller must own the count that it releases.
    pub(in crate::raw) unsafe fn try_release_last(&self) -> bool {
        let take = |word: u64| -> Option<u64> { (strong_of(word) == 1).then(|| word - STRONG) };
        // Acquire pairs with the Release in `release`. No loom model checks this ordering, but ThreadSanitizer
        // does.
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, take).is_ok()
    }

    /// Releases a weak count. Returns true if it was the last count of either kind, in which case the caller now
    /// owns the object's memory.
    ///
    /// # Safety
    /// The caller must own the count that it releases.
    #[inline(always)]
    pub(in crate::raw) unsafe fn release_weak(&self) -> bool {
        // Model, for all three orderings in this function:
        // `the_last_weak_pointer_frees_its_place_only_after_the_destructor`.
        // Acquire pairs with the Release below, on the thread whose release made this the only count.
        if self.0.load(Ordering::Acquire) == WEAK {
            return true;
        }
        // Release pairs with both Acquires here, and the one in `is_unique`.
        if self.0.fetch_sub(WEAK, Ordering::Release) != WEAK {
            return false;
        }
        // Acquire pairs with every other owner's Release above.
        self.0.load(Ordering::Acquire);
        true
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Output};

    use super::*;

    const CASE: &str = "EBBPOOL_OVERFLOW_CASE";
    const SIGABRT: i32 = 6;

    #[test]
    fn each_increment_aborts_above_the_limit() {
        if let Ok(case) = std::env::var(CASE) {
            let almost = u64::from(MAX_COUNT) - 1;
            let counts = Counts(AtomicU64::new(almost * STRONG + almost * WEAK));
            for step in ["reached", "passed"] {
                match case.as_str() {
                    "retain" => _ = counts.retain(),
                    "downgrade" => _ = counts.retain_weak(),
                    _ => assert!(counts.try_retain()),
                }
                eprintln!("{step}");
            }
            return;
        }
        for case in ["retain", "downgrade", "upgrade"] {
            let child: Output = Command::new(std::env::current_exe().unwrap())
                .args(["each_increment_aborts_above_the_limit", "--nocapture"])
                .env(CASE, case)
                .output()
                .unwrap();
            assert_eq!(child.status.signal(), Some(SIGABRT), "{case}");
            assert_eq!(String::from_utf8_lossy(&child.stderr), "reached\n", "{case}");
        }
    }
}
