//! What objects cost once they have outlived their pools.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use ebbpool::{AutoreleasePool, Borrowed, Pool, PoolManager, Ref};

use crate::counting::LARGEST_ALIGN;
use crate::workloads::{Place, WORKLOADS, Workload};
use crate::{KIB, MIB, bytes, turn};

type Value = [u64; 6];

/// How far the kept value's place moves from one seed to the next.
const STRIDE: usize = 137;

/// Makes `count` values, and keeps one in `period`, at a place that moves with `seed`.
fn fill(pool: &Pool, count: usize, period: usize, seed: usize, kept: &mut Vec<Ref<Value>>) {
    for n in 0..count {
        let object = pool.create([n as u64; 6]);
        if n % period == seed * STRIDE % period {
            kept.push(object.retain());
        }
    }
}

fn frame(manager: &PoolManager, count: usize, period: usize, kept: &mut Vec<Ref<Value>>) {
    let frame = manager.enter();
    fill(frame.pool(), count, period, frame.number() as usize, kept);
    frame.end();
}

fn calm(manager: &PoolManager, frames: usize) {
    for _ in 0..frames {
        let frame = manager.enter();
        for n in 0..1000 {
            frame.create([n; 6]);
        }
        frame.end();
    }
}

fn drop_elsewhere<T: Send>(kept: &mut Vec<T>) {
    thread::scope(|scope| scope.spawn(|| kept.clear()).join().unwrap());
}

#[test]
fn a_small_survivor_costs_under_1_kib_for_any_mix_of_sizes_and_lifetimes() {
    let _turn = turn();
    // `.ci/deep survivors` runs an optimised build, with all of the frames.
    let most_frames = if cfg!(debug_assertions) { 3000 } else { usize::MAX };
    for workload in WORKLOADS {
        let workload = Workload { frames: workload.frames.min(most_frames), ..workload };
        for place in [Place::Frames, Place::Guards] {
            let cost = workload.bytes_per_survivor(place, bytes);
            assert!(cost < KIB, "{}, in {place:?}: {cost} bytes", workload.name);
        }
    }
}

/// Allocators pad an aligned block, and may then round it up to a much larger size.
#[test]
fn pages_ask_for_no_alignment() {
    let _turn = turn();
    let frame = PoolManager::new().enter();

    LARGEST_ALIGN.store(0, Relaxed);
    fill(frame.pool(), 100_000, usize::MAX, 1, &mut Vec::new());

    assert_eq!(LARGEST_ALIGN.load(Relaxed), 1);
}

#[test]
fn one_survivor_from_each_of_5000_frames_costs_under_1_kib() {
    let _turn = turn();
    let manager = PoolManager::new();
    let mut kept = Vec::with_capacity(5000);
    let before = bytes();

    for _ in 0..5000 {
        frame(&manager, 1000, 1000, &mut kept);
    }
    assert!(bytes() - before < 5000 * KIB, "{} each", (bytes() - before) / 5000);

    for (seed, value) in kept.iter().enumerate() {
        assert_eq!(**value, [(seed * STRIDE % 1000) as u64; 6]);
    }
    drop_elsewhere(&mut kept);
    calm(&manager, 60);
    assert!(bytes() - before < 256 * KIB, "{} are left", bytes() - before);
}

#[test]
fn the_one_survivor_of_each_of_2000_threads_or_managers_costs_under_1_kib() {
    type Maker = fn(usize, usize, &mut Vec<Ref<Value>>);

    let in_thread: Maker = |count, seed, kept| {
        let work = || fill(&AutoreleasePool::new(), count, count, seed, kept);
        thread::scope(|scope| scope.spawn(work).join().unwrap());
    };
    let in_manager: Maker =
        |count, seed, kept| fill(PoolManager::new().enter().pool(), count, count, seed, kept);
    let _turn = turn();

    for (make, count) in [(in_thread, 1), (in_thread, 1000), (in_manager, 1), (in_manager, 1000)] {
        let mut kept = Vec::with_capacity(2000);
        let before = bytes();

        for seed in 0..2000 {
            make(count, seed, &mut kept);
        }
        assert!(bytes() - before < 2000 * KIB, "{} each", (bytes() - before) / 2000);

        drop_elsewhere(&mut kept);
        assert!(bytes() - before < 32 * KIB, "{} are left", bytes() - before);
    }
}

#[test]
fn a_weak_pointer_keeps_its_line_and_then_frees_the_page() {
    let _turn = turn();
    let make = || Borrowed::downgrade(PoolManager::new().enter().create([0_u8; 3000]));
    let weak = thread::spawn(make).join().unwrap();
    let with_page = bytes();

    assert!(weak.upgrade().is_none());

    drop(weak);
    assert!(with_page - bytes() > 16 * KIB);
}

#[test]
fn ten_spikes_with_survivors_hold_less_than_two_and_then_decay() {
    let _turn = turn();
    let manager = PoolManager::new();
    let mut kept = Vec::with_capacity(20_000);
    let before = bytes();

    for _ in 0..10 {
        frame(&manager, 1_000_000, 500, &mut kept);
        // A spike is a million objects of 64 bytes.
        assert!(bytes() - before < 2 * 64_000_000, "{} MiB", (bytes() - before) / MIB);
    }
    drop_elsewhere(&mut kept);
    calm(&manager, 300);

    assert!(bytes() - before < 4 * MIB, "{} are left", bytes() - before);
}

#[test]
fn spikes_with_many_survivors_rest_no_more_than_16_mib() {
    let _turn = turn();
    let manager = PoolManager::new();
    let mut kept = Vec::with_capacity(300_000);
    let before = bytes();

    for _ in 0..6 {
        frame(&manager, 300_000, 8, &mut kept);
    }
    // The survivors' lines, one spike, and what rests.
    assert!(bytes() - before < 42 * MIB + 20 * MIB + 16 * MIB, "{} MiB", (bytes() - before) / MIB);
}

#[test]
fn a_spikes_peak_is_no_higher_than_arcs() {
    let _turn = turn();
    let before = bytes();
    let arcs = Vec::from_iter((0..1_000_000).map(|n| Arc::<Value>::new([n; 6])));
    let theirs = bytes() - before;

    drop(arcs);
    let frame = PoolManager::new().enter();
    for n in 0..1_000_000_u64 {
        frame.create([n; 6]);
    }

    assert!(bytes() - before <= theirs, "{} against {theirs}", bytes() - before);
}

#[test]
fn survivors_of_eight_frames_come_to_a_steady_state() {
    let _turn = turn();
    let manager = PoolManager::new();
    let mut kept: [Vec<_>; 8] = Default::default();

    for round in 0..100 {
        let calls = crate::calls_of(|| {
            kept[round % 8].clear();
            frame(&manager, 10_000, 16, &mut kept[round % 8]);
        });
        // The two calls make and free the report's list of pools.
        assert!(round < 50 || calls == 2, "{calls} calls in round {round}");
    }
}

#[test]
fn totals_count_the_pages_in_use_pinned_and_spare() {
    #[derive(Debug, PartialEq)]
    struct Pages {
        in_use: usize,
        pinned: usize,
        spare: usize,
    }

    let _turn = turn();
    let manager = PoolManager::new();
    let mut kept = Vec::new();
    let pages = || {
        let totals = manager.totals();
        Pages {
            in_use: totals.pages_in_use,
            pinned: totals.pages_pinned,
            spare: totals.pages_spare,
        }
    };

    // Seven objects fill a page. All of the first page's objects survive, and one of the second page's.
    let frame = manager.enter();
    for n in 0..28 {
        let object = frame.create([0_u8; 4096]);
        if n < 8 {
            kept.push(object.retain());
        }
    }
    assert_eq!(pages(), Pages { in_use: 4, pinned: 0, spare: 0 });

    frame.end();
    assert_eq!(pages(), Pages { in_use: 0, pinned: 2, spare: 2 });

    // The page with one survivor is filled again.
    let frame = manager.enter();
    frame.create(0);
    assert_eq!(pages(), Pages { in_use: 3, pinned: 1, spare: 0 });

    frame.end();
    for _ in 0..100 {
        manager.end_frame();
    }
    assert_eq!(pages(), Pages { in_use: 0, pinned: 2, spare: 0 });

    kept.clear();
    assert_eq!(pages(), Pages { in_use: 0, pinned: 0, spare: 0 });
}

#[test]
fn children_that_die_with_their_parent_pin_nothing() {
    let _turn = turn();
    let manager = PoolManager::new();
    let frame = manager.enter();
    let children = Vec::from_iter((0..5000).map(|n| frame.create([n; 6]).retain()));
    let parts = Vec::from_iter((0..5000).map(|n| Ref::new_in([n; 6], frame.pool())));

    manager.retire(Ref::new(children));
    frame.create(parts);
    frame.end();

    assert_eq!(manager.totals().pages_pinned, 0);
}
