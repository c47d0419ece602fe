//! How a leak report looks into objects.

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

/// [`inspect`], of a slice.
pub(crate) fn inspect_slice<T: Send + Sync + 'static>(address: usize, read: impl FnOnce(&[T])) {
    inspect_shape(address, read);
}

fn inspect_shape<T: Shape + ?Sized>(address: usize, read: impl FnOnce(&T)) {
    // SAFETY: the registry has found a `T` there, which is Sync, and keeps it whole and unchanged
    // until this returns.
    tracking::read_value(address, TypeId::of::<T>(), |header| read(unsafe { &*T::value(header) }));
}

/// # Safety
/// The caller must have a pointer that shares the object.
unsafe fn sight(header: HeaderPtr) -> usize {
    // SAFETY: no `&mut` is in use beside that pointer.
    unsafe { tracking::shared(header) };
    header.value().addr()
}

/// The object's address. Having it lent shows that its value may be read again.
pub(crate) fn sighted<T: ?Sized>(object: Borrowed<'_, T>) -> usize {
    // SAFETY: it is lent.
    unsafe { sight(Borrowed::object(object).header()) }
}

/// [`sighted`], of the whole.
pub(crate) fn sighted_whole<U: ?Sized>(part: &MappedRef<U>) -> usize {
    // SAFETY: it has a count, and gives no `&mut`.
    unsafe { sight(MappedRef::whole(part)) }
}
