//! The drain budget. Destructors here take at least a set time, so a slow machine can only make a
//! barrier destroy fewer of them.

use std::time::Duration;

use ebbpool::{AutoreleasePool, Frame, FrameReport, OptionSlot, Piecemeal, PoolManager, Ref};

use crate::support::{Graveyard, OnDrop, Probe, budgeted, on_drop, size, spin};

const COST: Duration = Duration::from_micros(100);
/// Ten destructors fit.
const BUDGET: Duration = Duration::from_millis(1);

struct Slow(#[expect(dead_code)] Probe, #[expect(dead_code)] Vec<Ref<Slow>>);

impl Drop for Slow {
    fn drop(&mut self) {
        spin(COST);
    }
}

fn tree(graveyard: &Graveyard, depth: u32) -> Slow {
    let children = (0..if depth > 0 { 4 } else { 0 }).map(|_| Ref::new(tree(graveyard, depth - 1)));
    Slow(graveyard.probe(depth), children.collect())
}

/// Runs barriers until nothing is left, and returns the most that died in one.
fn most_per_barrier(manager: &PoolManager, graveyard: &Graveyard) -> usize {
    let mut most: usize = 0;
    loop {
        let before: usize = graveyard.count();
        let report: FrameReport = manager.end_frame();
        most = most.max(graveyard.count() - before);
        assert!(!report.stretched);
        if report.backlog == 0 {
            return most;
        }
    }
}

#[test]
fn a_pool_is_carried_over_in_order() {
    let (manager, graveyard): (PoolManager, Graveyard) = (budgeted(BUDGET), Graveyard::default());
    let frame: Frame = manager.enter();
    (0..100).for_each(|id| _ = frame.create(Slow(graveyard.probe(id), Vec::new())));
    let first: FrameReport = frame.end();
    assert_eq!((first.released, first.backlog), (graveyard.count(), 100 - graveyard.count()));
    assert!(first.released <= 10 && most_per_barrier(&manager, &graveyard) <= 10);
    assert_eq!(graveyard.ids(), Vec::from_iter(0..100));
}

#[test]
fn the_budget_holds_when_one_root_owns_everything() {
    let (manager, graveyard): (PoolManager, Graveyard) = (budgeted(BUDGET), Graveyard::default());
    manager.retire(Ref::new(tree(&graveyard, 4)));
    assert!(most_per_barrier(&manager, &graveyard) <= 10);
    assert_eq!(graveyard.count(), 341);
}

#[test]
fn a_wide_collection_dies_piece_by_piece_loose_or_as_a_field() {
    let (manager, graveyard): (PoolManager, Graveyard) = (budgeted(BUDGET), Graveyard::default());
    let items =
        || -> Vec<Slow> { (0..100).map(|id| Slow(graveyard.probe(id), Vec::new())).collect() };
    manager.retire_each(items());
    assert!(most_per_barrier(&manager, &graveyard) <= 10);
    assert_eq!(graveyard.ids(), Vec::from_iter(0..100));
    manager.retire(Ref::new(("level", Piecemeal::new(items()))));
    assert!(most_per_barrier(&manager, &graveyard) <= 10);
    assert_eq!(graveyard.count(), 200);
}

#[test]
fn flush_and_the_managers_end_ignore_the_budget() {
    let (manager, graveyard): (PoolManager, Graveyard) =
        (budgeted(Duration::ZERO), Graveyard::default());
    for finish in [|manager: PoolManager| assert_eq!(manager.flush().backlog, 0), drop] {
        manager.retire(Ref::new(tree(&graveyard, 2)));
        assert!(manager.end_frame().backlog > 0);
        finish(manager.clone());
    }
    assert!((21..42).contains(&graveyard.count()));
    drop(manager);
    assert_eq!(graveyard.count(), 42);
}

#[test]
#[cfg_attr(miri, ignore = "it needs destructors of a known duration")]
fn memory_levels_off_when_garbage_comes_at_five_times_the_budget() {
    let feeds: [fn(&PoolManager, &Graveyard); 2] = [
        |manager, graveyard| (0..51).for_each(|_| manager.retire(Ref::new(tree(graveyard, 0)))),
        |manager, graveyard| {
            let children: Vec<Ref<Slow>> = (0..10).map(|_| Ref::new(tree(graveyard, 1))).collect();
            manager.retire(Ref::new(Slow(graveyard.probe(2), children)));
        },
    ];
    for feed in feeds {
        for budget in [BUDGET, Duration::ZERO] {
            let (manager, graveyard): (PoolManager, Graveyard) =
                (budgeted(budget), Graveyard::default());
            // It has levelled off once the garbage is no more than it was 20 frames before.
            let mut alive: Vec<usize> = Vec::new();
            while alive.len() < 21 || alive[alive.len() - 1] > alive[alive.len() - 21] {
                assert!(alive.len() < 150, "it keeps growing: {alive:?}");
                feed(&manager, &graveyard);
                assert!(!manager.end_frame().stretched || alive.len() >= 2);
                alive.push(51 * (alive.len() + 1) - graveyard.count());
            }
            assert!(alive[4] > 3 * 51, "the budget must stretch gradually: {alive:?}");
        }
    }
}

#[test]
fn a_budget_of_zero_still_clears_a_backlog() {
    let manager: PoolManager = budgeted(Duration::ZERO);
    manager.retire_each(vec![String::from("tile"); size(20_000, 200)]);
    assert!((0..200).any(|_| manager.end_frame().backlog == 0));
}

#[test]
fn one_teardown_of_many_roots_beside_cheap_garbage_does_not_stretch_the_budget() {
    let (manager, graveyard): (PoolManager, Graveyard) =
        (budgeted(BUDGET * 10), Graveyard::default());
    let roots = size(60, 3);
    (0..roots).for_each(|_| manager.retire(Ref::new(tree(&graveyard, 3))));
    let mut stretched: usize = 0;
    let mut frames: usize = 0;
    while graveyard.count() < roots * 85 {
        let frame: Frame = manager.enter();
        (0..50).for_each(|n| _ = frame.create(n));
        let before: usize = graveyard.count();
        frame.end();
        stretched += usize::from(graveyard.count() - before > 250);
        frames += 1;
    }
    assert_eq!(stretched, 0, "of {frames} frames");
}

#[test]
fn a_budget_does_not_change_the_order_in_which_an_objects_parts_die() {
    for manager in [PoolManager::new(), budgeted(Duration::MAX)] {
        let graveyard = Graveyard::default();
        let part = |id: u32| -> Ref<Probe> { Ref::new(graveyard.probe(id)) };
        let (scratch, last): ([Ref<Probe>; 2], Probe) = ([part(4), part(5)], graveyard.probe(6));
        let with_guard: OnDrop = on_drop(move || {
            AutoreleasePool::scope(|_| scratch.into_iter().for_each(Ref::autorelease));
            drop(last);
        });
        manager.retire(Ref::new((Ref::new((part(1), part(2))), part(3), Ref::new(with_guard))));
        manager.end_frame();
        assert_eq!(graveyard.ids(), [1, 2, 3, 4, 5, 6]);
    }
}

#[test]
fn a_slots_records_are_freed_under_the_budget_too() {
    let manager: PoolManager = budgeted(Duration::ZERO);
    let slot: OptionSlot<u8> = OptionSlot::new(&manager, None);
    (0..size(10_000, 100)).for_each(|_| slot.store(None));
    assert_eq!((manager.end_frame().backlog, manager.flush().backlog), (1, 0));
}
