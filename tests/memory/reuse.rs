//! Memory is reused in a steady state, and comes back after a spike.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ebbpool::{AutoreleasePool, Pool, PoolManager, Ref};
use rayon::prelude::*;

use crate::counting::{BYTES, CALLS};
use crate::{bytes, calls_of, turn};

const OBJECTS: usize = 4000;

/// After a warm-up, a round of thousands of objects must make only a handful of allocator calls.
#[track_caller]
fn assert_steady(mut round: impl FnMut(usize)) {
    let _turn = turn();
    for number in 0..30 {
        round(number);
    }

    let before = CALLS.load(Relaxed);
    for number in 30..80 {
        round(number);
    }
    let per_round = (CALLS.load(Relaxed) - before) / 50;
    assert!(per_round < OBJECTS / 50, "{per_round} allocator calls a round");
}

fn make_every_kind(pool: &Pool) {
    for n in 0..OBJECTS {
        pool.create([n as u128; 18]);
        pool.create(Ref::new_in([n; 5], pool));
        pool.create((pool.create(n).retain(), pool.create_slice(0..n % 9).retain()));
        pool.create_fmt(format_args!("unit {n}"));
    }
}

#[test]
fn a_steady_frame_makes_no_allocator_call_per_object() {
    for manager in [PoolManager::new(), PoolManager::builder().drain_budget(Duration::MAX).build()]
    {
        assert_steady(|_| {
            let frame = manager.enter();
            make_every_kind(frame.pool());
            frame.end();
        });
    }
}

#[test]
fn a_steady_guard_makes_no_allocator_call_per_object_though_smaller_ones_come_and_go_inside_it() {
    assert_steady(|_| {
        let outer = AutoreleasePool::new();
        make_every_kind(&outer);
        for n in 0..OBJECTS {
            AutoreleasePool::new().create(n);
        }
    });
}

#[test]
fn children_made_on_other_threads_are_reused_when_they_die_with_their_parent() {
    let manager = PoolManager::new();
    assert_steady(|_| {
        let frame = manager.enter();
        let children: Vec<Ref<usize>> =
            (0..OBJECTS).into_par_iter().map(|n| frame.create(n).retain()).collect();
        manager.retire(Ref::new(children));
        frame.end();
    });
}

#[test]
fn frames_in_flight_and_a_load_that_varies_are_steady_too() {
    let manager = PoolManager::builder().max_held_frames(2).build();
    let mut in_flight = [None, None];
    assert_steady(|round| {
        let frame = manager.enter();
        for n in 0..OBJECTS * (1 + round % 3) {
            frame.create(n);
        }
        in_flight[round % 2] = Some(frame.clone());
        frame.end();
    });
}

/// `round` makes and drains the number of objects that it is given. `later` is the usual load after the spike.
#[track_caller]
fn assert_spike_decays(later: usize, mut round: impl FnMut(usize)) {
    let _turn = turn();
    for _ in 0..20 {
        round(1000);
    }
    let usual = BYTES.load(Relaxed);

    // Guards keep nothing of a spike that comes only once.
    for _ in 0..2 {
        round(100_000);
    }
    let spike = BYTES.load(Relaxed) - usual;

    round(later);
    assert!(BYTES.load(Relaxed) - usual > spike / 2, "it must not all go at once");

    for _ in 0..80 {
        round(later);
    }
    let kept = BYTES.load(Relaxed) - usual;
    assert!(kept < spike / 50, "{kept} of the spike's {spike} bytes are still kept");
}

#[test]
fn a_spike_decays_in_frames_and_guards_whether_or_not_work_goes_on() {
    let fill = |pool: &Pool, count: usize| {
        for n in 0..count {
            pool.create([n; 6]);
        }
    };
    for later in [1000, 1, 0] {
        let manager = PoolManager::new();
        assert_spike_decays(later, |count| {
            let frame = manager.enter();
            if count > 0 {
                fill(frame.pool(), count);
            }
            frame.end();
        });
        assert_spike_decays(later, |count| fill(&AutoreleasePool::new(), count));
    }
}

#[test]
fn a_spike_in_a_nested_guard_decays_though_no_guard_nests_again() {
    assert_spike_decays(0, |count| {
        let _outer = AutoreleasePool::new();
        if count > 0 {
            AutoreleasePool::scope(|inner| {
                for n in 0..count {
                    inner.create([n; 6]);
                }
            });
        }
    });
}

#[test]
fn blocks_that_create_never_asked_for_are_not_kept() {
    let _turn = turn();
    let manager = PoolManager::new();

    manager.retire(Ref::new(Vec::from_iter((0..10_000).map(Ref::new))));
    assert_eq!(manager.end_frame().spare_bytes, 0);
}

#[test]
fn one_large_guard_among_many_small_ones_is_steady() {
    assert_steady(|_| {
        AutoreleasePool::scope(|pool| {
            for n in 0..OBJECTS {
                pool.create(n);
            }
        });
        for n in 0..100_usize {
            AutoreleasePool::new().create(n);
        }
    });
}

#[test]
fn helpers_that_never_start_do_not_pile_up() {
    let _turn = turn();
    let manager = PoolManager::builder().parallel_drain(true).build();
    let object: Ref<u8> = Ref::new(0);
    let frames = |count: usize| -> isize {
        for _ in 0..count {
            let frame = manager.enter();
            for _ in 0..4096 {
                manager.retire(frame.autorelease(object.clone()).retain());
            }
            frame.end();
        }
        BYTES.load(Relaxed)
    };
    let only_worker = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let (before, after) = only_worker.install(|| (frames(10), frames(200)));

    assert!(after - before < 10_000, "{} more bytes", after - before);
}

#[test]
fn the_list_of_retired_counts_is_reused() {
    let _turn = turn();
    let manager = PoolManager::new();
    let object: Ref<u8> = Ref::new(0);
    let calls_to_retire = || -> usize {
        let before = CALLS.load(Relaxed);
        for _ in 0..500 {
            manager.retire(object.clone());
        }
        let calls = CALLS.load(Relaxed) - before;
        manager.end_frame();
        calls
    };

    // The least of many rounds, since the test harness allocates on other threads.
    assert_eq!((0..50).map(|_| calls_to_retire()).min(), Some(0));
}

#[test]
fn the_pools_of_frames_that_piled_up_behind_a_hold_decay() {
    let _turn = turn();
    let manager = PoolManager::builder().max_held_frames(usize::MAX).build();
    let frames = |count: usize| -> isize {
        for n in 0..count {
            let frame = manager.enter();
            manager.retire(frame.create(n).retain());
            frame.end();
        }
        BYTES.load(Relaxed)
    };
    let usual = frames(10);
    let hold = manager.enter();
    let pile = frames(3000) - usual;

    drop(hold);
    let kept = frames(150) - usual;

    assert!(kept < pile / 100, "{kept} of the pile's {pile} bytes are still kept");
}

#[derive(Clone, Copy)]
#[repr(align(256))]
struct Aligned(#[expect(dead_code)] [u8; 4096]);

/// Makes values of up to 4 KiB by every route, and returns the number of allocator calls that they took.
fn make_the_largest(pool: &Pool) -> usize {
    let text = "x".repeat(4096);
    calls_of(|| {
        for n in 0..50 {
            pool.create(Aligned([n; 4096]));
            pool.create(([n; 4000], Ref::new_in([n; 4096], pool)));
            pool.create_slice(0..1024_u32);
            pool.create_str(&text);
            pool.create_fmt(format_args!("{text}"));
            pool.autorelease(pool.create(n).retain());
        }
    })
}

#[test]
fn values_of_4_kib_aligned_to_256_make_no_allocator_call_at_all() {
    let _turn = turn();
    let manager = PoolManager::new();
    for round in 0..60 {
        let frame = manager.enter();
        let in_frame = make_the_largest(frame.pool());
        // The report's list of pools is made and freed.
        let in_barrier = calls_of(|| drop(frame.end()));
        let in_guard = AutoreleasePool::scope(make_the_largest);

        if round >= 20 {
            assert_eq!(in_frame, 0, "round {round}");
            assert_eq!(in_barrier, 2, "round {round}");
            assert_eq!(in_guard, 0, "round {round}");
        }
    }
}

#[test]
fn thousands_of_retirements_and_autoreleases_a_frame_make_no_allocator_call() {
    let _turn = turn();
    let manager = PoolManager::new();
    let object = Ref::new(0);
    let _attached = manager.attach();

    for round in 0..60 {
        let calls = calls_of(|| {
            for _ in 0..5000 {
                manager.retire(object.clone());
                Ref::autorelease(object.clone());
            }
            drop(manager.enter().end());
        });
        // The two calls make and free the report's list of pools.
        assert!(round < 5 || calls == 2, "{calls} calls in round {round}");
    }
}

#[test]
fn one_large_guard_among_hundreds_of_small_ones_comes_to_make_no_allocator_call() {
    let _turn = turn();
    let round = || {
        AutoreleasePool::scope(|pool| {
            for n in 0..20_000 {
                pool.create([n; 6]);
            }
        });
        for n in 0..300_usize {
            AutoreleasePool::new().create(n);
        }
    };

    for _ in 0..12 {
        round();
    }
    assert_eq!(calls_of(round), 0);
}

#[test]
fn an_empty_guard_takes_under_640_bytes_and_one_with_three_objects_under_5000() {
    let _turn = turn();
    let before = bytes();
    let empty = Vec::from_iter((0..1000).map(|_| AutoreleasePool::new()));

    assert!(bytes() - before < 1000 * 640);

    for pool in &empty {
        for n in 0..3 {
            pool.create([n; 6]);
        }
    }
    assert!(bytes() - before < 1000 * 5000);
}

#[test]
fn a_thread_that_exits_leaves_nothing_behind() {
    let _turn = turn();
    let manager = PoolManager::new();
    let visit = || {
        let work = || {
            AutoreleasePool::scope(|pool| {
                for n in 0..10_000 {
                    pool.create([n; 8]);
                }
            });
            let frame = manager.enter();
            let bound = ebbpool::ThreadBound::new(0);
            drop(frame);
            drop(bound);
        };
        std::thread::scope(|scope| scope.spawn(work).join().unwrap());
        manager.end_frame();
    };

    visit();
    let before = bytes();
    for _ in 0..200 {
        visit();
    }

    assert!(bytes() - before < 10_000, "{} more bytes", bytes() - before);
}
