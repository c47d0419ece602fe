//! Shared, replaceable references that frames read without writing anything.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::frame::Frame;
use super::manager::PoolManager;
use super::versions::Versions;
use crate::object::{Borrowed, Ref};

/// A shared reference that any thread can replace. It is never empty.
///
/// Reading it in a frame writes nothing, so cores do not fight over a hot asset. A value that is
/// replaced is [retired](PoolManager::retire); dropping the slot releases its newest value at once.
/// It does not keep its manager alive. To change several together, use a
/// [`Publication`](crate::Publication).
///
/// ```
/// use ebbpool::{PoolManager, Ref, Slot};
///
/// let manager = PoolManager::new();
/// let shader = Slot::new(&manager, Ref::new("v1"));
/// let frame = manager.enter();
/// let before = shader.load(&frame);
/// shader.store(Ref::new("v2"));
/// assert_eq!((*before, *shader.load(&frame)), ("v1", "v2"));
/// ```
pub struct Slot<T: ?Sized + 'static>(pub(super) Versions<T>);

impl<T: ?Sized> Slot<T> {
    /// A slot that this manager's frames can read.
    #[must_use]
    pub fn new(manager: &PoolManager, object: Ref<T>) -> Self {
        Self(Versions::new(manager, Some(object)))
    }

    /// The value that this frame sees.
    ///
    /// # Panics
    /// If the frame is of another manager.
    #[inline(always)]
    #[must_use]
    #[track_caller]
    pub fn load<'a>(&'a self, frame: &'a Frame) -> Borrowed<'a, T> {
        // SAFETY: nothing puts `None` in a `Slot`.
        self.0.load(frame, |object| unsafe { object.unwrap_unchecked() })
    }

    /// Retains the newest value. It needs no frame, but takes the manager's lock.
    #[must_use]
    pub fn load_ref(&self) -> Ref<T> {
        self.0.load_ref().expect("a Slot is never empty")
    }

    /// Replaces the value for every frame at once, even one that is under way, and retires the old one.
    ///
    /// A load and then a store are two steps. Writers that build on the old value need a lock.
    pub fn store(&self, object: Ref<T>) {
        self.0.store(Some(object));
    }
}

/// A [`Slot`] that may be empty.
///
/// ```
/// use ebbpool::{OptionSlot, PoolManager, Ref};
///
/// let manager = PoolManager::new();
/// let texture = OptionSlot::new(&manager, None);
/// let frame = manager.enter();
/// assert!(texture.load(&frame).is_none());
/// texture.store(Some(Ref::new([0_u8; 4])));
/// assert!(texture.load(&frame).is_some());
/// ```
pub struct OptionSlot<T: ?Sized + 'static>(pub(super) Versions<T>);

impl<T: ?Sized> OptionSlot<T> {
    /// A slot that this manager's frames can read.
    #[must_use]
    pub fn new(manager: &PoolManager, object: Option<Ref<T>>) -> Self {
        Self(Versions::new(manager, object))
    }

    /// The value that this frame sees.
    ///
    /// # Panics
    /// If the frame is of another manager.
    #[inline(always)]
    #[must_use]
    #[track_caller]
    pub fn load<'a>(&'a self, frame: &'a Frame) -> Option<Borrowed<'a, T>> {
        self.0.load(frame, |object| object)
    }

    /// Retains the newest value. It needs no frame, but takes the manager's lock.
    #[must_use]
    pub fn load_ref(&self) -> Option<Ref<T>> {
        self.0.load_ref()
    }

    /// Replaces the value for every frame at once, and retires the old one.
    pub fn store(&self, object: Option<Ref<T>>) {
        self.0.store(object);
    }
}

macro_rules! slot_traits {
    ($slot:ident) => {
        impl<T: ?Sized + fmt::Debug> fmt::Debug for $slot<T> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_tuple(stringify!($slot)).field(&self.load_ref()).finish()
            }
        }

        impl<T: ?Sized + RefUnwindSafe> UnwindSafe for $slot<T> {}
        impl<T: ?Sized + RefUnwindSafe> RefUnwindSafe for $slot<T> {}
    };
}

slot_traits!(Slot);
slot_traits!(OptionSlot);
