//! The implementation of a slot: its newest value, and the older ones that some frames must still see.
//!
//! There are two ways to change a slot. A **store** is seen by every frame at once. A **publication** changes several
//! slots together, and is seen only by frames that nobody had entered when it was **committed**, that is, applied.
//! Publications are the reason that an older frame may have to look for an older value.
//!
//! Each value has a [`Version`], which records the first frame that sees the value, and points to the previous version.
//! The slot owns the newest version, and a count of its value. A store's version has 0 as its first frame, and needs no
//! previous version. Here A was stored, B was published in frame 4, and C in frame 7. Both frames had already been
//! entered:
//!
//! ```text
//! newest ──▶ C, first frame 8 ──▶ B, first frame 5 ──▶ A, first frame 0
//!            owned by the slot    retired in frame 7   retired in frame 4
//! ```
//!
//! A hold on frame 6 steps past C, and reads B. B is alive, since frame 7's retired lists wait for frame 6. A may have
//! been freed, but frame 6 never follows the link to it.
//!
//! A writer swaps in a new version and retires the old one. It does both while its seat is locked, so that the open
//! frame cannot close in between. So any replaced version that frame `f` can reach was retired in frame `f` or later,
//! and the ledger keeps such a version, and its value's count, until `f` has no hold.
//!
//! The slot also keeps the newest value's address, as a **shortcut**. If the value is sized, a frame that is new
//! enough to see it loads that address, and reads no version.

use std::marker::PhantomData;
use std::mem;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::afterwards::Afterwards;
use super::batch::{List, OldVersion, Route};
use super::epochs::{Epochs, LifeStage};
use super::hold::Hold;
use super::member::{LockedSeat, Member};
use super::numbers;
use crate::raw::object::{Borrowed, Object, Ref};
use crate::raw::panic::all_or_abort;
use crate::raw::pool::Entry;
use crate::raw::sync::{AtomicPtr, AtomicU64, Mutex, MutexGuard, Ordering, RaceCheck};
use crate::raw::tracking;

/// One value of a slot. A version never changes once it is shared, and does not own a count of its object.
struct Version<T: ?Sized + 'static> {
    object: Option<Object<T>>,
    /// Frames before this one see an earlier version.
    first_frame: u64,
    history: History<T>,
    /// Lets loom detect a read of the version that races with freeing it.
    memory: RaceCheck,
}

/// The versions form a skip list with `SKIPS` levels, numbered from 1. Level n links to the latest earlier version
/// whose `History::depth` is a multiple of `SKIP_FACTOR` to the power n. So a frame that was held during 30,000
/// publications, each in a different frame, looks at about 100 versions.
const SKIP_FACTOR: usize = 32;
const SKIPS: usize = 3;

/// A version's links to earlier versions. Any link may point to a version that has been freed, so a frame follows a
/// link only if it knows that its own hold keeps the target alive.
struct History<T: ?Sized + 'static> {
    previous: *const Version<T>,
    /// The number of `previous` links back to a version whose first frame is 0, which every frame sees.
    depth: usize,
    /// The latest earlier versions whose depths are multiples of 32, 32² and 32³, each with its first frame.
    skips: [(*const Version<T>, u64); SKIPS],
}

impl<T: ?Sized> Clone for History<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for History<T> {}

impl<T: ?Sized> History<T> {
    const NONE: Self = Self { previous: ptr::null(), depth: 0, skips: [(ptr::null(), 0); SKIPS] };

    /// Returns the history for a version that replaces `old` from `first_frame` on. `address` is the address of
    /// `old`.
    fn after(old: &Version<T>, address: *const Version<T>, first_frame: u64) -> Self {
        if first_frame == 0 {
            return Self::NONE;
        }
        // If both versions have the same first frame, no frame can step back to `old`, so the chain leaves it out.
        if first_frame == old.first_frame {
            return old.history;
        }
        let Self { depth, mut skips, .. } = old.history;
        for (skip, level) in skips.iter_mut().zip(1..) {
            if depth.is_multiple_of(SKIP_FACTOR.pow(level)) {
                *skip = (address, old.first_frame);
            }
        }
        Self { previous: address, depth: depth.wrapping_add(1), skips }
    }

    /// Returns the next version to try, for a frame that is too old to see this one. A skip is taken only if its
    /// target is also too new for `frame`. Such a target was retired in `frame` or later, so it is still alive.
    fn step_back(&self, frame: u64) -> *const Version<T> {
        let skip = self.skips.iter().rev().find(|&&(_, first_frame)| frame < first_frame);
        skip.map_or(self.previous, |&(version, _)| version)
    }
}

impl<T: ?Sized> Version<T> {
    /// # Safety
    /// The version must not be freed for `'a`.
    #[inline]
    unsafe fn read<'a>(version: *const Self) -> &'a Self {
        // SAFETY: the caller keeps the version alive, and a shared version never changes.
        let version: &Self = unsafe { &*version };
        version.memory.read();
        version
    }

    /// # Safety
    /// `version` must be a leaked `Box<Self>` that is out of every reader's reach.
    unsafe fn free(version: NonNull<()>) {
        // SAFETY: the caller owns the box, and no reader can reach it.
        unsafe { Box::from_raw(version.cast::<Self>().as_ptr()) }.memory.write();
    }
}

/// A value together with the memory for its version, so that storing it in a slot allocates nothing.
struct Prepared<T: ?Sized + 'static>(Option<Ref<T>>, Box<mem::MaybeUninit<Version<T>>>);

// SAFETY: the version is still uninitialized, and a `Ref` is Send and Sync.
unsafe impl<T: ?Sized> Send for Prepared<T> {}
// SAFETY: as for Send.
unsafe impl<T: ?Sized> Sync for Prepared<T> {}

impl<T: ?Sized> Prepared<T> {
    fn new<const MAY_BE_EMPTY: bool>(object: Option<Ref<T>>) -> Self {
        assert!(MAY_BE_EMPTY || object.is_some());
        Self(object, Box::new_uninit())
    }

    /// Writes the version. Whoever owns the returned version also owns the value's count.
    fn into_version(self, first_frame: u64, history: History<T>) -> *mut Version<T> {
        let object: Option<Object<T>> = self.0.map(Ref::into_object);
        if let Some(object) = object {
            // SAFETY: the object's `Ref` has been given up, so no `&mut` obtained from that `Ref` is in use.
            unsafe { tracking::shared(object.header()) };
            tracking::count_slots(object.header(), 1);
        }
        let memory = RaceCheck::default();
        Box::into_raw(Box::write(self.1, Version { object, first_frame, history, memory }))
    }
}

/// The implementation of `Slot`, or of `OptionSlot` if `MAY_BE_EMPTY`.
pub(crate) struct Versions<T: ?Sized + 'static, const MAY_BE_EMPTY: bool> {
    /// The newest value's address, or null for none. Loads use it only if `T` is sized.
    shortcut: AtomicPtr<u8>,
    /// A frame may take the shortcut only if its global number passes this threshold (see `numbers`). The threshold
    /// never decreases.
    threshold: AtomicU64,
    newest: AtomicPtr<Version<T>>,
    /// Locked while a writer changes the three fields above. `load` never takes it.
    writers: Mutex<()>,
    epochs: Arc<Epochs>,
    owns: PhantomData<Ref<T>>,
}

/// What a slot holds, which may be nothing.
type MaybeOwned<T> = Option<Ref<T>>;
type MaybeBorrowed<'a, T> = Option<Borrowed<'a, T>>;

/// The result of a swap.
pub(crate) struct Swapped<T: ?Sized + 'static> {
    /// The value that was the newest.
    pub(crate) previous: MaybeOwned<T>,
    /// The new value, if it was not stored.
    pub(crate) refused: Option<MaybeOwned<T>>,
}

fn address_of<T: ?Sized>(object: Option<Object<T>>) -> *mut u8 {
    object.map_or(ptr::null_mut(), |object| object.value.as_ptr().cast())
}

impl<T: ?Sized, const MAY_BE_EMPTY: bool> Versions<T, MAY_BE_EMPTY> {
    /// Creates a slot. Like every method that takes a value, this panics if the value is `None` and `MAY_BE_EMPTY` is
    /// false.
    pub(crate) fn new(epochs: &Arc<Epochs>, object: Option<Ref<T>>) -> Self {
        Self {
            shortcut: AtomicPtr::new(address_of(object.as_ref().map(Ref::object))),
            threshold: AtomicU64::new(epochs.numbers.threshold(0)),
            newest: AtomicPtr::new(
                Prepared::new::<MAY_BE_EMPTY>(object).into_version(0, History::NONE),
            ),
            writers: Mutex::new(()),
            epochs: Arc::clone(epochs),
            owns: PhantomData,
        }
    }

    /// The newest value's address, which may be stale by the time that it is used.
    #[cfg(feature = "leak-detection")]
    pub(crate) fn newest_address(&self) -> usize {
        self.shortcut.load(Ordering::Relaxed).addr()
    }

    pub(crate) fn belongs_to(&self, epochs: &Epochs) -> bool {
        self.epochs.id == epochs.id
    }

    /// Finds the value that the hold's frame sees, passes it to `finish`, and returns the result. Each branch calls
    /// `finish` separately, so that the compiler can merge it into the fast path.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn load<'a, R>(
        &'a self,
        hold: &'a Hold,
        finish: impl Fn(Option<Borrowed<'a, T>>) -> R,
    ) -> R {
        // SAFETY: `Prepared::new` checked that no value is `None` unless `MAY_BE_EMPTY`. The frame belongs to this
        // manager. Either the slot still owns the count, and the slot is borrowed for `'a`, or the count was retired
        // in the hold's frame or later, and so waits for `hold`.
        let lend = |object: Option<Object<T>>| unsafe {
            std::hint::assert_unchecked(MAY_BE_EMPTY || object.is_some());
            finish(object.map(|object| Borrowed::from_object(object)))
        };

        // Acquire pairs with the Release of `shortcut` in `replace`. It makes the value visible, along with a
        // `threshold` that is at least as new as the address. Model: `a_held_frame_looks_back_past_two_publications`.
        let address: *mut u8 = self.shortcut.load(Ordering::Acquire);
        // Relaxed: a frame that fails the test searches the versions, and that search does not depend on `threshold`.
        if !numbers::passes(hold.global_number, self.threshold.load(Ordering::Relaxed)) {
            lend(self.check_and_search(hold))
        } else if Object::<T>::IS_THIN {
            // SAFETY: a thin pointer is just its address.
            let widen = |address: NonNull<u8>| unsafe { Object::at(mem::transmute_copy(&address)) };
            lend(NonNull::new(address).map(widen))
        } else {
            // SAFETY: the hold's global number passed the threshold, so the hold is on a frame of this manager.
            lend(unsafe { self.search(hold.number()) })
        }
    }

    /// The slow path of `load`. Panics if the hold is on a frame of another manager.
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn check_and_search(&self, hold: &Hold) -> Option<Object<T>> {
        assert!(
            self.belongs_to(hold.epochs()),
            "this slot was loaded with a Frame of another PoolManager: enter the manager that the \
             slot was made with"
        );
        // SAFETY: the hold is on a frame of this manager.
        unsafe { self.search(hold.number()) }
    }

    /// Returns the value that `frame` sees, or the newest value if `frame` is `u64::MAX`.
    ///
    /// # Safety
    /// `frame` must be a held frame of this slot's manager. For `u64::MAX`, the caller must instead have locked
    /// either the manager or a seat that is enrolled in it. The open frame then cannot close, so nothing that is
    /// retired during the call can be released.
    #[inline]
    unsafe fn search(&self, frame: u64) -> Option<Object<T>> {
        // Acquire pairs with the Release of `newest` in `replace`.
        // Model: `a_held_frame_looks_back_past_two_publications`.
        let mut version: *const Version<T> = self.newest.load(Ordering::Acquire);
        loop {
            // SAFETY: every version that the caller can reach is still alive, as the module's documentation explains.
            let seen: &Version<T> = unsafe { Version::read(version) };
            if frame >= seen.first_frame {
                return seen.object;
            }
            version = seen.history.step_back(frame);
        }
    }

    /// # Safety
    /// As for [`Self::search`] with `u64::MAX`.
    #[inline]
    unsafe fn retain_newest(&self) -> Option<Ref<T>> {
        // SAFETY: the slot's count of the object is not released during the call, even if a writer retires it.
        unsafe { Some(Borrowed::from_object(self.search(u64::MAX)?).retain()) }
    }

    /// Returns a new count of the newest value. The caller has no hold, so this locks the thread's seat instead. The
    /// open frame then cannot close, so a value that is retired meanwhile cannot be released.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn load_ref(&self) -> Option<Ref<T>> {
        let object: Option<Ref<T>> = Member::with(&self.epochs, |member| {
            let _seat: LockedSeat<'_> = member.lock_seat(None);
            // SAFETY: the seat is enrolled, or else the manager is locked.
            unsafe { self.retain_newest() }
        });

        // A writer sets `newest` before `shortcut`. If the two differ, wait for the writer, so that a later `load`
        // cannot return the older value. Relaxed: one thread's successive loads of `shortcut` never go back to an
        // older value.
        if self.shortcut.load(Ordering::Relaxed) != address_of(object.as_ref().map(Ref::object)) {
            drop(self.writers.lock());
        }
        self.wait_for_commit();
        if let Some(object) = &object {
            // SAFETY: `object` is a new `Ref`, in addition to the slot's count. The call is outside the closure, so
            // that it records the caller's source location.
            unsafe { tracking::retained(Ref::object(object).header()) };
        }
        object
    }

    /// Waits for any publication that is being committed. A caller that has seen one of a publication's changes must
    /// see all of them from then on.
    #[inline]
    fn wait_for_commit(&self) {
        // A publication sets the flag before it stores the version that the caller has just read. Acquire pairs with
        // the Release in `commit`. Model: `load_ref_sees_all_of_a_publication_once_it_has_seen_any`.
        if self.epochs.is_committing.load(Ordering::Acquire) {
            drop(self.epochs.state.lock());
        }
    }

    /// Replaces the value for every frame at once, and retires the old one.
    pub(crate) fn store(&self, object: Option<Ref<T>>) {
        drop(self.store_if(object, false, |_| true));
    }

    /// Like [`Self::store`], but the result has a new count of the value that was found. If `expected` is `Some`,
    /// stores only if the newest value is that object. So `None` always stores, and `Some(None)` stores only into an
    /// empty slot.
    pub(crate) fn swap(
        &self,
        expected: Option<MaybeBorrowed<'_, T>>,
        object: Option<Ref<T>>,
    ) -> Swapped<T> {
        let expected: Option<*mut u8> = expected.map(|it| address_of(it.map(Borrowed::object)));
        self.store_if(object, true, |newest| expected.is_none_or(|expected| expected == newest))
    }

    /// Stores `object` if `accepts` returns true for the newest value's address. If `retains_old`, the result has a new
    /// count of the value that was found.
    fn store_if(
        &self,
        object: Option<Ref<T>>,
        retains_old: bool,
        accepts: impl FnOnce(*mut u8) -> bool,
    ) -> Swapped<T> {
        // These are declared outside the closure, so they are dropped after the locks. So no user code runs under the
        // locks, even if an allocation fails.
        let mut new: Option<Prepared<T>> = Some(Prepared::new::<MAY_BE_EMPTY>(object));
        let mut old: Option<Ref<T>> = None;
        let mut afterwards = Afterwards::default();

        Member::with(&self.epochs, |member| {
            let mut seat: LockedSeat<'_> = member.lock_seat(Some(Route::Retire));
            let mut retire_list = RetireList::new(&mut seat, &mut afterwards, 1, &self.epochs);
            let _writing: MutexGuard<'_, ()> = self.writers.lock();
            // SAFETY: the seat is enrolled in this manager, or else the manager is locked. Relaxed,
            // since the lock orders writers.
            unsafe {
                if retains_old {
                    old = self.retain_newest();
                }
                if accepts(self.shortcut.load(Ordering::Relaxed))
                    && let Some(new) = new.take()
                {
                    self.replace(new, 0, &mut retire_list);
                }
            }
        });

        if retains_old {
            self.wait_for_commit();
        }
        // This may call the logger. If that panics, `old` and `new` are still locals, so their counts are released.
        drop(afterwards);
        Swapped { previous: old, refused: new.map(|refused| refused.0) }
    }

    /// Makes the new value visible to frames from `first_frame` on, and retires the old value. This cannot fail.
    ///
    /// # Safety
    /// `writers` must be locked. `retire_list` must belong to this slot's manager, and have room for one more value.
    /// `first_frame` must be either 0, or the first frame that has not been entered. In the second case, the manager
    /// must be locked.
    unsafe fn replace(&self, new: Prepared<T>, first_frame: u64, retire_list: &mut RetireList<'_>) {
        let address: *mut u8 = address_of(new.0.as_ref().map(Ref::object));
        // Relaxed, since the lock orders writers.
        let old: *mut Version<T> = self.newest.load(Ordering::Relaxed);
        // SAFETY: the slot owns its newest version, and the lock keeps other writers out.
        let replaced: &Version<T> = unsafe { Version::read(old) };
        let object: Option<Object<T>> = replaced.object;
        let history = History::after(replaced, old, first_frame);

        // Each Release pairs with the Acquire of the same field in `load` or `search`.
        self.newest.store(new.into_version(first_frame, history), Ordering::Release);
        if first_frame > 0 {
            // Relaxed: the Release of `shortcut` below makes this store visible to any thread that loads the new
            // address.
            self.threshold.store(self.epochs.numbers.threshold(first_frame), Ordering::Relaxed);
        }
        self.shortcut.store(address, Ordering::Release);

        if let Some(object) = object {
            tracking::count_slots(object.header(), -1);
        }
        // SAFETY: the slot owned the old version and its count, and has just given up both.
        let (version, count) = unsafe {
            let version = OldVersion::new(NonNull::new_unchecked(old).cast(), Version::<T>::free);
            (version, object.map(|it| Ref::from_object(it)))
        };
        retire_list.retire(version, count.map(Entry::new));
    }

    /// Records a change for [`Epochs::commit`].
    pub(crate) fn change(&self, object: Option<Ref<T>>) -> SlotChange<'_> {
        let mut new: Option<Prepared<T>> = Some(Prepared::new::<MAY_BE_EMPTY>(object));
        let apply = move |first_frame: u64, retire_list: &mut RetireList<'_>| {
            let _writing: MutexGuard<'_, ()> = self.writers.lock();
            // SAFETY: only `commit` calls this, once, after checking and locking the manager.
            unsafe {
                self.replace(new.take().expect("it is applied once"), first_frame, retire_list)
            }
        };
        SlotChange { manager: self.epochs.id, apply: Box::new(apply) }
    }
}

impl<T: ?Sized, const MAY_BE_EMPTY: bool> Drop for Versions<T, MAY_BE_EMPTY> {
    fn drop(&mut self) {
        // A user's loom model may share the slot through std's `Arc`, whose synchronization loom cannot see. Taking
        // the lock gives loom that ordering.
        if crate::raw::sync::MODELLED {
            drop(self.writers.lock());
        }
        // Relaxed, since `&mut self` comes after every other use.
        let newest: *mut Version<T> = self.newest.load(Ordering::Relaxed);
        // SAFETY: the slot owns this version and its count, and every reader borrowed the slot.
        unsafe {
            let object: Option<Object<T>> = Box::from_raw(newest).object;
            if let Some(object) = object {
                tracking::count_slots(object.header(), -1);
                drop(Ref::from_object(object));
            }
        }
    }
}

/// The list into which a slot's writer retires old values, with room reserved in advance. `list` is `None` if the
/// manager has ended.
struct RetireList<'a> {
    list: Option<&'a mut List>,
    afterwards: &'a mut Afterwards,
}

impl<'a> RetireList<'a> {
    fn new(
        seat: &'a mut LockedSeat<'_>,
        afterwards: &'a mut Afterwards,
        room: usize,
        epochs: &Epochs,
    ) -> Self {
        let mut list: Option<&mut List> = seat.state.list(Route::Retire);
        // With no list, an old version is freed at once. That is sound only when no frame can exist.
        assert!(
            list.is_some()
                || seat.manager.as_ref().is_some_and(|it| it.life == LifeStage::ShutDown)
        );
        afterwards.reserve(list.as_deref_mut(), room, epochs);
        if let Some(list) = &mut list {
            list.reserve_versions(room);
        }
        Self { list, afterwards }
    }

    fn retire(&mut self, version: OldVersion, count: Option<Entry>) {
        if let Some(list) = &mut self.list {
            list.push_version(version);
            if let Some(count) = &count {
                count.note_retired();
            }
        }
        if let Some(count) = count {
            self.afterwards.push(self.list.as_deref_mut(), count);
        }
    }
}

/// One slot's part in a publication.
pub(crate) struct SlotChange<'s> {
    manager: u64,
    #[allow(clippy::type_complexity)]
    apply: Box<dyn FnMut(u64, &mut RetireList<'_>) + Send + Sync + 's>,
}

impl Epochs {
    /// Commits a publication. If nobody has entered the open frame, that frame is the first to see the changes.
    /// Otherwise the next frame is. The manager stays locked throughout, so no frame that sees the changes can be
    /// entered until all of them are made.
    ///
    /// # Panics
    /// If any change is for a slot of another manager.
    pub(crate) fn commit(self: &Arc<Self>, mut changes: Vec<SlotChange<'_>>) {
        assert!(changes.iter().all(|change| change.manager == self.id));
        let mut afterwards = Afterwards::default();
        Member::with(self, |member| {
            let mut manager = member.epochs.state.lock();
            let was_entered: bool = manager.seats.check_entered_or_block_entry();
            let first_frame = manager.ledger.open().number + u64::from(was_entered);
            // SAFETY: the guard is from the lock of this member's manager.
            let mut seat: LockedSeat<'_> =
                unsafe { member.lock_seat_under(manager, Some(Route::Retire)) };
            let mut retire_list = RetireList::new(&mut seat, &mut afterwards, changes.len(), self);

            // Relaxed: the Release of each slot's `newest` makes the flag visible to any thread that sees that slot's
            // change.
            self.is_committing.store(true, Ordering::Relaxed);
            all_or_abort(|| {
                for change in &mut changes {
                    (change.apply)(first_frame, &mut retire_list);
                }
            });
            self.is_committing.store(false, Ordering::Release);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_frame_finds_its_version_in_few_steps_and_touches_no_older_one() {
        let version = |first_frame, history| {
            std::rc::Rc::new(Version::<u8> {
                object: None,
                first_frame,
                history,
                memory: RaceCheck::default(),
            })
        };
        let mut versions = vec![version(0, History::NONE)];
        for first_frame in 1..if cfg!(miri) { 100 } else { 40_000 } {
            let old = &**versions.last().unwrap();
            versions.push(version(first_frame, History::after(old, old, first_frame)));
        }

        for frame in (0..versions.len() as u64).step_by(31) {
            let (mut seen, mut steps) = (&**versions.last().unwrap(), 0);
            while frame < seen.first_frame {
                // SAFETY: every version is still in the list.
                seen = unsafe { &*seen.history.step_back(frame) };
                steps += 1;
            }
            assert!(seen.first_frame == frame && steps < 100, "frame {frame}: {steps} steps");
        }
    }
}
