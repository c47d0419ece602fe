//! `Key`: a pointer with no count and no lifetime, which can be dereferenced only through the frame that made it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ptr::NonNull;

use super::hold::Hold;
use crate::raw::object::{Borrowed, Object, Unsize};

/// A pointer to an object, which can be followed only while the frame that made the key is held. It is `Copy` and
/// `'static`, and does not own a reference count: the frame keeps the object alive.
///
/// Keys let per-frame objects point at each other and at assets. They also let a draw list be sent to a render thread
/// together with its [`Frame`](crate::Frame). Since keys own nothing, a cycle of keys cannot leak. To
/// [get](crate::Frame::get) a key's object, you need a `Frame` for the frame that made the key. Any other frame returns
/// `None`.
///
/// ```
/// use ebbpool::{Key, PoolManager};
///
/// struct Bone { parent: Option<Key<Bone>>, length: f32 }
///
/// let manager = PoolManager::new();
/// let frame = manager.enter();
/// let arm = frame.insert(Bone { parent: None, length: 2.0 });
/// let hand = frame.create(Bone { parent: Some(arm), length: 0.5 });
/// assert_eq!(frame.get(hand.parent.unwrap()).unwrap().length, 2.0);
/// frame.end();
/// assert!(manager.enter().get(arm).is_none());
/// ```
pub struct Key<T: ?Sized + 'static> {
    object: Object<T>,
    frame_id: u64,
}

impl Hold {
    #[inline(always)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn insert<T: Send + Sync + 'static>(&self, value: T) -> Key<T> {
        Key { object: Borrowed::object(self.create(value)), frame_id: self.frame.id }
    }

    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn insert_boxed<T: Send + Sync + 'static>(&self, value: Box<T>) -> Key<T> {
        Key { object: Borrowed::object(self.pool().create_boxed(value)), frame_id: self.frame.id }
    }

    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn insert_slice<T: Send + Sync>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Key<[T]> {
        Key { object: Borrowed::object(self.pool().create_slice(items)), frame_id: self.frame.id }
    }

    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn insert_str(&self, text: &str) -> Key<str> {
        Key { object: Borrowed::object(self.pool().create_str(text)), frame_id: self.frame.id }
    }

    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn insert_fmt(&self, text: fmt::Arguments<'_>) -> Key<str> {
        Key { object: Borrowed::object(self.pool().create_fmt(text)), frame_id: self.frame.id }
    }

    #[inline]
    pub(crate) fn key<T: ?Sized>(&self, object: Borrowed<'_, T>) -> Key<T> {
        self.pool().retain_for_key(object);
        Key { object: Borrowed::object(object), frame_id: self.frame.id }
    }

    #[inline(always)]
    pub(crate) fn get<T: ?Sized>(&self, key: Key<T>) -> Option<Borrowed<'_, T>> {
        // SAFETY: frame ids are unique, so this frame made the key, and one of its pools has a count of the object.
        // The result borrows a hold on this frame, which keeps that pool from being drained.
        (key.frame_id == self.frame.id).then(|| unsafe { Borrowed::from_object(key.object) })
    }
}

impl<T: ?Sized> Unsize for Key<T> {
    type Target = T;
    type With<U: ?Sized + 'static> = Key<U>;

    fn raw(this: &Self) -> *mut T {
        this.object.value.as_ptr()
    }

    unsafe fn with_raw<U: ?Sized + 'static>(this: Self, coerced: *mut U) -> Key<U> {
        // SAFETY: `coerced` has the same address as the key's pointer, so it is not null.
        let object: Object<U> = unsafe { Object::at(NonNull::new_unchecked(coerced)) };
        Key { object, frame_id: this.frame_id }
    }
}

impl<T: ?Sized> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Key<T> {}

/// Two keys are equal if the same frame made them for the same object.
impl<T: ?Sized> PartialEq for Key<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.frame_id, self.object.address()) == (other.frame_id, other.object.address())
    }
}

impl<T: ?Sized> Eq for Key<T> {}

impl<T: ?Sized> Hash for Key<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.frame_id, self.object.address()).hash(state);
    }
}

impl<T: ?Sized> fmt::Debug for Key<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Key({:#x})", self.object.address())
    }
}
