//! Lets a leak report read the values of live objects.
//!
//! The `note_` functions tell the registry that a shared pointer to an object has been seen. That proves that no
//! `&mut` to the value is in use, so reports may read the value again.

use std::any::TypeId;

use super::borrowed::Borrowed;
use super::mapped::MappedRef;
use super::shape::Shape;
use crate::raw::header::HeaderPtr;
use crate::raw::tracking;

/// Lends the value at `address`, if it is a live `T` that is not lent as `&mut`.
pub(crate) fn inspect<T: Send + Sync + 'static>(address: usize, read: impl FnOnce(&T)) {
    inspect_shape(address, read);
}

/// Like [`inspect`], but for a slice.
pub(crate) fn inspect_slice<T: Send + Sync + 'static>(address: usize, read: impl FnOnce(&[T])) {
    inspect_shape(address, read);
}

fn inspect_shape<T: Shape + ?Sized>(address: usize, read: impl FnOnce(&T)) {
    // SAFETY: the registry has found a `T` at this address, and `T` is Sync. The registry keeps the value alive and
    // unchanged until the closure returns.
    tracking::read_value(address, TypeId::of::<T>(), |header| read(unsafe { &*T::value(header) }));
}

/// # Safety
/// The caller must have a pointer that shares the object.
unsafe fn note_shared(header: HeaderPtr) -> usize {
    // SAFETY: no `&mut` is in use beside that pointer.
    unsafe { tracking::shared(header) };
    header.value().addr()
}

/// Returns the object's address, and records that reports may read its value again.
pub(crate) fn note_shared_address<T: ?Sized>(object: Borrowed<'_, T>) -> usize {
    // SAFETY: a `Borrowed` shares the object.
    unsafe { note_shared(Borrowed::object(object).header()) }
}

/// Like [`note_shared_address`], but for the whole object that `part` points into.
pub(crate) fn note_whole_shared<U: ?Sized>(part: &MappedRef<U>) -> usize {
    // SAFETY: a `MappedRef` owns a count of the object, and never gives out `&mut`.
    unsafe { note_shared(MappedRef::whole(part)) }
}
