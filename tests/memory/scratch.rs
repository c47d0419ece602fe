//! Scratch memory is reused from frame to frame, and comes back after a spike.

use std::sync::atomic::Ordering::Relaxed;

use ebbpool::allocator_api2::vec::Vec as List;
use ebbpool::{AutoreleasePool, Pool, PoolManager};

use crate::counting::CALLS;
use crate::{MIB, bytes, calls_of, on_new_thread, peak_of, turn};

fn work(pool: &Pool) {
    let mut list = List::new_in(pool);
    let mut map = hashbrown::HashMap::new_in(pool);
    for n in 0..20_000_u64 {
        list.push([n; 2]);
        map.entry(n % 700).or_insert_with(|| List::new_in(pool)).push(n);
    }
}

fn spike(pool: &Pool) {
    drop(List::<u8, _>::with_capacity_in(64 << 20, pool));
}

#[test]
fn twenty_frames_of_lists_and_maps_make_few_allocator_calls_and_later_ones_none() {
    let _turn = turn();
    for lag in [0, 2] {
        let manager = PoolManager::builder().max_held_frames(lag).build();
        let mut held = std::collections::VecDeque::with_capacity(8);
        let mut frames = |count| {
            for _ in 0..count {
                held.push_front(manager.enter());
                work(held[0].pool());
                held.truncate(lag);
                manager.end_frame();
            }
        };
        let first = calls_of(|| frames(20));

        assert!(first < 100, "{first} calls");

        frames(20);
        assert_eq!(calls_of(|| frames(60)), 0);
    }
}

#[test]
fn guards_with_lists_and_maps_come_to_make_no_allocator_call() {
    let _turn = turn();
    let guards = |count| {
        for _ in 0..count {
            AutoreleasePool::scope(work);
        }
    };

    guards(40);
    assert_eq!(calls_of(|| guards(60)), 0);
}

#[test]
fn scratch_passes_between_threads_that_come_and_go() {
    let _turn = turn();
    let manager = PoolManager::new();
    let frames = |each: fn(&Pool)| {
        let before = CALLS.load(Relaxed);
        for _ in 0..40 {
            let frame = manager.enter();
            std::thread::scope(|scope| scope.spawn(|| each(frame.pool())).join().unwrap());
            frame.end();
        }
        CALLS.load(Relaxed) - before
    };
    let for_threads_alone = frames(|_| ());

    frames(work);
    let calls = frames(work);

    assert!(calls < for_threads_alone + 40, "{calls} against {for_threads_alone}");
}

#[test]
fn a_spike_of_scratch_is_reported_as_spare_and_then_given_back() {
    let _turn = turn();
    for calm in [work as fn(&Pool), |_| ()] {
        let before = bytes();
        let manager = PoolManager::new();

        spike(manager.enter().pool());
        AutoreleasePool::scope(spike);
        assert!(manager.end_frame().spare_bytes >= 64 << 20);

        for _ in 0..100 {
            calm(manager.enter().pool());
            manager.end_frame();
            AutoreleasePool::scope(calm);
        }
        assert!(bytes() - before < 12 * MIB, "{} bytes", bytes() - before);
        assert!(manager.totals().spare_bytes < 6 << 20);
    }
}

#[test]
fn a_large_guard_among_small_ones_keeps_its_scratch() {
    let _turn = turn();
    let rounds = |count| {
        for _ in 0..count {
            AutoreleasePool::scope(work);
            for _ in 0..200 {
                AutoreleasePool::scope(|pool| drop(ebbpool::allocator_api2::vec![in pool; 1; 1]));
            }
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            rounds(12);
            assert_eq!(calls_of(|| rounds(10)), 0);
        });
    });
}

#[test]
fn a_small_list_after_a_huge_one_asks_for_little_more() {
    let _turn = turn();
    let peak = peak_of(|| {
        let pool = AutoreleasePool::new();
        let _huge = List::<u8, _>::with_capacity_in(64 << 20, &*pool);
        let _small = List::<u8, _>::with_capacity_in(8 << 10, &*pool);
    });
    assert!(peak < 65 * MIB, "{} MiB", peak / MIB);
}

/// Fills `lists` lists to 40 MB in all, by turns.
fn grow_by_turns<A: ebbpool::allocator_api2::alloc::Allocator + Copy>(lists: usize, allocator: A) {
    let mut lists = Vec::from_iter((0..lists).map(|_| List::new_in(allocator)));
    for _ in 0..40_000 / lists.len() {
        for list in lists.iter_mut() {
            list.push([0_u8; 1000]);
        }
    }
}

#[test]
fn growing_lists_take_at_most_three_times_what_they_take_from_the_allocator() {
    let _turn = turn();
    for lists in [1, 2, 7, 100, 3000] {
        let theirs = peak_of(|| grow_by_turns(lists, ebbpool::allocator_api2::alloc::Global));
        let in_guard = || AutoreleasePool::scope(|pool| grow_by_turns(lists, pool));
        let in_frames = || {
            let manager = PoolManager::new();
            for _ in 0..4 {
                grow_by_turns(lists, manager.enter().pool());
                manager.end_frame();
            }
        };

        for ours in [peak_of(|| on_new_thread(in_guard)), peak_of(in_frames)] {
            assert!(ours <= 3 * theirs, "{lists} lists: {ours} against {theirs}");
        }
    }
}

#[test]
fn a_chunk_of_any_size_is_reused_by_the_next_pool_that_needs_one() {
    let _turn = turn();
    for size in [1, 1025, 4096, 4097, 5000, 9000, 17_000, 140_000] {
        let manager = PoolManager::new();
        let round = || {
            drop(List::<u8, _>::with_capacity_in(size, manager.enter().pool()));
            // The second barrier finds the pool unused, and gives its chunk to the heap.
            for _ in 0..2 {
                manager.end_frame();
            }
        };

        for _ in 0..5 {
            round();
        }
        assert_eq!(calls_of(round), 0, "{size} bytes");
    }
}
