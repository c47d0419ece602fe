//! A pool that is owned, and that any thread can fill.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

use ebbpool::{Borrowed, PoolManager, Ref, SharedPool, Slot, stack};
use yoke::{Yoke, Yokeable};

use crate::support::{
    Graveyard, OnDrop, Probe, budgeted, on_drop, on_small_stack, panic_message, patient, size,
};

#[test]
fn each_threads_objects_die_in_order_when_the_pool_is_cleared_or_dropped() {
    let mut pool = SharedPool::new();
    let graveyard = Graveyard::default();
    let fill = |pool: &SharedPool| {
        thread::scope(|scope| {
            for first in [0, 1000, 2000] {
                let probes =
                    Vec::from_iter((first..first + size(300, 20)).map(|id| graveyard.probe(id)));
                scope.spawn(|| {
                    for probe in probes {
                        match probe.id % 2 {
                            0 => pool.create(probe),
                            _ => pool.autorelease(Ref::new(probe)),
                        };
                    }
                });
            }
        });
    };

    fill(&pool);
    assert_eq!(graveyard.count(), 0, "the threads have exited, but the pool has not drained");

    pool.clear();
    for first in [0, 1000, 2000] {
        let own = graveyard.ids().into_iter().filter(|id| id / 1000 == first / 1000);
        assert!(own.eq(first..first + size(300, 20)));
    }
    fill(&pool);
    drop(pool);
    assert_eq!(graveyard.count(), 2 * 3 * size(300, 20), "two fills, by three threads each");
}

#[test]
fn a_shared_pool_is_on_no_stack_and_delays_no_barrier() {
    let manager = patient();
    let graveyard = Graveyard::default();
    let frame = manager.enter();
    let pool = SharedPool::new();
    let probe = pool.create(graveyard.probe(1));

    assert_eq!(stack::depth(), 0);
    assert_eq!(frame.end().released, 0);
    assert_eq!(probe.id, 1);
    assert_eq!(graveyard.count(), 0);
}

#[test]
fn pools_that_take_turns_on_a_thread_keep_their_own_values() {
    let mut pools = Vec::from_iter((0..3).map(|_| SharedPool::new()));
    for round in 0..size(1100, 10) {
        // A cleared pool must not find its old lane, which another pool may have by now.
        let (cleared, others) = pools.split_first_mut().unwrap();
        let kept = Vec::from_iter(others.iter().map(|pool| pool.alloc([round; 4])));

        cleared.alloc([0; 4]);
        cleared.clear();
        let value = cleared.alloc([round; 4]);
        for _ in 0..2 {
            SharedPool::new().alloc([0; 8]);
        }
        assert!(kept.into_iter().chain([value]).all(|value| *value == [round; 4]));

        pools.rotate_left(1);
    }
}

#[test]
fn a_retained_object_outlives_the_pool_whichever_thread_made_the_object() {
    let pool = SharedPool::new();
    let theirs = thread::scope(|scope| scope.spawn(|| pool.create_str("theirs")).join().unwrap());
    let kept = [theirs.retain(), pool.create_fmt(format_args!("our{}", 's')).retain()];

    drop(pool);
    for _ in 0..10 {
        SharedPool::new().create([0_u8; 500]);
    }

    assert_eq!(kept.each_ref().map(|text| &**text), ["theirs", "ours"]);
    assert_eq!(kept.each_ref().map(Ref::strong_count), [1, 1]);
}

#[test]
fn a_retired_pool_drains_in_order_under_the_budget() {
    let manager = budgeted(Duration::ZERO);
    let graveyard = Graveyard::default();
    let pool = SharedPool::new();

    for id in (0..size(1000, 120)).step_by(2) {
        pool.create((graveyard.probe(id), Ref::new(graveyard.probe(id + 1))));
    }
    manager.retire(Ref::new(pool));
    assert!(manager.end_frame().backlog > 0);
    assert!(graveyard.count() < 100);

    while manager.end_frame().backlog > 0 {}
    assert!(graveyard.ids().into_iter().eq(0..size(1000, 120)));
}

#[test]
fn a_panicking_destructor_does_not_stop_its_drain() {
    let drains: [fn(SharedPool); 3] = [
        drop,
        |mut pool| pool.clear(),
        |pool| {
            let manager = budgeted(Duration::from_secs(60));
            manager.retire(Ref::new(pool));
            manager.end_frame();
        },
    ];
    for drain in drains {
        let pool = SharedPool::new();
        let graveyard = Graveyard::default();

        for id in 0..3 {
            pool.create(graveyard.bomb(id));
        }
        assert_eq!(panic_message(|| drain(pool)), "bomb 0");
        assert_eq!(graveyard.ids(), [0, 1, 2]);
    }
}

#[test]
fn a_barrier_inside_its_drain_returns_at_once() {
    let pool = SharedPool::new();
    let manager = PoolManager::new();
    let inner = manager.clone();

    pool.create(on_drop(move || _ = inner.end_frame()));
    drop(pool);

    assert_eq!(manager.enter().number(), 0);
}

#[test]
fn a_chain_of_pools_that_own_each_other_dies_in_bounded_stack_space() {
    let graveyard = Graveyard::default();
    let last = graveyard.probe(1);

    on_small_stack(move || {
        let mut head = SharedPool::new();
        head.create(last);
        for _ in 0..size(2000, 20) {
            let outer = SharedPool::new();
            outer.create(head);
            head = outer;
        }
        drop(head);
    });
    assert_eq!(graveyard.count(), 1);
}

#[test]
fn a_shared_pool_works_in_the_destructor_of_a_thread_local() {
    thread_local! {
        static AT_EXIT: Cell<Option<OnDrop>> = const { Cell::new(None) };
    }

    let graveyard = Graveyard::default();
    let [early, late] = [1, 2].map(|id| graveyard.probe(id));
    let work = || {
        // This local is set up first, so on most systems it is destroyed after the library's own.
        AT_EXIT.set(None);
        let pool = SharedPool::new();
        pool.create(early);
        AT_EXIT.set(Some(on_drop(move || assert_eq!(pool.alloc(pool.create(late)).id, 2))));
    };

    thread::spawn(work).join().unwrap();
    assert_eq!(graveyard.sorted_ids(), [1, 2]);
}

#[derive(Yokeable)]
struct Menu<'a> {
    icon: Borrowed<'a, Probe>,
    items: &'a [&'a str],
}

fn menu(pool: &SharedPool, icon: Probe) -> Menu<'_> {
    let items = pool.alloc_slice(["play", "quit"].map(|item| &*pool.alloc_str(item)));
    Menu { icon: pool.create(icon), items }
}

#[test]
fn with_self_cell_or_yoke_a_structure_goes_in_a_slot_and_dies_when_it_is_replaced() {
    self_cell::self_cell!(
        struct InCell {
            owner: SharedPool,
            #[covariant]
            dependent: Menu,
        }
    );
    type Yoked = Yoke<Menu<'static>, Box<SharedPool>>;

    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let both = |id| -> Ref<(InCell, Yoked)> {
        let in_cell = InCell::new(SharedPool::new(), |pool| menu(pool, graveyard.probe(id)));
        let yoked =
            Yoked::attach_to_cart(Box::default(), |pool| menu(pool, graveyard.probe(id + 1)));
        Ref::new((in_cell, yoked))
    };
    let slot = Slot::new(&manager, both(0));
    let read = || {
        let menus = slot.load_ref();
        [menus.0.borrow_dependent(), menus.1.get()].map(|menu| (menu.icon.id, menu.items.concat()))
    };
    let seen = thread::scope(|scope| scope.spawn(read).join().unwrap());
    assert_eq!(seen, [(0, "playquit".into()), (1, "playquit".into())]);

    slot.store(both(2));
    manager.end_frame();
    assert_eq!(graveyard.ids(), [0, 1]);
}

#[test]
#[cfg(feature = "allocator-api2")]
fn a_task_keeps_values_lists_and_maps_across_awaits_and_threads() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(4).build().unwrap();
    let request = |id: usize| async move {
        let pool = SharedPool::new();
        let mut list = ebbpool::allocator_api2::vec::Vec::new_in(&pool);
        let mut map = hashbrown::HashMap::new_in(&pool);
        for n in 0..60 {
            list.push(&*pool.alloc(id + n));
            map.insert(n, pool.create(id));
            tokio::task::yield_now().await;
        }
        list.into_iter().copied().eq(id..id + 60) && map.values().all(|value| **value == id)
    };
    let tasks = Vec::from_iter((0..size(50, 2)).map(|id| runtime.spawn(request(id))));

    assert!(tasks.into_iter().all(|task| runtime.block_on(task).unwrap()));
}

#[test]
#[cfg(feature = "allocator-api2")]
fn a_list_grows_and_is_freed_on_other_threads_without_harm_to_their_values() {
    let pool = SharedPool::new();
    let mut list = ebbpool::allocator_api2::vec![in &pool; 1_u64; 1];
    let mut values = Vec::new();

    for round in 0..8 {
        let grow = || {
            values.push(&*pool.alloc(round));
            list.extend_from_within(..);
            list.shrink_to_fit();
        };
        thread::scope(|scope| _ = scope.spawn(grow));
    }
    assert_eq!(list.into_iter().sum::<u64>(), 256, "the list doubled eight times");
    assert!(values.into_iter().copied().eq(0..8));
}
