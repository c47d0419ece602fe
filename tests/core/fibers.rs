//! Destructors that suspend their fiber, and finish in any order.

use std::cell::Cell;
use std::time::Duration;

use corosensei::{Coroutine, Yielder};
use ebbpool::{AutoreleasePool, PoolManager, Ref, stack};

use crate::support::{Graveyard, OnDrop, budgeted, on_drop};

thread_local! {
    static RUNNING: Cell<*const Yielder<(), ()>> = const { Cell::new(std::ptr::null()) };
}

fn suspend() {
    let yielder = RUNNING.take();
    // SAFETY: `yielder` is null, or belongs to the fiber that is running.
    if let Some(running) = unsafe { yielder.as_ref() } {
        running.suspend(());
        RUNNING.set(yielder);
    }
}

/// Dies by releasing an object, suspending, and releasing another.
fn sleeper(graveyard: &Graveyard) -> OnDrop {
    let [first, second] = [0, 1].map(|id| Ref::new(graveyard.probe(id)));
    on_drop(move || {
        drop(first);
        suspend();
        drop(second);
    })
}

fn in_barrier(manager: PoolManager, value: OnDrop) {
    manager.retire(Ref::new(value));
    manager.end_frame();
}

#[test]
fn fibers_that_suspend_in_any_destructor_may_finish_in_any_order() {
    let routes: [fn(OnDrop); 6] = [
        |value| PoolManager::new().dismantle(value),
        |value| drop(Ref::new(value)),
        |value| in_barrier(budgeted(Duration::MAX), value),
        |value| in_barrier(PoolManager::new(), value),
        |value| {
            let buried = AutoreleasePool::new();
            let _top = AutoreleasePool::new();
            buried.create(value);
            drop(buried);
        },
        |value| {
            let link = |next: OnDrop, _| {
                let next = Ref::new(next);
                on_drop(move || drop(next))
            };
            drop((0..40).fold(value, link));
        },
    ];
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    // Every way to choose a route for each of three fibers.
    let mut choices = Vec::new();
    for third in 0..routes.len() {
        for second in 0..routes.len() {
            for first in 0..routes.len() {
                choices.push([first, second, third]);
            }
        }
    }

    for choice in choices {
        for order in orders {
            let graveyard = Graveyard::default();
            let mut fibers = choice.map(|index| {
                let route = routes[index];
                let value = sleeper(&graveyard);
                let mut fiber = Coroutine::new(move |yielder, ()| {
                    RUNNING.set(yielder);
                    route(value);
                    RUNNING.set(std::ptr::null());
                });
                fiber.resume(());
                Some(fiber)
            });

            for index in order {
                let mut fiber = fibers[index].take().unwrap();
                while !fiber.done() {
                    fiber.resume(());
                }
                drop(fiber);
                drop(Ref::new(graveyard.probe(2)));
            }
            // Two probes died in each fiber, and one after it.
            assert_eq!(graveyard.count(), 9, "{choice:?} {order:?}");
            assert_eq!(stack::depth(), 0, "{choice:?} {order:?}");

            drop(Ref::new(graveyard.probe(3)));
            assert_eq!(graveyard.count(), 10, "{choice:?} {order:?}");
        }
    }
}
