//! The inside of a slot: its newest value, and the older ones that some frames must still see.
//!
//! Each value has a [`Version`], which says from which frame on it is seen, and points to the one
//! before. The slot owns the newest version and its count. A writer swaps in a new one and retires
//! the old, both under the manager's lock. A frame `f` can only reach versions that were replaced
//! while a frame from `f` on was open, and what is retired then waits for `f`.
//!
//! A reader that need not look back skips the versions: a sized value's address is also kept in the
//! slot itself.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use super::frame::Frame;
use super::manager::PoolManager;
use super::shared::{self, Shared, State};
use super::stamp;
use crate::object::{Borrowed, Entry, Object, Ref};
use crate::pool::stack::Afterwards;
use crate::sync::{Arc, AtomicPtr, AtomicU64, MutexGuard, Ordering, UnsafeCell};

struct Contents<T: ?Sized + 'static> {
    object: Option<Object<T>>,
    /// Frames before this one see `previous`.
    first_frame: u64,
    previous: *const Version<T>,
}

impl<T: ?Sized> Clone for Contents<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Contents<T> {}

/// It never changes once it is shared, and owns no count. The cell lets loom check that.
struct Version<T: ?Sized + 'static>(UnsafeCell<Contents<T>>);

impl<T: ?Sized> Version<T> {
    fn allocate(contents: Contents<T>) -> *mut Self {
        Box::into_raw(Box::new(Self(UnsafeCell::new(contents))))
    }

    /// # Safety
    /// The version must not be freed during the call.
    #[inline]
    unsafe fn read(version: *const Self) -> Contents<T> {
        // SAFETY: the caller's.
        unsafe { (*version).0.with(|contents| *contents) }
    }

    /// # Safety
    /// `version` must be from `allocate` for this `T`, and out of every reader's reach.
    unsafe fn free(version: *mut ()) {
        // SAFETY: the caller's.
        unsafe { Box::from_raw(version.cast::<Self>()) }.0.with_mut(|_| ());
    }
}

/// A version that has been replaced. It must be dropped no sooner than what was retired with it.
pub(super) struct RetiredVersion {
    version: *mut (),
    free: unsafe fn(*mut ()),
}

// SAFETY: it is owned memory that holds only addresses.
unsafe impl Send for RetiredVersion {}

impl Drop for RetiredVersion {
    fn drop(&mut self) {
        // SAFETY: `free` is of the version's type. Its batch has been drained or its manager is
        // gone, so no frame can reach it.
        unsafe { (self.free)(self.version) }
    }
}

pub(super) struct Versions<T: ?Sized + 'static> {
    /// The newest value's address if `T` is sized, or null for none.
    shortcut: AtomicPtr<u8>,
    /// Only frames whose stamps pass this may take the shortcut. It only grows.
    threshold: AtomicU64,
    newest: AtomicPtr<Version<T>>,
    shared: Arc<Shared>,
    owns: PhantomData<Ref<T>>,
}

fn address_of<T: ?Sized>(object: Option<Object<T>>) -> *mut u8 {
    object.map_or(ptr::null_mut(), |object| object.value.as_ptr().cast())
}

impl<T: ?Sized> Versions<T> {
    pub(super) fn new(manager: &PoolManager, object: Option<Ref<T>>) -> Self {
        let object: Option<Object<T>> = object.map(Ref::into_object);
        Self {
            shortcut: AtomicPtr::new(address_of(object)),
            threshold: AtomicU64::new(manager.shared().lane.threshold(0)),
            newest: AtomicPtr::new(Version::allocate(Contents {
                object,
                first_frame: 0,
                previous: ptr::null(),
            })),
            shared: Arc::clone(manager.shared()),
            owns: PhantomData,
        }
    }

    pub(super) fn belongs_to(&self, manager: &PoolManager) -> bool {
        self.shared.id == manager.shared().id
    }

    /// `finish` is applied on each path by itself, so that it can fold into the fast one.
    #[inline(always)]
    #[track_caller]
    pub(super) fn load<'a, R>(
        &'a self,
        frame: &'a Frame,
        finish: impl Fn(Option<Borrowed<'a, T>>) -> R,
    ) -> R {
        let lend = |object: Option<Object<T>>| {
            // SAFETY: the frame is of this manager. The count is the slot's, which is borrowed, or
            // else it was retired no earlier than in `frame`, which is borrowed too.
            finish(object.map(|object| unsafe { Borrowed::from_object(object) }))
        };
        // Acquire pairs with the Release of `shortcut` in `replace`. It shows the value, and a
        // `threshold` that is at least as new as the address.
        let address: *mut u8 = self.shortcut.load(Ordering::Acquire);
        // Relaxed: a frame that is turned away asks the versions, which are right by themselves.
        if !stamp::passes(frame.stamp, self.threshold.load(Ordering::Relaxed)) {
            lend(self.check_and_search(frame))
        } else if Object::<T>::IS_THIN {
            // SAFETY: a thin pointer is just its address.
            let widen =
                |address: NonNull<u8>| Object::at(unsafe { std::mem::transmute_copy(&address) });
            lend(NonNull::new(address).map(widen))
        } else {
            lend(self.search(frame))
        }
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn check_and_search(&self, frame: &Frame) -> Option<Object<T>> {
        assert!(
            self.belongs_to(frame.manager()),
            "this slot was loaded with a Frame of another PoolManager: enter the manager that the \
             slot was made with"
        );
        self.search(frame)
    }

    /// `frame` must be of this slot's manager.
    #[inline]
    fn search(&self, frame: &Frame) -> Option<Object<T>> {
        // Acquire pairs with the Release of `newest` in `replace`.
        let mut version: *const Version<T> = self.newest.load(Ordering::Acquire);
        loop {
            // SAFETY: `frame` keeps each version that it can reach: see the top of this file.
            let contents: Contents<T> = unsafe { Version::read(version) };
            if frame.number() >= contents.first_frame {
                return contents.object;
            }
            version = contents.previous;
        }
    }

    pub(super) fn load_ref(&self) -> Option<Ref<T>> {
        let _state: MutexGuard<'_, State> = self.shared.lock();
        // SAFETY: the slot owns its newest version and that count, and the lock keeps writers out.
        // Relaxed, since the lock orders this after the last writer.
        unsafe {
            let object: Object<T> = Version::read(self.newest.load(Ordering::Relaxed)).object?;
            Some(Borrowed::from_object(object).retain())
        }
    }

    pub(super) fn store(&self, object: Option<Ref<T>>) {
        // SAFETY: it is this manager's state.
        let afterwards: Afterwards = unsafe { self.replace(&mut self.shared.lock(), object, 0) };
        shared::finish(afterwards);
    }

    /// Shows `object` to frames from `first_frame` on, and retires the old value.
    ///
    /// # Safety
    /// `state` must be that of this slot's manager. `first_frame` must be 0, or else the first frame
    /// that has not been entered.
    #[must_use]
    pub(super) unsafe fn replace(
        &self,
        state: &mut State,
        object: Option<Ref<T>>,
        first_frame: u64,
    ) -> Afterwards {
        let object: Option<Object<T>> = object.map(Ref::into_object);
        // Relaxed, since the lock orders writers.
        let old: *mut Version<T> = self.newest.load(Ordering::Relaxed);
        // SAFETY: the slot owns its newest version, and the lock keeps other writers out.
        let replaced: Contents<T> = unsafe { Version::read(old) };
        // No frame has seen a version that was to start with the same frame, so the chain skips it.
        let previous: *const Version<T> =
            if replaced.first_frame == first_frame { replaced.previous } else { old };
        // Each Release pairs with the Acquire of the same field in `load` or `search`.
        self.newest.store(
            Version::allocate(Contents { object, first_frame, previous }),
            Ordering::Release,
        );
        if first_frame > 0 {
            // Relaxed: the Release of `shortcut` below shows it to whoever gets the new address.
            self.threshold.store(self.shared.lane.threshold(first_frame), Ordering::Relaxed);
        }
        self.shortcut.store(address_of(object), Ordering::Release);

        let version: RetiredVersion =
            RetiredVersion { version: old.cast(), free: Version::<T>::free };
        if state.is_alive {
            state.ledger.loose_batch(true).versions.push(version);
        }
        // SAFETY: the slot owned that count, and has let it go.
        let count: Ref<T> = unsafe { Ref::from_object(replaced.object?) };
        self.shared.add(state, Entry::new(count), true)
    }
}

impl<T: ?Sized> Drop for Versions<T> {
    fn drop(&mut self) {
        // Relaxed, since `&mut self` comes after every other use.
        let newest: *mut Version<T> = self.newest.load(Ordering::Relaxed);
        // SAFETY: the slot owns this version and its count, and every reader borrowed the slot.
        unsafe {
            let object: Option<Object<T>> = Version::read(newest).object;
            Version::<T>::free(newest.cast());
            drop(object.map(|object| Ref::from_object(object)));
        }
    }
}
