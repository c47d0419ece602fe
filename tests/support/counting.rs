//! Makes the test program's allocator one that counts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

pub static CALLS: AtomicUsize = AtomicUsize::new(0);
pub static BYTES: AtomicIsize = AtomicIsize::new(0);
/// The highest that `BYTES` has been since a test reset this.
pub static PEAK_BYTES: AtomicIsize = AtomicIsize::new(0);
/// The largest alignment of any block with the size of a page, since a test reset this.
pub static LARGEST_ALIGN: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The calls of this thread alone, since the test harness allocates on others.
    pub static OWN_CALLS: Cell<usize> = const { Cell::new(0) };
}

fn count(bytes: isize) {
    CALLS.fetch_add(1, Relaxed);
    let in_use = BYTES.fetch_add(bytes, Relaxed) + bytes;
    PEAK_BYTES.fetch_max(in_use, Relaxed);
    let _ = OWN_CALLS.try_with(|calls| calls.set(calls.get() + 1));
}

struct Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        if layout.size() == 32 << 10 {
            LARGEST_ALIGN.fetch_max(layout.align(), Relaxed);
        }
        // SAFETY: the system's allocator has the same contract as this function.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the system's allocator has the same contract as this function.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;
