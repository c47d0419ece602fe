//! `Slot` and `OptionSlot`: shared, replaceable references that a frame can read without writing to memory. Both are
//! thin wrappers around `raw::Versions`.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::frame::Frame;
use super::manager::PoolManager;
use crate::object::retained_by_caller;
use crate::raw::{Borrowed, Ref, Swapped, Versions};

const NEVER_EMPTY: &str = "a Slot is never empty";

/// A shared reference that any thread can replace. It is never empty.
///
/// `load` borrows the value through a `Frame`. It takes no lock and writes to no memory, so cores do not contend for a
/// heavily used asset. A value that is replaced is [retired](PoolManager::retire), so it stays alive as long as any
/// `Frame` that could have loaded it.
///
/// Dropping the slot releases its newest value at once. That is safe, because a loaded value borrows the slot as well
/// as the frame. A slot does not keep its manager alive. To change several slots together, use a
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
pub struct Slot<T: ?Sized + 'static>(pub(super) Versions<T, false>);

impl<T: ?Sized> Slot<T> {
    /// Creates a slot that this manager's frames can read.
    #[must_use]
    pub fn new(manager: &PoolManager, object: Ref<T>) -> Self {
        Self(Versions::new(manager.epochs(), Some(object)))
    }

    /// Borrows the value that `frame` sees, without changing its reference count.
    ///
    /// That is the newest value, unless a `Publication` stored it after the frame was first entered. The frame then
    /// sees the value from before the publication.
    ///
    /// # Panics
    /// If the frame belongs to another manager.
    #[inline(always)]
    #[must_use]
    #[track_caller]
    pub fn load<'a>(&'a self, frame: &'a Frame) -> Borrowed<'a, T> {
        self.0.load(&frame.0, |object| object.expect(NEVER_EMPTY))
    }

    /// Returns a new `Ref` to the newest value. No frame is needed, but unlike `load`, this takes a lock and increments
    /// the value's reference count.
    #[inline]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load_ref(&self) -> Ref<T> {
        self.0.load_ref().expect(NEVER_EMPTY)
    }

    /// Replaces the value, and retires the old one. Every frame sees the change at once, even a frame that has already
    /// been entered. So two loads through one `Frame` may return different values.
    ///
    /// A load followed by a store is not atomic. To compute the new value from the old one, use
    /// [`update`](Self::update).
    pub fn store(&self, object: Ref<T>) {
        self.0.store(Some(object));
    }

    /// Like [`Self::store`], but also returns a new `Ref` to the old value. The slot's own reference is still retired,
    /// so frames that have loaded the old value can go on using it.
    ///
    /// ```
    /// use ebbpool::{PoolManager, Ref, Slot};
    ///
    /// let shader = Slot::new(&PoolManager::new(), Ref::new("v1"));
    /// assert_eq!(*shader.swap(Ref::new("v2")), "v1");
    /// ```
    #[must_use = "`store` does the same without retaining the old value"]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn swap(&self, object: Ref<T>) -> Ref<T> {
        retained_by_caller(self.0.swap(None, Some(object)).previous.expect(NEVER_EMPTY))
    }

    /// Like [`Self::swap`], but only if the newest value is the same object as `current`, by address.
    ///
    /// ```
    /// use ebbpool::{PoolManager, Ref, Slot};
    ///
    /// let score = Slot::new(&PoolManager::new(), Ref::new(1));
    /// let seen = score.load_ref();
    /// assert!(score.compare_and_swap(&seen, Ref::new(2)).is_ok());
    /// let refused = score.compare_and_swap(&seen, Ref::new(3)).unwrap_err();
    /// assert_eq!((*refused.current, *refused.new), (2, 3));
    /// ```
    ///
    /// # Errors
    /// If the newest value is another object, the slot is unchanged. The error contains that object and `new`.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn compare_and_swap<'a>(
        &self,
        current: impl Into<Borrowed<'a, T>>,
        new: Ref<T>,
    ) -> Result<Ref<T>, CompareAndSwapError<Ref<T>>> {
        let Swapped { previous: newest, refused } =
            self.0.swap(Some(Some(current.into())), Some(new));
        let newest: Ref<T> = retained_by_caller(newest.expect(NEVER_EMPTY));
        CompareAndSwapError::result_of_swap(newest, refused.flatten())
    }

    /// Replaces the newest value with the result of calling `make` on it, and returns the value that was replaced.
    ///
    /// No concurrent update is lost: if another writer changes the slot first, `make` is called again with that
    /// writer's value. No lock is held while `make` runs. `make` is given the newest value, even one from a
    /// `Publication` that the open frame does not see yet. As with `store`, every frame sees the result at once.
    ///
    /// ```
    /// use ebbpool::{PoolManager, Ref, Slot};
    /// use rayon::prelude::*;
    ///
    /// let score = Slot::new(&PoolManager::new(), Ref::new(0));
    /// (0..100).into_par_iter().for_each(|_| _ = score.update(|old| Ref::new(old + 1)));
    /// assert_eq!(*score.load_ref(), 100);
    /// ```
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn update(&self, mut make: impl FnMut(&T) -> Ref<T>) -> Ref<T> {
        retained_by_caller(update(self.load_ref(), |seen| self.compare_and_swap(seen, make(seen))))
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
pub struct OptionSlot<T: ?Sized + 'static>(pub(super) Versions<T, true>);

impl<T: ?Sized> OptionSlot<T> {
    /// Creates a slot that this manager's frames can read.
    #[must_use]
    pub fn new(manager: &PoolManager, object: Option<Ref<T>>) -> Self {
        Self(Versions::new(manager.epochs(), object))
    }

    /// Borrows the value that `frame` sees, without changing its reference count.
    ///
    /// That is the newest value, unless a `Publication` stored it after the frame was first entered. The frame then
    /// sees the value from before the publication.
    ///
    /// # Panics
    /// If the frame belongs to another manager.
    #[inline(always)]
    #[must_use]
    #[track_caller]
    pub fn load<'a>(&'a self, frame: &'a Frame) -> Option<Borrowed<'a, T>> {
        self.0.load(&frame.0, |object| object)
    }

    /// Returns a new `Ref` to the newest value. No frame is needed, but unlike `load`, this takes a lock and increments
    /// the value's reference count.
    #[inline]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load_ref(&self) -> Option<Ref<T>> {
        self.0.load_ref()
    }

    /// Replaces the value for every frame at once, and retires the old one.
    pub fn store(&self, object: Option<Ref<T>>) {
        self.0.store(object);
    }

    /// As [`Slot::swap`]. To take the value out, swap in `None`.
    #[must_use = "`store` does the same without retaining the old value"]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn swap(&self, object: Option<Ref<T>>) -> Option<Ref<T>> {
        Some(retained_by_caller(self.0.swap(None, object).previous?))
    }

    /// As [`Slot::compare_and_swap`]. A `current` of `None` matches an empty slot.
    ///
    /// ```
    /// use ebbpool::{OptionSlot, PoolManager, Ref};
    ///
    /// let leader = OptionSlot::new(&PoolManager::new(), None);
    /// assert!(leader.compare_and_swap(None, Some(Ref::new("first"))).is_ok());
    /// assert!(leader.compare_and_swap(None, Some(Ref::new("second"))).is_err());
    /// ```
    ///
    /// # Errors
    /// If the newest value is not `current`, nothing changes, and the error has that value and `new`.
    #[allow(clippy::type_complexity)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn compare_and_swap(
        &self,
        current: Option<Borrowed<'_, T>>,
        new: Option<Ref<T>>,
    ) -> Result<Option<Ref<T>>, CompareAndSwapError<Option<Ref<T>>>> {
        let Swapped { previous: newest, refused } = self.0.swap(Some(current), new);
        let Some(newest) = newest else {
            return CompareAndSwapError::result_of_swap(None, refused);
        };
        CompareAndSwapError::result_of_swap(Some(retained_by_caller(newest)), refused)
    }

    /// As [`Slot::update`].
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn update(&self, mut make: impl FnMut(Option<&T>) -> Option<Ref<T>>) -> Option<Ref<T>> {
        let replaced: Option<Ref<T>> = update(self.load_ref(), |seen| {
            self.compare_and_swap(seen.as_ref().map(Ref::borrowed), make(seen.as_deref()))
        });
        Some(retained_by_caller(replaced?))
    }
}

/// Repeats a compare-and-swap until it succeeds, each time with the value that the last attempt found.
fn update<V>(mut seen: V, mut attempt: impl FnMut(&V) -> Result<V, CompareAndSwapError<V>>) -> V {
    loop {
        match attempt(&seen) {
            Ok(replaced) => return replaced,
            Err(refused) => seen = refused.current,
        }
    }
}

/// The error returned when [`compare_and_swap`](Slot::compare_and_swap) finds a value other than the expected one.
///
/// ```
/// use ebbpool::{OptionSlot, PoolManager, Ref};
///
/// let leader = OptionSlot::new(&PoolManager::new(), Some(Ref::new("first")));
/// let refused = leader.compare_and_swap(None, None).unwrap_err();
/// assert_eq!(refused.current.as_deref(), Some(&"first"));
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct CompareAndSwapError<V> {
    /// The value that was found in the slot.
    pub current: V,
    /// The new value, which was not stored.
    pub new: V,
}

impl<V> CompareAndSwapError<V> {
    /// Turns the outcome of a swap into a result, which is an error if the new value was `refused`.
    fn result_of_swap(current: V, refused: Option<V>) -> Result<V, Self> {
        match refused {
            None => Ok(current),
            Some(new) => Err(Self { current, new }),
        }
    }
}

/// Omits the values, so that `unwrap` works even if they do not implement `Debug`.
impl<V> fmt::Debug for CompareAndSwapError<V> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CompareAndSwapError").finish_non_exhaustive()
    }
}

impl<V> fmt::Display for CompareAndSwapError<V> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .write_str("the slot had another value than the one expected, and was left as it was")
    }
}

impl<V> std::error::Error for CompareAndSwapError<V> {}

macro_rules! slot_traits {
    ($slot:ident) => {
        #[cfg(feature = "leak-detection")]
        impl<T: ?Sized> $slot<T> {
            pub(crate) fn newest_address(&self) -> usize {
                self.0.newest_address()
            }
        }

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
