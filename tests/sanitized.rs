//! What only AddressSanitizer's build can check: faults planted in pages and blocks, and failed allocations.

#![cfg(ebbpool_asan)]
#![cfg_attr(ebbpool_asan, feature(alloc_error_hook))]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use ebbpool::{AutoreleasePool, Borrowed, PoolManager, Publication, Ref, Slot, ThreadBound};
use support::Graveyard;

#[test]
fn a_use_after_free_inside_a_page_is_caught() {
    // The test runs itself in a child process for each case, which this variable names.
    const CASE: &str = "EBBPOOL_PLANTED_FAULT";

    if let Ok(case) = std::env::var(CASE) {
        let mut pool = AutoreleasePool::new();
        if case == "scratch" {
            let mut text = pool.str_builder();
            text.push('a');
            let stale = std::mem::ManuallyDrop::new(text).as_ptr();
            pool.clear();
            // SAFETY: this read is not safe. It is a planted fault.
            return assert_eq!(unsafe { stale.read_volatile() }, b'a');
        }
        let neighbour = pool.create(0_u64).retain();
        for n in 0..20 {
            pool.create([n; 9]);
        }
        let object = pool.create(7_u64);
        let stale = Borrowed::as_ptr(object);
        let survivor = if case == "pooled" { None } else { Some(object.retain()) };
        pool.clear();
        if case != "alive" {
            drop(survivor);
        }
        // SAFETY: the read is valid only in the case "alive". The other cases are the planted faults.
        return assert_eq!(unsafe { stale.read_volatile() } + *neighbour, 7);
    }

    for (case, is_caught) in
        [("pooled", true), ("survivor", true), ("scratch", true), ("alive", false)]
    {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.arg("inside_a_page").env(CASE, case).output().unwrap();
        let is_reported = String::from_utf8_lossy(&output.stderr).contains("use-after-poison");
        assert_eq!(is_reported, is_caught, "{case}");
        assert_eq!(output.status.success(), !is_caught, "{case}");
    }
}

#[test]
fn a_use_after_free_is_caught_in_a_block_that_is_kept_or_reused() {
    // The test runs itself in a child process for each case, which this variable names.
    const CASE: &str = "EBBPOOL_PLANTED_FAULT";

    if let Ok(case) = std::env::var(CASE) {
        let object = Ref::new(7_u64);
        let stale = Ref::as_ptr(&object);
        if case != "alive" {
            drop(object);
        }
        let _successor = if case == "reused" { Some(Ref::new(7_u64)) } else { None };
        // SAFETY: the read is valid only in the case "alive". The other cases are the planted faults.
        return assert_eq!(unsafe { stale.read_volatile() }, 7);
    }

    for (case, is_caught) in [("kept", true), ("reused", true), ("alive", false)] {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.arg("kept_or_reused").env(CASE, case).output().unwrap();
        let is_reported = String::from_utf8_lossy(&output.stderr).contains("use-after-");

        assert_eq!(is_reported, is_caught, "{case}");
        assert_eq!(output.status.success(), !is_caught, "{case}");
    }
}

thread_local! {
    /// How many more of this thread's allocations succeed before one fails.
    static UNTIL_FAILURE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// How many blocks still had poisoned bytes when the allocator got them back.
static FREED_WHILE_POISONED: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    /// Returns the first poisoned byte of the region, or null if there is none.
    safe fn __asan_region_is_poisoned(start: *const u8, size: usize) -> *const u8;
}

struct Failing;

// SAFETY: it passes each call on to the system's allocator, or reports a failure.
unsafe impl GlobalAlloc for Failing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let left = UNTIL_FAILURE.get();
        UNTIL_FAILURE.set(left.and_then(|left| left.checked_sub(1)));
        // SAFETY: it has this function's contract.
        if left == Some(0) { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !__asan_region_is_poisoned(block, layout.size()).is_null() {
            FREED_WHILE_POISONED.fetch_add(1, Ordering::Relaxed);
        }
        // SAFETY: it has this function's contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Failing = Failing;

/// The sanitizer does not see a custom allocator reuse a block. Poison that was left in the block would make it report
/// the block's next owner.
#[test]
fn memory_goes_back_to_the_allocator_without_poison() {
    let fill_and_exit = || {
        let manager = PoolManager::new();
        for _ in 0..3 {
            let frame = manager.enter();
            for number in 0..10_000_u64 {
                frame.create(Ref::new(number));
                frame.alloc(number);
            }
            drop(Ref::new([0_u8; 5000]));
            frame.end();
        }
    };

    std::thread::spawn(fill_and_exit).join().unwrap();

    assert_eq!(FREED_WHILE_POISONED.load(Ordering::Relaxed), 0);
}

/// Runs `case` again and again. Each time, a later allocation fails within the call that it wraps.
fn fail_each_allocation(case: impl Fn(&dyn Fn(&mut dyn FnMut()))) {
    std::alloc::set_alloc_error_hook(|_| panic::resume_unwind(Box::new(())));
    for successes in 0.. {
        let has_failed = Cell::new(false);
        case(&|call| {
            UNTIL_FAILURE.set(Some(successes));
            has_failed.set(panic::catch_unwind(AssertUnwindSafe(call)).is_err());
            UNTIL_FAILURE.set(None);
        });
        if !has_failed.get() {
            return assert!(successes > 0, "it allocates nothing");
        }
    }
}

/// A failure may leak. It must not free what is in use, nor destroy anything twice.
///
/// Each step has "forgotten" in its name too, since that word is how `.ci/lsan.supp` allows a leak.
#[test]
fn an_allocation_that_unwinds_leaves_things_whole_or_forgotten() {
    make_mut_leaves_things_whole_or_forgotten();
    a_write_to_a_slot_leaves_things_whole_or_forgotten();
    filling_a_frame_leaves_things_whole_or_forgotten();
    sending_a_value_home_leaves_things_whole_or_forgotten();
}

fn make_mut_leaves_things_whole_or_forgotten() {
    fail_each_allocation(|failing| {
        let mut text = Ref::new(String::from("whole"));
        let _weak = Ref::downgrade(&text);
        failing(&mut || _ = Ref::make_mut(&mut text));
        assert_eq!(*text, "whole");
    });
}

fn a_write_to_a_slot_leaves_things_whole_or_forgotten() {
    let writes: [fn(&PoolManager, &Slot<String>); 3] = [
        |_, slot| slot.store(Ref::default()),
        |_, slot| _ = slot.update(|_| Ref::default()),
        |manager, slot| {
            let mut publication = Publication::new(manager);
            publication.store(slot, Ref::default());
            publication.commit();
        },
    ];
    for write in writes {
        fail_each_allocation(|failing| {
            let manager = PoolManager::new();
            let slot = Slot::new(&manager, Ref::new("whole".into()));
            let frame = manager.enter();
            let seen = slot.load(&frame);
            failing(&mut || write(&manager, &slot));
            assert_eq!(&**seen, "whole");
            assert!(
                matches!(slot.load_ref().as_str(), "whole" | ""),
                "it has the old value or the new one"
            );
        });
    }
}

fn filling_a_frame_leaves_things_whole_or_forgotten() {
    fail_each_allocation(|failing| {
        let manager = PoolManager::new();
        let graveyard = Graveyard::default();
        let mut probes = Vec::from_iter((0..6).map(|id| graveyard.probe(id)));
        let mut kept = None;
        failing(&mut || {
            let frame = manager.enter();
            let mut next = || probes.pop().unwrap();
            kept = Some(frame.create(next()).retain());
            frame.create((next(), [0_u8; 5000]));
            // The filter hides the iterator's length.
            frame.create_slice([next()].into_iter().filter(|_| true));
            frame.create(Ref::new_in((next(), [0_u8; 4000]), frame.pool()));
            let _ = frame.key(Ref::borrowed(&Ref::new(next())));
            manager.retire(Ref::new(next()));
        });
        manager.flush();
        assert!(kept.is_none_or(|kept| kept.id == 5));
        assert!(graveyard.sorted_ids().is_sorted_by(|a, b| a < b), "a probe died twice");
    });
}

fn sending_a_value_home_leaves_things_whole_or_forgotten() {
    fail_each_allocation(|failing| {
        let graveyard = Graveyard::default();
        let (sender, bound) = std::sync::mpsc::channel();
        let (done, is_done) = std::sync::mpsc::channel::<()>();
        let probe = graveyard.probe(1);
        let home = std::thread::spawn(move || {
            _ = sender.send(ThreadBound::new(probe));
            is_done.recv()
        });
        let mut bound = bound.recv().ok();
        failing(&mut || bound = None);
        assert_eq!(graveyard.count(), 0, "it died away from home");
        drop(done);
        home.join().unwrap().unwrap_err();
    });
}
