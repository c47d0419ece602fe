//! The blocks of dead objects are reused, within stated limits.

use std::sync::mpsc;

use ebbpool::{AutoreleasePool, PoolManager, Ref};

use crate::{KIB, MIB, bytes, calls_of, on_new_thread, peak_of, turn};

/// Makes `count` objects of `8 * N + 16` bytes, and then drops them all.
fn churn<const N: usize>(count: usize, list: &mut Vec<Ref<[usize; N]>>) {
    list.extend((0..count).map(|n| Ref::new([n; N])));
    list.clear();
}

#[test]
fn steady_churn_of_plain_refs_makes_no_allocator_call() {
    let _turn = turn();
    on_new_thread(|| {
        let manager = PoolManager::new();
        let mut list = Vec::new();
        for round in 0..200 {
            let calls = calls_of(|| churn::<6>(50_000, &mut list));
            assert!(round < 5 || calls == 0, "{calls} calls in round {round}");
            manager.end_frame();
        }
    });
}

#[test]
fn a_spike_that_comes_once_leaves_no_blocks() {
    let _turn = turn();
    on_new_thread(|| {
        let before = bytes();
        churn::<6>(1_000_000, &mut Vec::new());
        assert!(bytes() - before < 16 * KIB, "{} bytes", bytes() - before);
    });
}

#[test]
fn repeated_spikes_leave_at_most_9_mib_until_barriers_free_that_too() {
    let _turn = turn();
    on_new_thread(|| {
        let manager = PoolManager::new();
        let before = bytes();
        for _ in 0..4 {
            churn::<6>(400_000, &mut Vec::new());
        }
        let kept = bytes() - before;
        assert!((8 * MIB..9 * MIB + 200 * KIB).contains(&kept), "{} KiB", kept / KIB);

        for _ in 0..400 {
            manager.end_frame();
        }
        assert!(bytes() - before < 32 * KIB, "{} KiB", (bytes() - before) / KIB);
    });
}

#[test]
fn the_kept_blocks_follow_the_sizes_in_use_though_no_barrier_runs() {
    let _turn = turn();
    on_new_thread(|| {
        for _ in 0..4 {
            churn::<6>(200_000, &mut Vec::new());
        }
        let mut list = Vec::new();

        for _ in 0..20 {
            churn::<30>(20_000, &mut list);
        }
        assert_eq!(calls_of(|| churn::<30>(20_000, &mut list)), 0);
    });
}

#[test]
fn a_thread_that_exits_leaves_no_blocks() {
    let _turn = turn();
    let before = bytes();

    on_new_thread(|| {
        for _ in 0..4 {
            churn::<6>(100_000, &mut Vec::new());
        }
    });
    assert!(bytes() - before < 4 * KIB, "{} bytes", bytes() - before);
}

#[test]
fn blocks_return_from_the_thread_that_drops_them_to_the_thread_that_makes_them() {
    let _turn = turn();
    let (to_dropper, full) = mpsc::sync_channel::<Vec<Ref<[usize; 6]>>>(1);
    let (to_maker, emptied) = mpsc::sync_channel(1);
    let dropper = std::thread::spawn(move || {
        for mut list in full {
            list.clear();
            to_maker.send(list).unwrap();
        }
    });

    on_new_thread(move || {
        let mut list = Vec::new();
        for round in 0..30 {
            let calls = calls_of(|| list.extend((0..12_800).map(|n| Ref::new([n; 6]))));
            assert!(round < 10 || calls == 0, "{calls} calls in round {round}");

            to_dropper.send(list).unwrap();
            list = emptied.recv().unwrap();
        }
    });
    dropper.join().unwrap();
}

#[test]
fn what_new_in_frees_is_reused_before_its_pool_drains() {
    let _turn = turn();
    let pool = AutoreleasePool::new();
    let peak = peak_of(|| {
        for n in 0..1_000_000 {
            drop(Ref::new_in([n; 6], &pool));
        }
    });

    assert!(peak < 16 * KIB, "{peak} bytes");
}
