//! What objects cost once they have outlived their pools.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use ebbpool::{AutoreleasePool, Borrowed, Pool, PoolManager, Ref};

use crate::counting::LARGEST_ALIGN;
use crate::workloads::{Place, WORKLOADS, Workload};
use crate::{KIB, MIB, bytes, turn};

type Value = [u64; 6];

/// Makes so many values, and keeps one in `period`, at a place that moves with `seed`.
fn fill(pool: &Pool, count: usize, period: usize, seed: usize, kept: &mut Vec<Ref<Value>>) {
    for n in 0..count {
        let object = pool.create([n as u64; 6]);
        if n % period == seed * 137 % period {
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
        (0..1000).for_each(|n| _ = frame.create([n; 6]));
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
    let (manager, mut kept) = (PoolManager::new(), Vec::with_capacity(5000));
    let before = bytes();
    (0..5000).for_each(|_| frame(&manager, 1000, 1000, &mut kept));
    assert!(bytes() - before < 5000 * KIB, "{} each", (bytes() - before) / 5000);
    assert!(kept.iter().zip(0..).all(|(value, seed)| **value == [seed * 137 % 1000; 6]));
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
        (0..2000).for_each(|seed| make(count, seed, &mut kept));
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
    let (manager, mut kept) = (PoolManager::new(), Vec::with_capacity(20_000));
    let before = bytes();
    for _ in 0..10 {
        frame(&manager, 1_000_000, 500, &mut kept);
        assert!(bytes() - before < 2 * 64_000_000, "{} MiB", (bytes() - before) / MIB);
    }
    drop_elsewhere(&mut kept);
    calm(&manager, 300);
    assert!(bytes() - before < 4 * MIB, "{} are left", bytes() - before);
}

#[test]
fn spikes_with_many_survivors_rest_no_more_than_16_mib() {
    let _turn = turn();
    let (manager, mut kept) = (PoolManager::new(), Vec::with_capacity(300_000));
    let before = bytes();
    (0..6).for_each(|_| frame(&manager, 300_000, 8, &mut kept));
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
    (0..1_000_000_u64).for_each(|n| _ = frame.create([n; 6]));
    assert!(bytes() - before <= theirs, "{} against {theirs}", bytes() - before);
}

#[test]
fn survivors_of_eight_frames_come_to_a_steady_state() {
    let _turn = turn();
    let (manager, mut kept): (_, [Vec<_>; 8]) = (PoolManager::new(), Default::default());
    for round in 0..100 {
        let calls = crate::calls_of(|| {
            kept[round % 8].clear();
            frame(&manager, 10_000, 16, &mut kept[round % 8]);
        });
        assert!(round < 50 || calls == 2, "{calls} calls in round {round}");
    }
}

#[test]
fn totals_count_the_pages_in_use_pinned_and_spare() {
    let _turn = turn();
    let (manager, mut kept) = (PoolManager::new(), Vec::new());
    let pages = || {
        let totals = manager.totals();
        (totals.pages_in_use, totals.pages_pinned, totals.pages_spare)
    };
    let frame = manager.enter();
    // Seven fill a page. The first page's all survive, and one of the second's.
    for n in 0..28 {
        let object = frame.create([0_u8; 4096]);
        kept.extend((n < 8).then(|| object.retain()));
    }
    assert_eq!(pages(), (4, 0, 0));
    frame.end();
    assert_eq!(pages(), (0, 2, 2));
    let frame = manager.enter();
    frame.create(0);
    assert_eq!(pages(), (3, 1, 0), "the page with one survivor is filled again");
    frame.end();
    (0..100).for_each(|_| _ = manager.end_frame());
    assert_eq!(pages(), (0, 2, 0));
    kept.clear();
    assert_eq!(pages(), (0, 0, 0));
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
