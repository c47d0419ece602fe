//! Each thread's cache of unused blocks, and the **depot**, a stock that all threads share.
//!
//! A cache has one free list per size class, and a stock of full lists. `allocate` and `deallocate` use the free
//! list, and go to the stock and then the depot only when that list is empty or full.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::{Cell, OnceCell, RefCell};
use std::mem;
use std::ptr::NonNull;

use super::class::Class;
use super::list::{Bundle, FreeList};
use super::stock::Stock;
use crate::raw::poison;
use crate::raw::sync::{self, Mutex, Singleton, local, singleton};

/// The most bytes in a thread's stock. It is about the size of a core's own cache. Further blocks would not stay in
/// that cache, so they are just as useful to any other thread.
const THREAD_LIMIT: usize = if sync::SMALL { 8 << 10 } else { 1 << 20 };
/// The most bytes in the depot. It is enough to create and drop about 100,000 small objects per frame.
const DEPOT_LIMIT: usize = 8 << 20;

type Depot = Mutex<Stock<DEPOT_LIMIT>>;

singleton!(fn depot() -> Depot);

local! {
    /// This thread's cache. After it is destroyed at thread exit, blocks go directly to and from the allocator.
    static CACHE: BlockCache = const { BlockCache::new() };
}

/// Allocates a block of at least `size` bytes, aligned to `align`. It reuses a cached block if it can.
///
/// # Panics
/// If `size` and `align` do not form a valid layout, or if `size` is zero.
#[inline(always)]
pub(in crate::raw) fn allocate(size: usize, align: usize) -> NonNull<u8> {
    let Some(class) = Class::of(size, align) else {
        return allocate_uncached(uncached_layout(size, align));
    };
    let reused: Option<NonNull<u8>> = CACHE.try_with(|cache| cache.take(class)).ok().flatten();
    match reused {
        Some(block) if poison::IS_ON => {
            // AddressSanitizer would not notice a stale pointer into a block that is in use again. So free the
            // cached block, and allocate a fresh one for the new object.
            // SAFETY: the block is unused, and was allocated with its class's layout.
            unsafe { poison::dealloc(block.as_ptr(), class.layout()) };
            allocate_uncached(class.layout())
        }
        Some(block) => block,
        None => allocate_uncached(class.layout()),
    }
}

/// # Safety
/// The block must come from [`allocate`] with the same size and alignment, and must not be used again.
#[inline(always)]
pub(in crate::raw) unsafe fn deallocate(block: NonNull<u8>, size: usize, align: usize) {
    // SAFETY: the caller gives the block up, and `allocate` chose its class or its layout in the same way.
    unsafe {
        let Some(class) = Class::of(size, align) else {
            return poison::dealloc(block.as_ptr(), uncached_layout(size, align));
        };
        if CACHE.try_with(|cache| cache.keep(block, class)).is_err() {
            poison::dealloc(block.as_ptr(), class.layout());
        }
    }
}

#[inline(always)]
fn uncached_layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).expect("the value is too large for memory")
}

/// # Panics
/// If the layout's size is zero.
#[inline(always)]
fn allocate_uncached(layout: Layout) -> NonNull<u8> {
    assert!(layout.size() > 0);
    // SAFETY: the layout's size is not zero.
    NonNull::new(unsafe { sync::alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}

/// Counts barriers towards the next review of this thread's stock and of the depot. A review lowers a stock's quotas,
/// as `stock` describes. Returns whether either may now have a surplus: more bundles of a class than its quota.
pub(crate) fn count_barriers(barriers: u32) -> bool {
    let stock_has_surplus =
        CACHE.try_with(|cache| cache.stock.borrow_mut().count_barriers(barriers));
    let depot_has_surplus: bool = depot().lock().count_barriers(barriers);
    depot_has_surplus || stock_has_surplus.unwrap_or(false)
}

/// Frees one bundle that a review found to be unused. Returns false if there was none.
pub(crate) fn free_surplus() -> bool {
    let from_stock = CACHE.try_with(|cache| cache.stock.borrow_mut().take_surplus());
    let surplus: Option<Bundle> =
        from_stock.ok().flatten().or_else(|| depot().lock().take_surplus());
    surplus.is_some()
}

/// One thread's state for one size class.
struct PerClass {
    free: FreeList,
    /// How many more blocks `free` can take before it is a full bundle.
    vacancies: Cell<u32>,
    /// How many more blocks to take from the allocator, while `free` is empty, before looking for a bundle again. After
    /// a search finds no bundle, a bundle's worth of blocks comes from the allocator. So the depot is not locked for
    /// each block, and a quota grows by at most one bundle for each bundle that was missing.
    misses_left: Cell<u32>,
}

struct BlockCache {
    /// Indexed by class. Each list holds only blocks of its own class.
    classes: [PerClass; Class::COUNT],
    stock: RefCell<Stock<THREAD_LIMIT>>,
    /// Set once this thread has used the depot. Only such a thread empties the depot when it exits.
    depot: OnceCell<Singleton<Depot>>,
}

impl BlockCache {
    const fn new() -> Self {
        let mut classes: [PerClass; Class::COUNT] = [const {
            PerClass { free: FreeList::new(), vacancies: Cell::new(0), misses_left: Cell::new(0) }
        }; Class::COUNT];
        let mut index: usize = 0;
        while index < Class::COUNT {
            let bundle_len: u32 = Class::at(index).bundle_len();
            classes[index].vacancies = Cell::new(bundle_len);
            classes[index].misses_left = Cell::new(bundle_len - 1);
            index += 1;
        }
        Self { classes, stock: RefCell::new(Stock::new()), depot: OnceCell::new() }
    }

    #[inline(always)]
    fn take(&self, class: Class) -> Option<NonNull<u8>> {
        let per_class: &PerClass = &self.classes[class.index()];
        if let Some(block) = per_class.free.pop() {
            per_class.vacancies.set(per_class.vacancies.get() + 1);
            return Some(block);
        }

        match per_class.misses_left.get() {
            0 => return self.take_from_a_bundle(class),
            left => per_class.misses_left.set(left - 1),
        }
        None
    }

    /// Refills the class's free list, which is empty, and takes its first block.
    #[cold]
    #[inline(never)]
    fn take_from_a_bundle(&self, class: Class) -> Option<NonNull<u8>> {
        let per_class: &PerClass = &self.classes[class.index()];
        let stocked: Option<Bundle> = self.stock.borrow_mut().take(class);
        let Some(bundle) = stocked.or_else(|| self.take_from_depot(class)) else {
            per_class.misses_left.set(class.bundle_len() - 1);
            return None;
        };
        // SAFETY: a stock gives only a bundle of the class that was asked for.
        unsafe { per_class.free.refill(bundle) };
        per_class.vacancies.set(1);
        per_class.free.pop()
    }

    /// # Safety
    /// The caller gives up the block, which must be of `class`.
    #[inline(always)]
    unsafe fn keep(&self, block: NonNull<u8>, class: Class) {
        let per_class: &PerClass = &self.classes[class.index()];
        if per_class.vacancies.get() == 0 {
            self.pass_on_full_list(class);
        }
        per_class.vacancies.set(per_class.vacancies.get() - 1);
        // SAFETY: this is the list of the block's class.
        unsafe { per_class.free.push(block, class) };
    }

    /// Offers the class's full free list to the stock, and then to the depot. Frees whatever neither keeps.
    #[cold]
    #[inline(never)]
    fn pass_on_full_list(&self, class: Class) {
        let per_class: &PerClass = &self.classes[class.index()];
        // SAFETY: each free list holds only blocks of the class that it is indexed by.
        let full: Bundle = unsafe { per_class.free.take_bundle(class) };
        per_class.vacancies.set(class.bundle_len());
        per_class.misses_left.set(0);

        let Some(mut bundle) = self.stock.borrow_mut().offer(full) else { return };
        bundle.find_waypoints();
        let unwanted: Option<Bundle> = self.depot().lock().offer(bundle);
        drop(unwanted);
    }

    fn take_from_depot(&self, class: Class) -> Option<Bundle> {
        let bundle: Bundle = self.depot().lock().take(class)?;
        bundle.warm_cache();
        Some(bundle)
    }

    fn depot(&self) -> &Depot {
        self.depot.get_or_init(depot)
    }
}

impl Drop for BlockCache {
    fn drop(&mut self) {
        for (index, per_class) in self.classes.iter().enumerate() {
            // SAFETY: each free list holds only blocks of the class that it is indexed by.
            drop(unsafe { per_class.free.take_bundle(Class::at(index)) });
        }
        // Empty the depot too. It may have been holding its blocks for this thread, and if no barrier runs, nothing
        // else would free them. This also resets the depot's quotas. Other threads refill the depot within two rounds
        // of creating and dropping objects: it refuses the first round's bundles, and so keeps the second's.
        if let Some(depot) = self.depot.get() {
            let emptied: Stock<DEPOT_LIMIT> = mem::take(&mut depot.lock());
            drop(emptied);
        }
    }
}
