//! `Pool`, and the fast path that creates objects.
//!
//! A pool holds the reference counts that one thread will release together. It stores them in its arena's pages:
//! either as an object that was created there, or as a one-word **record** that points to an object elsewhere.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::{self, Write};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::entries::Entry;
use super::keyed::KeyedObjects;
use super::walk::Walk;
use crate::raw::header::{Header, HeaderPtr, ObjectLayout, Place, Word};
use crate::raw::heap::{Arena, Claim, Heap, KeepLimits, KeptMemory, Scratch, Weight, fits_in_page};
use crate::raw::object::shape::is_bulky;
use crate::raw::object::{Borrowed, Object, Ref, Shape};
use crate::raw::tracking::Origin;

/// A collection of strong references that will be released together, in the order in which they were added.
///
/// Get a pool from an [`AutoreleasePool`](crate::AutoreleasePool), from [`Frame::pool`](crate::Frame::pool) or from
/// [`SharedPool::pool`](crate::SharedPool::pool). A function that takes `&Pool` works with all three. A pool
/// belongs to one thread, but the objects that it lends can be sent to any thread.
///
/// ```
/// use ebbpool::{AutoreleasePool, Borrowed, Pool};
///
/// struct Spark(f32);
///
/// fn spark(pool: &Pool, heat: f32) -> Borrowed<'_, Spark> {
///     pool.create(Spark(heat))
/// }
///
/// let pool = AutoreleasePool::new();
/// assert!(pool.contains(spark(&pool, 0.5)));
/// ```
///
/// With the feature `allocator-api2`, `&Pool` is also an allocator, for
/// [a frame's lists and maps](crate::manual::guide#lists-and-maps).
pub struct Pool {
    pub(in crate::raw) arena: Arena,
    pub(in crate::raw) scratch: Scratch,
    pub(in crate::raw) name: Option<Cow<'static, str>>,
    /// The manager and frame, if any, that leak reports name for the pool's objects. It is empty without the
    /// `leak-detection` feature.
    pub(in crate::raw) origin: Origin,
    /// The objects that the pool has recently retained for keys.
    keyed: RefCell<KeyedObjects>,
}

// No user code runs while a pool is in an inconsistent state.
impl UnwindSafe for Pool {}
impl RefUnwindSafe for Pool {}

/// The claim for an object that is created in a page, and whose first count the pool owns.
#[inline(always)]
pub(super) const fn claim_for<T: Shape + ?Sized>(layout: ObjectLayout) -> Claim {
    Claim {
        size: layout.unpadded_size(),
        aligned_offset: layout.prefix + size_of::<Header>(),
        align: layout.align,
        weight: if T::IS_PLAIN { Weight::PLAIN } else { Weight::WALKED },
        extra_bytes: layout.size() - layout.unpadded_size(),
    }
}

impl Pool {
    pub(in crate::raw) fn new(heap: &Arc<Heap>) -> Self {
        Self {
            arena: Arena::new(heap.clone()),
            scratch: Scratch::new(heap.clone()),
            name: None,
            origin: Origin::NONE,
            keyed: RefCell::default(),
        }
    }

    /// Creates an object with a reference count of 1. The pool owns that count, and releases it when it drains.
    ///
    /// This bumps a cursor through a page, with no lock and no atomic write. A value that is larger than 4 KiB, or
    /// aligned to more than 256 bytes, gets its own allocation instead, as it would from [`Ref::new`]. A smaller
    /// value may also get its own allocation, if the space between older objects is too fragmented to hold it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create<T: Send + Sync + 'static>(&self, value: T) -> Borrowed<'_, T> {
        if const { is_bulky::<T>() } {
            return self.create_boxed(Box::new(value));
        }
        Self::create_in(Some(self), || self, value)
    }

    /// Like [`Self::create`], for a value that [is bulky](is_bulky): one too large for a page, which a debug build
    /// boxes at once to save stack.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn create_boxed<T: Send + Sync + 'static>(&self, value: Box<T>) -> Borrowed<'_, T> {
        self.autorelease(Ref::from_box_with_origin(value, self.origin))
    }

    /// Like [`Self::create`], for a caller that may have to look its pool up, as a frame or a `SharedPool` does.
    /// `known` is the pool, if the caller has it cached. `find` returns the pool in any case, and is called if `known`
    /// is `None` or the object does not fit the current hole.
    ///
    /// Both of those cases share one cold call, which only reserves memory. The value is never passed to that call, so
    /// it can be built directly in place.
    #[inline(always)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(in crate::raw) fn create_in<'a, T: Send + Sync + 'static>(
        known: Option<&'a Self>,
        find: impl FnOnce() -> &'a Self,
        value: T,
    ) -> Borrowed<'a, T> {
        if const { !fits_in_page(ObjectLayout::of::<T>()) } {
            let pool: &Self = find();
            return pool.autorelease(Ref::in_own_block(value, pool.origin));
        }
        let room: &Claim = const { &claim_for::<T>(ObjectLayout::of::<T>()) };
        // SAFETY: the room is claimed for a `T` and filled with one at once. The pool keeps its count
        // until nothing borrows the pool.
        unsafe {
            let claimed = known.and_then(|pool| Some((pool.arena.try_claim(room)?, pool.origin)));
            let (header, place, origin) = match claimed {
                Some(((at, place), origin)) => (HeaderPtr(at.cast()), place, origin),
                None => Self::find_pool_and_reserve::<T>(find),
            };
            Borrowed::from_object(Object::emplace(header, place, value, origin.pooled()))
        }
    }

    /// The slow path of [`Self::create_in`]: finds the pool, and reserves memory in it for a `T`.
    ///
    /// # Safety
    /// As for [`Self::reserve_object`].
    #[cold]
    #[inline(never)]
    unsafe fn find_pool_and_reserve<'a, T: 'static>(
        find: impl FnOnce() -> &'a Self,
    ) -> (HeaderPtr, Place, Origin) {
        let pool: &Self = find();
        // SAFETY: `reserve_object` has the same contract as this function.
        let (header, place) = unsafe { pool.reserve_object::<T>(ObjectLayout::of::<T>()) };
        (header, place, pool.origin)
    }

    /// Reserves memory for an object whose first count this pool will own. The memory is in a page if possible, and
    /// otherwise in a block of its own.
    ///
    /// # Safety
    /// The layout must be that of a `T`, and must [fit in a page](fits_in_page). Before anything else uses the
    /// pool, the caller must create a `T` object in the memory, and leave one count of it to the pool.
    #[inline(always)]
    pub(super) unsafe fn reserve_object<T: Shape + ?Sized>(
        &self,
        layout: ObjectLayout,
    ) -> (HeaderPtr, Place) {
        // SAFETY: the caller fills the room, whose header follows the prefix.
        unsafe {
            match self.arena.claim(&claim_for::<T>(layout)) {
                Some((at, place)) => (HeaderPtr(at.add(layout.prefix).cast()), place),
                None => (self.overflow(layout), Place::OWN_BLOCK),
            }
        }
    }

    /// Allocates a block for an object that the arena has refused, and writes a record of its count to the page.
    ///
    /// # Safety
    /// As for [`Self::reserve_object`].
    #[cold]
    #[inline(never)]
    unsafe fn overflow(&self, layout: ObjectLayout) -> HeaderPtr {
        let header: HeaderPtr = layout.allocate();
        // SAFETY: the caller makes the object before the pool is used again. The arena refuses a claim only if the
        // current hole still has room for a word, so the record fits there. Adding it therefore draws no page, and
        // cannot run the user's logger while the object is unwritten.
        unsafe { self.add_record(|| header) };
        header
    }

    /// Runs `init`, and creates an object from its value if it succeeds. If `init` fails, this method adds nothing
    /// to the pool and allocates nothing.
    ///
    /// ```
    /// let pool = ebbpool::AutoreleasePool::new();
    /// assert!(pool.try_create(|| "sixty".parse::<u32>()).is_err());
    /// assert!(pool.is_empty());
    /// assert_eq!(pool.try_create(|| "60".parse::<u32>()).as_deref(), Ok(&60));
    /// ```
    ///
    /// # Errors
    /// Returns the error from `init`, if it fails.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn try_create<T: Send + Sync + 'static, E>(
        &self,
        init: impl FnOnce() -> Result<T, E>,
    ) -> Result<Borrowed<'_, T>, E> {
        Ok(self.create(init()?))
    }

    /// Transfers a strong reference to this pool, and returns a borrow of the object that lasts as long as the
    /// pool.
    ///
    /// The object's reference count does not change. An object may be added to pools any number of times.
    #[inline]
    #[doc(alias = "addObject")]
    pub fn autorelease<T: ?Sized>(&self, object: Ref<T>) -> Borrowed<'_, T> {
        let pointer: Object<T> = Ref::object(&object);
        self.add(Entry::new(object));
        // SAFETY: the pool keeps that count until nothing borrows the pool.
        unsafe { Borrowed::from_object(pointer) }
    }

    #[inline]
    pub(in crate::raw) fn add(&self, entry: Entry) {
        // SAFETY: the entry gives up its count.
        unsafe { self.add_record(|| entry.into_header()) }
    }

    /// Writes a record of the header that `count` returns. `count` is called only after the room has been claimed.
    ///
    /// # Safety
    /// `count` must not use the pool. It must return a header, and transfer one strong count of that object to the
    /// pool.
    #[inline(always)]
    unsafe fn add_record(&self, count: impl FnOnce() -> HeaderPtr) {
        const RECORD_CLAIM: Claim = Claim::words(Word::SIZE, Weight::WALKED);
        // SAFETY: the word is filled at once.
        unsafe {
            let (at, _) =
                self.arena.claim(&RECORD_CLAIM).expect("a full hole has nothing to waste");
            Word::write_record(at.as_ptr(), count());
        }
    }

    /// Ensures that this pool holds a count of the object, to keep it alive for a `Key`, which owns no count itself.
    #[inline]
    pub(in crate::raw) fn retain_for_key<T: ?Sized>(&self, object: Borrowed<'_, T>) {
        let address: usize = Borrowed::address(object);
        if !self.keyed.borrow().contains(address) {
            self.autorelease(object.retain());
            // SAFETY: the pool has just been given a count, and `begin_walk` clears the set before any release.
            unsafe { self.keyed.borrow_mut().insert(address) };
        }
    }

    /// Returns whether this pool holds a reference to the object. This scans every entry in the pool.
    #[must_use]
    pub fn contains<T: ?Sized>(&self, object: Borrowed<'_, T>) -> bool {
        self.contains_address(Borrowed::address(object))
    }

    pub(in crate::raw) fn contains_address(&self, address: usize) -> bool {
        let mut is_found = false;
        self.arena.each_object(|header| is_found |= header.value().addr() == address);
        is_found
    }

    /// Returns the number of references that this pool will release when it drains.
    #[inline]
    #[must_use]
    pub fn len(&self) -> usize {
        self.arena.len()
    }

    /// Returns whether this pool has no references to release.
    #[inline]
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the name that was given to [`AutoreleasePool::named`](crate::AutoreleasePool::named), if any.
    #[must_use]
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Lists the pending releases in order, with each object's address, strong count and type. The text is meant
    /// for people to read, and its format may change.
    #[must_use]
    pub fn dump(&self) -> String {
        let mut text: String = match self.name() {
            Some(name) => format!("pool {name:?}: {} pending", self.len()),
            None => format!("pool: {} pending", self.len()),
        };
        self.arena.each_object(|header| {
            // SAFETY: the pool's count keeps the header allocated.
            let (count, name) = unsafe { (header.counts().strong(), (header.table().type_name)()) };
            write!(text, "\n  {:#x}  count {count}  {name}", header.value().addr())
                .expect("a String takes any text");
        });
        text
    }

    /// The approximate size of the pool's pages and scratch memory.
    #[inline]
    pub(in crate::raw) fn bytes_held(&self) -> usize {
        self.arena.bytes_held() + self.scratch.bytes_held()
    }

    /// Takes the pool's counts out, as a `Walk` for a drain to release.
    ///
    /// # Safety
    /// No object may still be borrowed from the pool, and no `Key` that relies on the pool's counts may still be
    /// usable.
    #[inline]
    pub(in crate::raw) unsafe fn begin_walk(&self) -> Walk {
        self.keyed.borrow_mut().clear();
        Walk::new(self.arena.take_spans())
    }

    /// Takes back a finished walk's list of spans, to reuse its capacity.
    #[inline]
    pub(in crate::raw) fn end_walk(&self, walk: Walk) {
        self.arena.reuse_span_list(walk.into_list());
    }

    /// Resets the pool for its next use: calls [`Arena::recycle`], and recycles the scratch memory too.
    ///
    /// # Safety
    /// The pool must not be borrowed, and all of its walks must have finished. Anything still in the pool must be
    /// an unshared plain object.
    #[inline]
    pub(in crate::raw) unsafe fn recycle(&self, limits: KeepLimits) -> KeptMemory {
        // SAFETY: no count needs releasing, and each call of `Walk::release` added its pins to the pages' totals.
        let mut kept: KeptMemory = unsafe { self.arena.recycle(limits) };
        if self.scratch.has_chunk() {
            // SAFETY: every user of a scratch block borrows the pool, and the pool is not borrowed.
            kept += unsafe { self.scratch.recycle(limits) };
        }
        kept
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Pool").field("name", &self.name).field("len", &self.len()).finish()
    }
}
