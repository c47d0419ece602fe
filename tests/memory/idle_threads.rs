//! A thread that stops using guards does not keep the memory that they needed.

use ebbpool::{AutoreleasePool, PoolManager};

use crate::{KIB, MIB, bytes, calls_of, on_new_thread, turn};

/// Makes a guard, fills it with `objects` objects of 64 bytes, and drops it.
fn guard_of(objects: usize) {
    AutoreleasePool::scope(|pool| {
        for n in 0..objects {
            pool.create([n; 6]);
        }
    });
}

#[test]
fn a_guard_that_spikes_once_leaves_nothing_though_no_barrier_runs() {
    let _turn = turn();
    on_new_thread(|| {
        let before = bytes();
        guard_of(2_000_000);
        assert!(bytes() - before < 100 * KIB, "{} bytes", bytes() - before);
    });
}

#[test]
fn sixteen_idle_workers_keep_a_bounded_amount_and_barriers_take_that_back() {
    let _turn = turn();
    let workers = rayon::ThreadPoolBuilder::new().num_threads(16).build().unwrap();
    let manager = PoolManager::new();
    let before = bytes();
    workers.broadcast(|_| {
        for _ in 0..3 {
            guard_of(100_000);
        }
    });
    // 1 MiB for each thread, 16 MiB between them, and a page for each thread's next guard.
    assert!(bytes() - before < 33 * MIB, "{} MiB", (bytes() - before) / MIB);

    for _ in 0..1000 {
        manager.end_frame();
    }
    assert!(bytes() - before < MIB, "{} KiB", (bytes() - before) / KIB);
}

#[test]
fn the_pages_of_survivors_that_die_while_their_thread_is_idle_are_freed() {
    let _turn = turn();
    on_new_thread(|| {
        let manager = PoolManager::new();
        let mut kept = Vec::new();
        let before = bytes();

        for _ in 0..2 {
            let pool = AutoreleasePool::new();
            kept.extend((0..100_000).map(|n| pool.create([n; 6]).retain()));
        }
        drop(kept);
        for _ in 0..1000 {
            manager.end_frame();
        }

        assert!(bytes() - before < 200 * KIB, "{} KiB", (bytes() - before) / KIB);
    });
}

#[test]
fn guards_that_were_open_together_leave_only_a_few_pages() {
    let _turn = turn();
    on_new_thread(|| {
        let manager = PoolManager::new();
        let before = bytes();
        let guards = Vec::from_iter((0..10_000).map(|_| AutoreleasePool::new()));

        for pool in &guards {
            pool.create(0);
        }
        drop(guards);
        for _ in 0..1000 {
            manager.end_frame();
        }

        assert!(bytes() - before < 200 * KIB, "{} KiB", (bytes() - before) / KIB);
    });
}

#[test]
fn barriers_take_nothing_from_a_thread_whose_guards_are_in_use() {
    let _turn = turn();
    let manager = PoolManager::new();
    on_new_thread(|| {
        for round in 0..150 {
            let calls = calls_of(|| guard_of(40_000));
            assert!(round < 5 || calls == 0, "{calls} calls in round {round}");
            for _ in 0..3 {
                manager.end_frame();
            }
        }
    });
}
