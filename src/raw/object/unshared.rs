//! `Unshared`: an object with one owner, whose value need only be `Send`. It wraps a `Ref` that is never cloned, so the
//! value is shared between threads only if it is `Sync`.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::strong::Ref;

/// Lets a value that is only Send be an object.
#[repr(transparent)]
struct AssertSync<T>(T);

// SAFETY: the value can be reached only through its `Unshared`, which is Sync only if `T` is.
unsafe impl<T> Sync for AssertSync<T> {}

/// A uniquely owned value, like a `Box`. It is stored as a counted object, so that it can be retired to a manager.
pub(crate) struct Unshared<T: Send + 'static>(Ref<AssertSync<T>>, PhantomData<T>);

const IS_ONLY_COUNT: &str = "nothing else has a count of it";

impl<T: Send> Unshared<T> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn new(value: T) -> Self {
        Self(Ref::new(AssertSync(value)), PhantomData)
    }

    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn from_box(value: Box<T>) -> Self {
        // SAFETY: an `AssertSync` is laid out as its value is.
        let value = unsafe { Box::from_raw(Box::into_raw(value).cast::<AssertSync<T>>()) };
        Self(Ref::from_box(value), PhantomData)
    }

    pub(crate) fn into_inner(self) -> T {
        Ref::into_inner(self.0).expect(IS_ONLY_COUNT).0
    }

    /// Converts this into an opaque `Ref`, which keeps the value alive but gives no access to it.
    pub(crate) fn into_count(self) -> Ref<impl Sized + use<T>> {
        self.0
    }
}

impl<T: Send> Deref for Unshared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &(*self.0).0
    }
}

impl<T: Send> DerefMut for Unshared<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut Ref::get_mut(&mut self.0).expect(IS_ONLY_COUNT).0
    }
}
