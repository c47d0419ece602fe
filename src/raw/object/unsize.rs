//! Coercion to a trait object or a slice, which stable Rust does only for its own pointers.

use std::mem;
use std::ptr::NonNull;

use super::borrowed::Borrowed;
use super::pointer::Object;
use super::strong::Ref;
use super::weak::Weak;

/// Coerces a [`Ref`], [`Weak`], [`Borrowed`], [`Unique`](crate::Unique) or [`Key`](crate::Key) to a trait
/// object or a slice.
///
/// The result points to the same object, with the same counts. Nothing is allocated.
///
/// ```
/// use ebbpool::{AutoreleasePool, Borrowed, Ref, unsize};
/// use std::fmt::Display;
///
/// let label: Ref<dyn Display> = unsize!(Ref::new(7) => dyn Display);
/// assert_eq!(label.to_string(), "7");
///
/// let pool = AutoreleasePool::new();
/// let corners: Borrowed<'_, [u8]> = unsize!(pool.create([1, 2, 3]) => [u8]);
/// assert_eq!(corners.len(), 3);
/// ```
#[macro_export]
macro_rules! unsize {
    ($pointer:expr => $target:ty) => {
        match $pointer {
            pointer => {
                let coerced: *mut $target = $crate::__private::Unsize::raw(&pointer);
                // SAFETY: `coerced` is the pointer's own address, after an implicit coercion.
                unsafe { $crate::__private::Unsize::with_raw(pointer, coerced) }
            }
        }
    };
}

/// The pointers that [`unsize!`] takes. It is not part of the API.
pub trait Unsize {
    /// The type that the pointer points to.
    type Target: ?Sized;
    /// The same kind of pointer, to a `U`.
    type With<U: ?Sized + 'static>;

    /// Returns the value's address. The pointer is `*mut`, which is invariant, so that the coercion cannot pick a
    /// supertype.
    fn raw(this: &Self) -> *mut Self::Target;

    /// # Safety
    /// `coerced` must be [`Unsize::raw`] of `this`, after an implicit coercion.
    unsafe fn with_raw<U: ?Sized + 'static>(this: Self, coerced: *mut U) -> Self::With<U>;
}

macro_rules! impl_unsize {
    ($pointer:ident $(<$life:lifetime>)?, $raw:expr) => {
        impl<$($life,)? T: ?Sized> Unsize for $pointer<$($life,)? T> {
            type Target = T;
            type With<U: ?Sized + 'static> = $pointer<$($life,)? U>;

            fn raw(this: &Self) -> *mut T {
                $raw(this).cast_mut()
            }

            #[allow(forgetting_copy_types)]
            unsafe fn with_raw<U: ?Sized + 'static>(this: Self, coerced: *mut U) -> Self::With<U> {
                mem::forget(this);
                // SAFETY: it is the same object, and whatever `this` owned moves to the result.
                unsafe { $pointer::from_object(Object::at(NonNull::new_unchecked(coerced))) }
            }
        }
    };
}

impl_unsize!(Ref, Ref::as_ptr);
impl_unsize!(Weak, Weak::as_ptr);
impl_unsize!(Borrowed<'a>, |this: &Self| Borrowed::as_ptr(*this));
