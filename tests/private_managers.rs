//! A program that never asks for the global manager. It is the only test in its program, since any barrier in the
//! process adopts what `Ref::autorelease` has no pool for. Such a count is called a *stray*.

use ebbpool::director::Director;
use ebbpool::{PoolManager, Ref, stack};
use rayon::prelude::*;

#[test]
fn what_is_autoreleased_with_an_empty_stack_dies_with_the_next_frame_of_any_manager() {
    let manager = PoolManager::new();
    let object = Ref::new(0);

    a_frames_end_releases_strays(&manager, &object);
    a_stray_waits_for_the_holds_of_the_frame_that_adopted_it(&manager, &object);
    an_end_that_closes_no_frame_leaves_strays_to_another_manager(&manager, &object);
    a_flush_covers_strays_that_another_barrier_is_adopting(&manager, &object);
    a_directors_tick_releases_strays(&manager, &object);
    // This step comes last, since it builds the global manager.
    only_the_global_manager_releases_strays_once_it_exists(&manager, &object);
}

fn a_frames_end_releases_strays(manager: &PoolManager, object: &Ref<i32>) {
    for _ in 0..3 {
        let frame = manager.enter();
        (0..1000).into_par_iter().for_each(|_| Ref::autorelease(object.clone()));
        assert!(stack::contains(Ref::borrowed(object)));

        assert_eq!(frame.end().released, 1000);
        assert_eq!(Ref::strong_count(object), 1);
    }
}

fn a_stray_waits_for_the_holds_of_the_frame_that_adopted_it(
    manager: &PoolManager,
    object: &Ref<i32>,
) {
    let held = manager.enter();
    Ref::autorelease(object.clone());
    assert_eq!(manager.advance().released, 0);
    assert_eq!(Ref::strong_count(object), 2);

    drop(held);
    assert_eq!(manager.advance().released, 1);
}

fn an_end_that_closes_no_frame_leaves_strays_to_another_manager(
    manager: &PoolManager,
    object: &Ref<i32>,
) {
    let late = manager.enter();
    manager.advance();
    Ref::autorelease(object.clone());

    assert!(!late.end().closed);
    assert_eq!(PoolManager::new().end_frame().released, 1);
}

fn a_flush_covers_strays_that_another_barrier_is_adopting(
    manager: &PoolManager,
    object: &Ref<i32>,
) {
    let strays = if cfg!(miri) { 100 } else { 200_000 };
    for _ in 0..strays {
        Ref::autorelease(object.clone());
    }

    std::thread::scope(|scope| {
        let other = scope.spawn(|| manager.advance());
        while stack::contains(Ref::borrowed(object)) && !other.is_finished() {}
        manager.flush();
        assert_eq!(Ref::strong_count(object), 1);
    });
}

fn a_directors_tick_releases_strays(manager: &PoolManager, object: &Ref<i32>) {
    Ref::autorelease(object.clone());
    assert!(!manager.is_idle());

    let on_a_worker = {
        let object = object.clone();
        move |_: &ebbpool::director::Context<'_>| {
            (0..10).into_par_iter().for_each(|_| Ref::autorelease(object.clone()));
        }
    };
    let mut director = Director::builder(manager).each_frame(on_a_worker).build();
    director.tick();
    assert_eq!(Ref::strong_count(object), 2, "only the hook's own count is left");
}

fn only_the_global_manager_releases_strays_once_it_exists(
    manager: &PoolManager,
    object: &Ref<i32>,
) {
    let global = PoolManager::builder().build_global().unwrap();
    Ref::autorelease(object.clone());

    assert_eq!(manager.end_frame().released, 0);
    assert_eq!(global.end_frame().released, 1);
}
