//! Credits a new `Ref` to the user's source line in leak reports.

use crate::Ref;

/// Returns `object`, after making leak reports list the caller's line as one that retained it.
///
/// A closure cannot pass its caller's location on, so a `Ref` that was retained inside one has no line. A public method
/// that returns such a `Ref` tracks its own caller, and passes the `Ref` through this function.
#[inline(always)]
#[cfg_attr(feature = "leak-detection", track_caller)]
pub(crate) fn retained_by_caller<T: ?Sized>(object: Ref<T>) -> Ref<T> {
    if cfg!(feature = "leak-detection") { Ref::retain(&object) } else { object }
}
