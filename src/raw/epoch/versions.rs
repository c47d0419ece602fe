//! The inside of a slot: its newest value, and the older ones that some frames must still see.
//!
//! Each value has a [`Version`], which says from which frame on it is seen, and points to the one
//! before. The slot owns the newest version and its count. A writer swaps in a new one and retires
//! the old, both while its seat is locked, so that the open frame cannot close between the two. So any
//! replaced version that frame `f` can reach was retired in frame `f` or later, and the ledger keeps such a version
//! until `f` has no hold.
//!
//! A reader that need not look back skips the versions: a sized value's address is also kept in the
//! slot itself.

use std::marker::PhantomData;
use std::mem;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::afterwards::Afterwards;
use super::batch::{List, OldVersion, Route};
use super::epochs::{Epochs, Life};
use super::hold::Hold;
use super::member::{LockedSeat, Member};
use super::numbers;
use crate::raw::object::{Borrowed, Object, Ref};
use crate::raw::panic::all_or_abort;
use crate::raw::pool::Entry;
use crate::raw::sync::{AtomicPtr, AtomicU64, Mutex, MutexGuard, Ordering, RaceCheck};
use crate::raw::tracking;

/// It never changes once it is shared, and owns no count.
struct Version<T: ?Sized + 'static> {
    object: Option<Object<T>>,
    /// Frames before this one see an earlier version.
    first_frame: u64,
    history: History<T>,
    memory: RaceCheck,
}

/// The versions form a skip list with `SKIPS` levels. Level n links to the latest earlier version whose depth is a
/// multiple of `SKIP_FACTOR` to the power n. A frame that has missed 30,000 publications looks at about 100 versions.
const SKIP_FACTOR: usize = 32;
const SKIPS: usize = 3;

/// The ways back from a version. Any of them may lead to a version that has been freed, so a frame follows one
/// only if it knows that its own hold keeps the target.
struct History<T: ?Sized + 'static> {
    previous: *const Version<T>,
    /// How many versions come before this one, since the last that every frame sees.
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

    /// The history of a version that replaces `old`, which is at `address`, from `first_frame` on.
    fn after(old: &Version<T>, address: *const Version<T>, first_frame: u64) -> Self {
        if first_frame == 0 {
            return Self::NONE;
        }
        // No frame can look back to a version that starts with the same frame, so the chain leaves it out.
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

    /// The next version for a frame that is too old for this one. A skip is taken only to a version that is also
    /// too new for the frame. Such a version was retired in that frame or later.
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
        // SAFETY: it is kept, and nothing changes it.
        let version: &Self = unsafe { &*version };
        version.memory.read();
        version
    }

    /// # Safety
    /// `version` must be a leaked `Box<Self>` that is out of every reader's reach.
    unsafe fn free(version: NonNull<()>) {
        // SAFETY: it is owned.
        unsafe { Box::from_raw(version.cast::<Self>().as_ptr()) }.memory.write();
    }
}

/// A value that is ready to go in a slot, with nothing left to allocate.
struct Prepared<T: ?Sized + 'static>(Option<Ref<T>>, Box<mem::MaybeUninit<Version<T>>>);

// SAFETY: its version is not written yet, and a `Ref` is Send and Sync.
unsafe impl<T: ?Sized> Send for Prepared<T> {}
// SAFETY: as for Send.
unsafe impl<T: ?Sized> Sync for Prepared<T> {}

impl<T: ?Sized> Prepared<T> {
    fn new<const MAY_BE_EMPTY: bool>(object: Option<Ref<T>>) -> Self {
        assert!(MAY_BE_EMPTY || object.is_some());
        Self(object, Box::new_uninit())
    }

    /// The count goes with the version, to whoever owns that.
    fn into_version(self, first_frame: u64, history: History<T>) -> *mut Version<T> {
        let object: Option<Object<T>> = self.0.map(Ref::into_object);
        if let Some(object) = object {
            // SAFETY: its `Ref` has been given up, so no `&mut` from that is in use.
            unsafe { tracking::shared(object.header()) };
            tracking::count_slots(object.header(), 1);
        }
        let memory: RaceCheck = RaceCheck::default();
        Box::into_raw(Box::write(self.1, Version { object, first_frame, history, memory }))
    }
}

pub(crate) struct Versions<T: ?Sized + 'static, const MAY_BE_EMPTY: bool> {
    /// The newest value's address, or null for none. Loads use it only if `T` is sized.
    shortcut: AtomicPtr<u8>,
    /// Only frames whose global numbers pass this may take the shortcut. It only grows.
    threshold: AtomicU64,
    newest: AtomicPtr<Version<T>>,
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
    /// This and each call that takes a value panic if it is `None` and the slot may not be empty.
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

    /// `finish` is applied on each path by itself, so that it can fold into the fast one.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn load<'a, R>(
        &'a self,
        hold: &'a Hold,
        finish: impl Fn(Option<Borrowed<'a, T>>) -> R,
    ) -> R {
        // SAFETY: `Prepared::new` checked each value. The frame is of this manager. Either the slot owns
        // the count, and is borrowed for `'a`, or it was retired in that frame or later, and waits for `hold`.
        let lend = |object: Option<Object<T>>| unsafe {
            std::hint::assert_unchecked(MAY_BE_EMPTY || object.is_some());
            finish(object.map(|object| Borrowed::from_object(object)))
        };
        // Acquire pairs with the Release of `shortcut` in `replace`. It shows the value, and a
        // `threshold` that is at least as new as the address.
        // Model: `a_held_frame_looks_back_past_two_publications`.
        let address: *mut u8 = self.shortcut.load(Ordering::Acquire);
        // Relaxed: a frame that is turned away asks the versions, which are right by themselves.
        if !numbers::passes(hold.global_number, self.threshold.load(Ordering::Relaxed)) {
            lend(self.check_and_search(hold))
        } else if Object::<T>::IS_THIN {
            // SAFETY: a thin pointer is just its address.
            let widen = |address: NonNull<u8>| unsafe { Object::at(mem::transmute_copy(&address)) };
            lend(NonNull::new(address).map(widen))
        } else {
            // SAFETY: its number passed, so the hold is on a frame of this manager.
            lend(unsafe { self.search(hold.number()) })
        }
    }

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

    /// The value that a frame sees, or with `u64::MAX` the newest.
    ///
    /// # Safety
    /// That frame of this slot's manager must be held. For the newest, a seat that is enrolled in that
    /// manager must be locked, or else the manager itself: what is retired meanwhile then stays.
    #[inline]
    unsafe fn search(&self, frame: u64) -> Option<Object<T>> {
        // Acquire pairs with the Release of `newest` in `replace`.
        // Model: `a_held_frame_looks_back_past_two_publications`.
        let mut version: *const Version<T> = self.newest.load(Ordering::Acquire);
        loop {
            // SAFETY: each version that the caller can reach is kept: see the top of this file.
            let seen: &Version<T> = unsafe { Version::read(version) };
            if frame >= seen.first_frame {
                return seen.object;
            }
            version = seen.history.step_back(frame);
        }
    }

    /// # Safety
    /// As for [`Self::search`] of the newest.
    #[inline]
    unsafe fn retain_newest(&self) -> Option<Ref<T>> {
        // SAFETY: the slot's count, or the one that was retired in its stead, stays during the call.
        unsafe { Some(Borrowed::from_object(self.search(u64::MAX)?).retain()) }
    }

    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn load_ref(&self) -> Option<Ref<T>> {
        let object: Option<Ref<T>> = Member::with(&self.epochs, |member| {
            let _seat: LockedSeat<'_> = member.lock_seat(None);
            // SAFETY: the seat is enrolled, or else the manager is locked.
            unsafe { self.retain_newest() }
        });
        // A writer sets `newest` before `shortcut`. Wait for the writer, so that a later `load` cannot return the
        // older value.
        // Relaxed: one thread's loads of it never go back.
        if self.shortcut.load(Ordering::Relaxed) != address_of(object.as_ref().map(Ref::object)) {
            drop(self.writers.lock());
        }
        self.wait_for_commit();
        if let Some(object) = &object {
            // SAFETY: it is a new `Ref` beside the slot's. The line is noted here, outside the closure.
            unsafe { tracking::retained(Ref::object(object).header()) };
        }
        object
    }

    /// Whoever has seen one of a publication's changes must then see them all, so it waits for the rest.
    #[inline]
    fn wait_for_commit(&self) {
        // The flag was set before the version that was just read. Acquire pairs with the Release in
        // `commit`. Model: `load_ref_sees_all_of_a_publication_once_it_has_seen_any`.
        if self.epochs.is_committing.load(Ordering::Acquire) {
            drop(self.epochs.state.lock());
        }
    }

    /// Replaces the value for every frame at once, and retires the old one.
    pub(crate) fn store(&self, object: Option<Ref<T>>) {
        drop(self.store_if(object, false, |_| true));
    }

    /// [`Self::store`], if the newest value is the `expected` one. With `None`, stores in any case.
    pub(crate) fn swap(
        &self,
        expected: Option<MaybeBorrowed<'_, T>>,
        object: Option<Ref<T>>,
    ) -> Swapped<T> {
        let expected: Option<*mut u8> = expected.map(|it| address_of(it.map(Borrowed::object)));
        self.store_if(object, true, |newest| expected.is_none_or(|expected| expected == newest))
    }

    fn store_if(
        &self,
        object: Option<Ref<T>>,
        retains_old: bool,
        accepts: impl FnOnce(*mut u8) -> bool,
    ) -> Swapped<T> {
        // These are dropped last, so no user code runs under the locks even if an allocation fails.
        let mut new: Option<Prepared<T>> = Some(Prepared::new::<MAY_BE_EMPTY>(object));
        let (mut old, mut afterwards): (Option<Ref<T>>, Afterwards) = Default::default();
        Member::with(&self.epochs, |member| {
            let mut seat: LockedSeat<'_> = member.lock_seat(Some(Route::Retire));
            let mut writer: Writer<'_> = Writer::new(&mut seat, &mut afterwards, 1, &self.epochs);
            let _writing: MutexGuard<'_, ()> = self.writers.lock();
            // SAFETY: the seat is enrolled in this manager, or else the manager is locked. Relaxed,
            // since the lock orders writers.
            unsafe {
                old = retains_old.then(|| self.retain_newest()).flatten();
                if let Some(new) = new.take_if(|_| accepts(self.shortcut.load(Ordering::Relaxed))) {
                    self.replace(new, 0, &mut writer);
                }
            }
        });
        if retains_old {
            self.wait_for_commit();
        }
        // If the logger panics here, the counts are still this call's to release.
        drop(afterwards);
        Swapped { previous: old, refused: new.map(|refused| refused.0) }
    }

    /// Shows the new value to frames from `first_frame` on, and retires the old one. It cannot fail.
    ///
    /// # Safety
    /// `writers` must be locked, and `writer` be of this slot's manager, with room left. `first_frame`
    /// must be 0, or else the first frame that has not been entered, with the manager locked.
    unsafe fn replace(&self, new: Prepared<T>, first_frame: u64, writer: &mut Writer<'_>) {
        let address: *mut u8 = address_of(new.0.as_ref().map(Ref::object));
        // Relaxed, since the lock orders writers.
        let old: *mut Version<T> = self.newest.load(Ordering::Relaxed);
        // SAFETY: the slot owns its newest version, and the lock keeps other writers out.
        let replaced: &Version<T> = unsafe { Version::read(old) };
        let (object, history) = (replaced.object, History::after(replaced, old, first_frame));
        // Each Release pairs with the Acquire of the same field in `load` or `search`.
        self.newest.store(new.into_version(first_frame, history), Ordering::Release);
        if first_frame > 0 {
            // Relaxed: the Release of `shortcut` below shows it to whoever gets the new address.
            self.threshold.store(self.epochs.numbers.threshold(first_frame), Ordering::Relaxed);
        }
        self.shortcut.store(address, Ordering::Release);

        object.iter().for_each(|it| tracking::count_slots(it.header(), -1));
        // SAFETY: the slot owned that version and its count, and has let them go.
        let (version, count) = unsafe {
            let version = OldVersion::new(NonNull::new_unchecked(old).cast(), Version::<T>::free);
            (version, object.map(|it| Ref::from_object(it)))
        };
        writer.retire(version, count.map(Entry::new));
    }

    /// Records a change for [`Epochs::commit`].
    pub(crate) fn change(&self, object: Option<Ref<T>>) -> Change<'_> {
        let mut new: Option<Prepared<T>> = Some(Prepared::new::<MAY_BE_EMPTY>(object));
        let apply = move |first_frame: u64, writer: &mut Writer<'_>| {
            let _writing: MutexGuard<'_, ()> = self.writers.lock();
            // SAFETY: only `commit` calls this, once, after checking and locking the manager.
            unsafe { self.replace(new.take().expect("it is applied once"), first_frame, writer) }
        };
        Change { manager: self.epochs.id, apply: Box::new(apply) }
    }
}

impl<T: ?Sized, const MAY_BE_EMPTY: bool> Drop for Versions<T, MAY_BE_EMPTY> {
    fn drop(&mut self) {
        // A user's model may share the slot by std's `Arc`, whose order loom cannot see.
        if crate::raw::sync::MODELLED {
            drop(self.writers.lock());
        }
        // Relaxed, since `&mut self` comes after every other use.
        let newest: *mut Version<T> = self.newest.load(Ordering::Relaxed);
        // SAFETY: the slot owns this version and its count, and every reader borrowed the slot.
        unsafe {
            let object: Option<Object<T>> = Box::from_raw(newest).object;
            object.iter().for_each(|it| tracking::count_slots(it.header(), -1));
            drop(object.map(|object| Ref::from_object(object)));
        }
    }
}

/// Where a writer retires to, with room made beforehand. With no list, the manager has ended.
struct Writer<'a> {
    list: Option<&'a mut List>,
    afterwards: &'a mut Afterwards,
}

impl<'a> Writer<'a> {
    fn new(
        seat: &'a mut LockedSeat<'_>,
        afterwards: &'a mut Afterwards,
        room: usize,
        epochs: &Epochs,
    ) -> Self {
        let mut list: Option<&mut List> = seat.state.list(Route::Retire);
        // With no list, an old version is freed at once. That is sound only when no frame can exist.
        assert!(list.is_some() || seat.manager.as_ref().is_some_and(|it| it.life == Life::Over));
        afterwards.reserve(list.as_deref_mut(), room, epochs);
        list.iter_mut().for_each(|list| list.reserve_versions(room));
        Self { list, afterwards }
    }

    fn retire(&mut self, version: OldVersion, count: Option<Entry>) {
        if let Some(list) = &mut self.list {
            list.push_version(version);
            count.iter().for_each(Entry::note_retired);
        }
        count.into_iter().for_each(|count| self.afterwards.push(self.list.as_deref_mut(), count));
    }
}

/// One slot's part in a publication.
pub(crate) struct Change<'s> {
    manager: u64,
    #[allow(clippy::type_complexity)]
    apply: Box<dyn FnMut(u64, &mut Writer<'_>) + Send + Sync + 's>,
}

impl Epochs {
    /// Makes the changes together, for the frames that are first entered from now on.
    ///
    /// # Panics
    /// If any is to a slot of another manager.
    pub(crate) fn commit(self: &Arc<Self>, mut changes: Vec<Change<'_>>) {
        assert!(changes.iter().all(|change| change.manager == self.id));
        let mut afterwards: Afterwards = Afterwards::default();
        Member::with(self, |member| {
            let mut manager = member.epochs.state.lock();
            let was_entered: bool = manager.seats.check_entered_or_block_entry();
            let first_frame: u64 = manager.ledger.open().number + u64::from(was_entered);
            // SAFETY: it is the lock of this member's manager.
            let mut seat: LockedSeat<'_> =
                unsafe { member.lock_seat_under(manager, Some(Route::Retire)) };
            let mut writer: Writer<'_> =
                Writer::new(&mut seat, &mut afterwards, changes.len(), self);
            // Relaxed: the Release of each slot's `newest` shows it to whoever sees that change.
            self.is_committing.store(true, Ordering::Relaxed);
            all_or_abort(|| {
                changes.iter_mut().for_each(|change| (change.apply)(first_frame, &mut writer))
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
