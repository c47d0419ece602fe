//! Threads that use one manager at once.

use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use ebbpool::{Pool, PoolManager, Ref};

use crate::{MIB, bytes, calls_of, peak_of, turn};

/// It takes longer to destroy than to make, so one drain at a time could not keep up.
struct Costly(u64);

impl Drop for Costly {
    fn drop(&mut self) {
        (0..20).fold(self.0, |state, _| std::hint::black_box(state ^ 7));
    }
}

#[test]
fn draining_keeps_up_with_eight_threads_that_never_wait() {
    let _turn = turn();
    let manager = PoolManager::new();
    let before = bytes();
    let peak = AtomicIsize::new(0);
    let work = || -> usize {
        let mut released = 0;
        for _ in 0..500 {
            let frame = manager.enter();
            for n in 0..1000 {
                frame.create((Costly(n), [n; 5]));
            }
            drop(frame);
            peak.fetch_max(bytes() - before, Relaxed);
            released += manager.advance().released;
        }
        released
    };
    let shares: [usize; 8] =
        thread::scope(|scope| [(); 8].map(|()| scope.spawn(work)).map(|it| it.join().unwrap()));

    // They made 256 MB in all.
    assert!(peak.load(Relaxed) < 32 * MIB, "{} MiB at the peak", peak.load(Relaxed) / MIB);
    assert!(shares.iter().all(|&share| share < 1_500_000), "{shares:?}");

    let totals = manager.totals();
    assert_eq!(totals.released, shares.iter().sum::<usize>() as u64);
    assert_eq!(totals.released + manager.flush().released as u64, 8 * 500 * 1000);
}

#[test]
fn a_realtime_thread_makes_no_allocator_call_even_at_its_first() {
    let _turn = turn();
    let manager = PoolManager::new();
    let mut handle = manager.realtime(10);
    let mut clips = Vec::from_iter((0..12).map(Ref::new));
    let mix = move || {
        calls_of(|| {
            while let Some(clip) = clips.pop() {
                if let Err(clip) = handle.try_retire(clip) {
                    return clips.push(clip);
                }
            }
        })
    };

    assert_eq!(thread::spawn(mix).join().unwrap(), 0);
    assert_eq!(manager.end_frame().released, 10);
}

#[test]
fn readers_that_exit_leave_nothing_though_no_barrier_runs() {
    let _turn = turn();
    let manager = PoolManager::new();
    let slot = ebbpool::Slot::new(&manager, Ref::new(0));
    let before = bytes();

    for _ in 0..1000 {
        let read = || (slot.load_ref(), manager.enter().number());
        std::thread::scope(|scope| scope.spawn(read).join().unwrap());
    }
    assert!(bytes() - before < 20_000, "{} bytes", bytes() - before);
}

#[test]
fn pools_with_no_count_do_not_pile_up_under_a_budget() {
    let _turn = turn();
    let manager = PoolManager::builder().drain_budget(Duration::ZERO).build();
    let slot = ebbpool::OptionSlot::<u8>::new(&manager, None);

    for _ in 0..2000 {
        let frame = manager.enter();
        let _ = frame.create_mut(1_u8);
        slot.store(None);
        frame.end();
    }
    assert!(manager.totals().pages_in_use < 100, "{:?}", manager.totals());
}

/// Frames that hold much more memory than their counts suggest.
const SMALL_FRAMES: [fn(&Pool); 2] = [
    |pool| _ = pool.create(Costly(1)),
    |pool| {
        pool.str_builder().push_str(&"scratch memory".repeat(1000));
        pool.create(Costly(1));
    },
];

fn peak_of_small_frames(manager: &PoolManager, fill: fn(&Pool)) -> isize {
    peak_of(|| {
        for _ in 0..100_000 {
            fill(manager.enter().pool());
            manager.advance();
        }
    })
}

#[test]
fn small_frames_behind_a_held_one_keep_a_few_mib() {
    let _turn = turn();
    for fill in SMALL_FRAMES {
        let manager = PoolManager::builder().barrier_timeout(Duration::MAX).build();
        let _slow = manager.enter();
        let peak = peak_of_small_frames(&manager, fill);

        assert!(peak < 6 * MIB, "{} MiB", peak / MIB);
    }
}

#[test]
fn small_frames_behind_a_stalled_drain_keep_a_few_mib() {
    /// Meets the test as its destructor begins, and again before its destructor ends.
    struct Stall(Arc<Barrier>);

    impl Drop for Stall {
        fn drop(&mut self) {
            self.0.wait();
            self.0.wait();
        }
    }

    let _turn = turn();

    for fill in SMALL_FRAMES {
        let manager = PoolManager::new();
        let meeting = Arc::new(Barrier::new(2));
        manager.retire(Ref::new(Stall(meeting.clone())));
        let peak = thread::scope(|scope| {
            scope.spawn(|| manager.advance());
            meeting.wait();
            let peak = peak_of_small_frames(&manager, fill);
            meeting.wait();
            peak
        });
        assert!(peak < 6 * MIB, "{} MiB", peak / MIB);
    }
}
