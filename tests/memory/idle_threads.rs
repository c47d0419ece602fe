//! A thread that stops using guards does not keep the memory that they needed.

use ebbpool::{AutoreleasePool, PoolManager};

use crate::{KIB, MIB, bytes, calls_of, on_new_thread, turn};

/// One guard with so many objects of 64 bytes.
fn guard_of(objects: usize) {
    AutoreleasePool::scope(|pool| (0..objects).for_each(|n| _ = pool.create([n; 6])));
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
    let (manager, before) = (PoolManager::new(), bytes());
    workers.broadcast(|_| (0..3).for_each(|_| guard_of(100_000)));
    // 1 MiB for each thread, 16 MiB between them, and a page for each thread's next guard.
    assert!(bytes() - before < 33 * MIB, "{} MiB", (bytes() - before) / MIB);

    (0..1000).for_each(|_| _ = manager.end_frame());
    assert!(bytes() - before < MIB, "{} KiB", (bytes() - before) / KIB);
}

#[test]
fn the_pages_of_survivors_that_die_while_their_thread_is_idle_are_freed() {
    let _turn = turn();
    on_new_thread(|| {
        let (manager, mut kept, before) = (PoolManager::new(), Vec::new(), bytes());
        for _ in 0..2 {
            let pool = AutoreleasePool::new();
            kept.extend((0..100_000).map(|n| pool.create([n; 6]).retain()));
        }
        drop(kept);
        (0..1000).for_each(|_| _ = manager.end_frame());
        assert!(bytes() - before < 200 * KIB, "{} KiB", (bytes() - before) / KIB);
    });
}

#[test]
fn guards_that_were_open_together_leave_only_a_few_pages() {
    let _turn = turn();
    on_new_thread(|| {
        let (manager, before) = (PoolManager::new(), bytes());
        let guards = Vec::from_iter((0..10_000).map(|_| AutoreleasePool::new()));
        guards.iter().for_each(|pool| _ = pool.create(0));
        drop(guards);
        (0..1000).for_each(|_| _ = manager.end_frame());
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
            (0..3).for_each(|_| _ = manager.end_frame());
        }
    });
}
