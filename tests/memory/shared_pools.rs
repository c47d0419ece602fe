//! A `SharedPool` is small, and passes its memory on to the next.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::Duration;

use ebbpool::{PoolManager, Ref, SharedPool};

use crate::{KIB, MIB, bytes, calls_of, on_new_thread, peak_of, turn};

fn filled(values: usize) -> SharedPool {
    let pool = SharedPool::new();
    for n in 0..values {
        pool.alloc((pool.create([n; 4]), n));
    }
    pool
}

#[test]
fn ten_thousand_pools_of_three_objects_take_under_8_kib_each_though_large_pages_are_spare() {
    let _turn = turn();
    on_new_thread(|| {
        let before = bytes();
        let waiting = Vec::from_iter((0..10_000).map(|n| {
            // A large request now and then leaves pages of the full size in the heap.
            if n % 50 == 0 {
                drop(filled(10_000));
            }
            filled(3)
        }));

        assert!(bytes() - before < 10_000 * 7 * KIB, "{} each", (bytes() - before) / 10_000);

        drop(waiting);
    });
}

#[test]
fn a_steady_stream_of_pools_makes_no_allocator_call() {
    let _turn = turn();
    for (values, in_flight) in [(200, 1), (200, 50), (20_000, 2)] {
        on_new_thread(|| {
            let mut pools = VecDeque::with_capacity(in_flight + 1);
            let mut stream = |count| {
                for _ in 0..count {
                    pools.push_front(filled(values));
                    pools.truncate(in_flight);
                }
            };

            stream(8 * in_flight + 20);
            let calls = calls_of(|| stream(2 * in_flight + 30));

            assert_eq!(calls, 0, "{in_flight} of {values} values");
        });
    }
}

#[test]
fn pools_that_another_thread_drops_are_reused_too() {
    let _turn = turn();
    let (to_dropper, pools) = mpsc::sync_channel::<SharedPool>(0);
    let (to_maker, dropped) = mpsc::sync_channel(0);
    let dropper = std::thread::spawn(move || {
        for pool in pools {
            drop(pool);
            to_maker.send(()).unwrap();
        }
    });

    for round in 0..60 {
        let mut pool = None;
        let calls = calls_of(|| pool = Some(filled(5000)));
        assert!(round < 30 || calls == 0, "{calls} calls in round {round}");
        to_dropper.send(pool.unwrap()).unwrap();
        dropped.recv().unwrap();
    }
    drop(to_dropper);
    dropper.join().unwrap();
}

#[test]
fn a_huge_pool_gives_its_memory_back_step_by_step_under_a_budget() {
    let _turn = turn();
    let manager = PoolManager::builder().drain_budget(Duration::ZERO).build();
    let before = bytes();
    let pool = SharedPool::new();

    for _ in 0..100_000 {
        pool.alloc([0_u8; 1000]);
    }
    manager.retire(Ref::new(pool));
    manager.end_frame();
    assert!(bytes() - before > 80 * MIB);

    for _ in 0..3000 {
        manager.end_frame();
    }
    assert!(bytes() - before < MIB, "{} KiB", (bytes() - before) / KIB);
}

#[test]
fn small_pools_that_a_destructor_makes_under_a_budget_do_not_pile_up() {
    let _turn = turn();
    let manager = PoolManager::builder().drain_budget(Duration::from_secs(60)).build();

    manager.defer(|| {
        for _ in 0..10_000 {
            SharedPool::new().alloc([1_u8; 12_000]);
        }
    });
    let peak = peak_of(|| _ = manager.end_frame());

    assert!(peak < MIB, "{} KiB", peak / KIB);
}
