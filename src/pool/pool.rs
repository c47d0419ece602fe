//! `Pool`: the counts that one thread will release together, and the fast path that makes objects.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt::{self, Write};
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;

use super::depot::Depot;
use super::gauge::FillGauge;
use super::keyed::Keyed;
use super::peak::{RecentPeak, WINDOW};
use crate::object::tracking::Origin;
use crate::object::{Bins, BlockLayout, Borrowed, Class, Entries, Entry, Object, Ref};
use crate::sync::{self, Arc, Mutex, UnsafeCell};

const FIRST_ENTRIES: usize = 150;
/// A pool draws as many blocks as it has drawn so far, within these bounds.
const LEAST_DRAW: usize = if sync::MODELLED { 1 } else { 8 };
const MOST_DRAW: usize = 1024;

/// Counts that will be released together, first in and first out.
///
/// Get one from an [`AutoreleasePool`](crate::AutoreleasePool) or from
/// [`Frame::pool`](crate::Frame::pool). A factory function takes `&Pool`, and so works with both.
/// It belongs to one thread, but what it lends can go to any.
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
pub struct Pool {
    entries: UnsafeCell<Entries>,
    /// Blocks at hand. The limit of each class is how many the pool has drawn.
    pub(super) blocks: Bins,
    pub(super) depot: Arc<Mutex<Depot>>,
    pub(super) name: Option<Cow<'static, str>>,
    pub(super) origin: Origin,
    pub(super) keyed: RefCell<Keyed>,
    recent_len: Cell<RecentPeak>,
    /// The manager's, for a frame's pool, with how many entries it has been told of.
    pub(super) gauge: Option<(std::sync::Arc<FillGauge>, Cell<usize>)>,
    one_thread: PhantomData<*mut ()>,
}

// No user code runs while a pool is half changed.
impl UnwindSafe for Pool {}
impl RefUnwindSafe for Pool {}

impl Pool {
    pub(super) fn new(depot: Arc<Mutex<Depot>>) -> Self {
        Self {
            entries: UnsafeCell::new(Entries::default()),
            blocks: Bins::new(),
            depot,
            name: None,
            origin: Origin::PLAIN,
            keyed: RefCell::default(),
            recent_len: Cell::default(),
            gauge: None,
            one_thread: PhantomData,
        }
    }

    /// No `change` runs user code, returns to this pool, or removes an entry while the pool is lent.
    #[inline(always)]
    pub(super) fn entries<R>(&self, change: impl FnOnce(&mut Entries) -> R) -> R {
        // SAFETY: a pool is not Sync, and by the rule above no other borrow is live.
        self.entries.with_mut(|entries| change(unsafe { &mut *entries }))
    }

    /// Makes an object with a count of 1, which this pool owns.
    ///
    /// In a steady state this reuses a block, and takes no lock and makes no atomic write.
    #[inline(always)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create<T: Send + Sync + 'static>(&self, value: T) -> Borrowed<'_, T> {
        let block: NonNull<u8> = match self.block_at_hand::<T>() {
            Some(block) => block,
            None => self.prepare(const { &BlockLayout::of::<T>() }),
        };
        // SAFETY: either way the block is unused and of this layout, and there is room for an entry.
        unsafe { self.create_in(block, value) }
    }

    /// Runs `init`, and pools its value if it succeeds. A failure pools and allocates nothing.
    ///
    /// ```
    /// let pool = ebbpool::AutoreleasePool::new();
    /// assert!(pool.try_create(|| "sixty".parse::<u32>()).is_err());
    /// assert!(pool.is_empty());
    /// assert_eq!(pool.try_create(|| "60".parse::<u32>()).as_deref(), Ok(&60));
    /// ```
    ///
    /// # Errors
    /// Whatever `init` returns.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn try_create<T: Send + Sync + 'static, E>(
        &self,
        init: impl FnOnce() -> Result<T, E>,
    ) -> Result<Borrowed<'_, T>, E> {
        Ok(self.create(init()?))
    }

    /// A block for a `T`, if there is one at hand and also room for its entry.
    #[inline(always)]
    pub(crate) fn block_at_hand<T>(&self) -> Option<NonNull<u8>> {
        let class: Class = const { BlockLayout::of::<T>().class() }?;
        if self.entries(|entries| entries.is_full()) {
            return None;
        }
        self.blocks.take(class)
    }

    /// The one cold path of `create`: makes room for an entry, and finds a block.
    #[cold]
    #[inline(never)]
    pub(crate) fn prepare(&self, layout: &BlockLayout) -> NonNull<u8> {
        if self.entries(|entries| entries.is_full()) {
            self.grow();
        }
        self.block(*layout)
    }

    /// # Safety
    /// `block` must be the latest result of `block_at_hand::<T>`, or of `prepare` for a `T`, with no
    /// other use of this pool since.
    #[inline(always)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) unsafe fn create_in<T: Send + Sync>(
        &self,
        block: NonNull<u8>,
        value: T,
    ) -> Borrowed<'_, T> {
        // SAFETY: the caller's. The pool keeps the count until nothing borrows the pool.
        unsafe {
            let object: Object<T> = Object::emplace(block, value, self.origin.pooled());
            self.entries(|entries| entries.push_newborn(object));
            Borrowed::from_object(object)
        }
    }

    /// Unused memory of this layout, from the global allocator.
    #[inline(always)]
    pub(super) fn block(&self, layout: BlockLayout) -> NonNull<u8> {
        match layout.class() {
            Some(class) => self.blocks.take(class).unwrap_or_else(|| self.draw(class)),
            None => layout.allocate(),
        }
    }

    #[cold]
    #[inline(never)]
    fn draw(&self, class: Class) -> NonNull<u8> {
        let drawn: usize = self.blocks.limit(class);
        let batch: usize = drawn.clamp(LEAST_DRAW, MOST_DRAW);
        self.depot.lock().draw(class, batch, &self.blocks);
        self.blocks.set_limit(class, drawn.saturating_add(batch));
        self.blocks.fill(class, batch);
        self.blocks.take(class).expect("the class was just filled")
    }

    #[cold]
    fn grow(&self) {
        // The gauge goes first, since the user's logger could pool more.
        if let Some((gauge, told)) = &self.gauge {
            let len: usize = self.len();
            // A new pool counts too, or many threads with a few objects each would go unnoticed.
            gauge.add((len - told.replace(len)).max(FIRST_ENTRIES));
        }
        self.entries(|entries| entries.reserve(FIRST_ENTRIES));
    }

    /// Hands a count to this pool, and lends the object for as long as the pool lives.
    ///
    /// The object's count does not change, and it may be in pools any number of times.
    #[inline]
    #[doc(alias = "addObject")]
    pub fn autorelease<T: ?Sized>(&self, object: Ref<T>) -> Borrowed<'_, T> {
        if self.entries(|entries| entries.is_full()) {
            self.grow();
        }
        let pointer: Object<T> = Ref::object(&object);
        let entry: Entry = Entry::new(object);
        self.entries(|entries| entries.push(entry));
        // SAFETY: the pool keeps that count until nothing borrows the pool.
        unsafe { Borrowed::from_object(pointer) }
    }

    /// Makes sure that this pool has a count of the object.
    #[inline]
    pub(crate) fn keep<T: ?Sized>(&self, object: Borrowed<'_, T>) {
        let address: usize = Borrowed::object(object).address();
        if !self.keyed.borrow().contains(address) {
            self.autorelease(object.retain());
            self.keyed.borrow_mut().insert(address);
        }
    }

    /// Whether this pool has a count of the object. It looks at every entry.
    #[must_use]
    pub fn contains<T: ?Sized>(&self, object: Borrowed<'_, T>) -> bool {
        self.contains_address(Borrowed::object(object).address())
    }

    pub(crate) fn contains_address(&self, address: usize) -> bool {
        self.entries(|entries| entries.contains(address))
    }

    /// The number of releases pending.
    #[inline]
    #[must_use]
    pub fn len(&self) -> usize {
        self.entries(|entries| entries.len())
    }

    /// Whether no release is pending.
    #[inline]
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The name given to [`AutoreleasePool::named`](crate::AutoreleasePool::named).
    #[must_use]
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Lists the pending releases in order, each with its address, count and type. It is for people
    /// to read, and its form may change.
    #[must_use]
    pub fn dump(&self) -> String {
        let mut text: String = match self.name() {
            Some(name) => format!("pool {name:?}: {} pending", self.len()),
            None => format!("pool: {} pending", self.len()),
        };
        for entry in self.entries(|entries| entries.describe()) {
            let (address, count, name) = (entry.address, entry.strong_count, entry.type_name);
            write!(text, "\n  {address:#x}  count {count}  {name}")
                .expect("a String takes any text");
        }
        text
    }

    /// Records the most entries that the last `drains` drains had, and frees the room of a spike.
    pub(super) fn review_room(&self, most: usize, drains: u32) {
        let mut recent: RecentPeak = self.recent_len.get();
        recent.record(most, drains, WINDOW);
        self.recent_len.set(recent);
        let needed: usize = recent.get().max(FIRST_ENTRIES);
        self.entries(|entries| {
            if entries.capacity() / 4 >= needed {
                entries.shrink_to(needed);
            }
        });
    }
}

impl<T: Send + Sync> Ref<T> {
    /// [`Ref::new`], in one of the pool's spare blocks. The count is the caller's, not the pool's.
    ///
    /// It is for a part of something that is pooled: unlike `pool.create(value).retain()` it makes no
    /// atomic write, and the block is reused once the part has died in a drain.
    ///
    /// ```
    /// use ebbpool::{AutoreleasePool, Ref};
    ///
    /// let pool = AutoreleasePool::new();
    /// let cart = pool.create([Ref::new_in("wheel", &pool), Ref::new_in("axle", &pool)]);
    /// assert_eq!((pool.len(), Ref::strong_count(&cart[0])), (1, 1));
    /// ```
    #[inline(always)]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new_in(value: T, pool: &Pool) -> Self {
        let block: NonNull<u8> = pool.block(BlockLayout::of::<T>());
        // SAFETY: the block is unused and of this layout, and the `Ref` owns the first count.
        unsafe { Self::from_object(Object::emplace(block, value, pool.origin)) }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Pool").field("name", &self.name).field("len", &self.len()).finish()
    }
}
