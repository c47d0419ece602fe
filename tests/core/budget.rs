//! The drain budget. Destructors here take at least a set time, so a slow machine can only make a
//! barrier destroy fewer of them.

use std::time::Duration;

use ebbpool::{AutoreleasePool, OptionSlot, Piecemeal, PoolManager, Ref};

use crate::support::{Graveyard, Probe, budgeted, on_drop, size, spin};

const COST: Duration = Duration::from_micros(100);
const BUDGET: Duration = Duration::from_millis(1);
/// How many destructors of `COST` fit in `BUDGET`.
const MOST_IN_BUDGET: usize = 10;

struct Slow(#[expect(dead_code)] Probe, #[expect(dead_code)] Vec<Ref<Slow>>);

impl Drop for Slow {
    fn drop(&mut self) {
        spin(COST);
    }
}

/// The number of objects in a [`tree`] of this depth.
fn tree_size(depth: u32) -> usize {
    (0..=depth).map(|level| 4_usize.pow(level)).sum()
}

/// A root with `depth` levels beneath it, in which each parent has four children.
fn tree(graveyard: &Graveyard, depth: u32) -> Slow {
    let children = (0..if depth > 0 { 4 } else { 0 }).map(|_| Ref::new(tree(graveyard, depth - 1)));
    Slow(graveyard.probe(depth), children.collect())
}

/// Runs barriers until nothing is left, and returns the most that died in one.
fn most_per_barrier(manager: &PoolManager, graveyard: &Graveyard) -> usize {
    let mut most = 0;
    loop {
        let before = graveyard.count();
        let report = manager.end_frame();
        most = most.max(graveyard.count() - before);
        assert!(!report.stretched);
        if report.backlog == 0 {
            return most;
        }
    }
}

#[test]
fn a_pool_is_carried_over_in_order() {
    let manager = budgeted(BUDGET);
    let graveyard = Graveyard::default();
    let frame = manager.enter();

    for id in 0..100 {
        frame.create(Slow(graveyard.probe(id), Vec::new()));
    }
    let first = frame.end();

    assert_eq!(first.released, graveyard.count());
    assert_eq!(first.backlog, 100 - graveyard.count());
    assert!(first.released <= MOST_IN_BUDGET);
    assert!(most_per_barrier(&manager, &graveyard) <= MOST_IN_BUDGET);
    assert_eq!(graveyard.ids(), Vec::from_iter(0..100));
}

#[test]
fn the_budget_holds_when_one_root_owns_everything() {
    let manager = budgeted(BUDGET);
    let graveyard = Graveyard::default();

    manager.retire(Ref::new(tree(&graveyard, 4)));
    assert!(most_per_barrier(&manager, &graveyard) <= MOST_IN_BUDGET);
    assert_eq!(graveyard.count(), tree_size(4));
}

#[test]
fn a_wide_collection_dies_piece_by_piece_loose_or_as_a_field() {
    let manager = budgeted(BUDGET);
    let graveyard = Graveyard::default();
    let items =
        || -> Vec<Slow> { (0..100).map(|id| Slow(graveyard.probe(id), Vec::new())).collect() };

    manager.retire_each(items());
    assert!(most_per_barrier(&manager, &graveyard) <= MOST_IN_BUDGET);
    assert_eq!(graveyard.ids(), Vec::from_iter(0..100));

    manager.retire(Ref::new(("level", Piecemeal::new(items()))));
    assert!(most_per_barrier(&manager, &graveyard) <= MOST_IN_BUDGET);
    assert_eq!(graveyard.count(), 200);
}

#[test]
fn flush_and_the_managers_end_ignore_the_budget() {
    let manager = budgeted(Duration::ZERO);
    let graveyard = Graveyard::default();
    let one_tree = tree_size(2);

    manager.retire(Ref::new(tree(&graveyard, 2)));
    assert!(manager.end_frame().backlog > 0);
    assert_eq!(manager.clone().flush().backlog, 0);

    manager.retire(Ref::new(tree(&graveyard, 2)));
    assert!(manager.end_frame().backlog > 0);
    // Dropping a handle that is not the last leaves the backlog.
    drop(manager.clone());
    assert!((one_tree..2 * one_tree).contains(&graveyard.count()));

    drop(manager);
    assert_eq!(graveyard.count(), 2 * one_tree);
}

#[test]
#[cfg_attr(miri, ignore = "it needs destructors of a known duration")]
fn memory_levels_off_when_garbage_comes_at_five_times_the_budget() {
    const PER_FRAME: usize = 51;

    // Each feed retires `PER_FRAME` objects: one by one, or as a root with ten trees of five.
    let feeds: [fn(&PoolManager, &Graveyard); 2] = [
        |manager, graveyard| {
            for _ in 0..PER_FRAME {
                manager.retire(Ref::new(tree(graveyard, 0)));
            }
        },
        |manager, graveyard| {
            let children: Vec<Ref<Slow>> = (0..10).map(|_| Ref::new(tree(graveyard, 1))).collect();
            manager.retire(Ref::new(Slow(graveyard.probe(2), children)));
        },
    ];
    for feed in feeds {
        for budget in [BUDGET, Duration::ZERO] {
            let manager = budgeted(budget);
            let graveyard = Graveyard::default();
            // It has levelled off once the garbage is no more than it was 20 frames before.
            let mut alive = Vec::new();

            while alive.len() < 21 || alive[alive.len() - 1] > alive[alive.len() - 21] {
                assert!(alive.len() < 150, "it keeps growing: {alive:?}");
                feed(&manager, &graveyard);
                assert!(!manager.end_frame().stretched || alive.len() >= 2);
                alive.push(PER_FRAME * (alive.len() + 1) - graveyard.count());
            }
            assert!(alive[4] > 3 * PER_FRAME, "the budget must stretch gradually: {alive:?}");
        }
    }
}

#[test]
fn a_budget_of_zero_still_clears_a_backlog() {
    let manager = budgeted(Duration::ZERO);
    manager.retire_each(vec![String::from("tile"); size(20_000, 200)]);
    assert!((0..200).any(|_| manager.end_frame().backlog == 0));
}

#[test]
fn one_teardown_of_many_roots_beside_cheap_garbage_does_not_stretch_the_budget() {
    let manager = budgeted(BUDGET * 10);
    let graveyard = Graveyard::default();
    let roots = size(60, 3);

    for _ in 0..roots {
        manager.retire(Ref::new(tree(&graveyard, 3)));
    }
    let mut stretched = 0;
    let mut frames = 0;
    while graveyard.count() < roots * tree_size(3) {
        let frame = manager.enter();
        for n in 0..50 {
            frame.create(n);
        }
        let before = graveyard.count();
        frame.end();
        // About 100 destructors fit in this budget.
        if graveyard.count() - before > 250 {
            stretched += 1;
        }
        frames += 1;
    }

    assert_eq!(stretched, 0, "of {frames} frames");
}

#[test]
fn a_budget_does_not_change_the_order_in_which_an_objects_parts_die() {
    for manager in [PoolManager::new(), budgeted(Duration::MAX)] {
        let graveyard = Graveyard::default();
        let part = |id: u32| -> Ref<Probe> { Ref::new(graveyard.probe(id)) };
        let scratch = [part(4), part(5)];
        let last = graveyard.probe(6);
        let with_guard = on_drop(move || {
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
    let manager = budgeted(Duration::ZERO);
    let slot: OptionSlot<u8> = OptionSlot::new(&manager, None);

    for _ in 0..size(10_000, 100) {
        slot.store(None);
    }
    assert_eq!(manager.end_frame().backlog, 1);
    assert_eq!(manager.flush().backlog, 0);
}
