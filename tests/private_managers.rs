//! A program that never asks for the global manager. It is the only test in its program, since any barrier in the
//! process adopts what `Ref::autorelease` has no pool for.

use ebbpool::director::Director;
use ebbpool::{PoolManager, Ref, stack};
use rayon::prelude::*;

#[test]
fn what_is_autoreleased_with_an_empty_stack_dies_with_the_next_frame_of_any_manager() {
    let (manager, object) = (PoolManager::new(), Ref::new(0));
    for _ in 0..3 {
        let frame = manager.enter();
        (0..1000).into_par_iter().for_each(|_| Ref::autorelease(object.clone()));
        assert!(stack::contains(Ref::borrowed(&object)));
        assert_eq!((frame.end().released, Ref::strong_count(&object)), (1000, 1));
    }

    // The count belongs to the frame that adopted it, and so waits for that frame's holds.
    let held = manager.enter();
    Ref::autorelease(object.clone());
    assert_eq!((manager.advance().released, Ref::strong_count(&object)), (0, 2));
    drop(held);
    assert_eq!(manager.advance().released, 1);

    // An `end` that closes no frame leaves the count for a manager that does close one.
    let late = manager.enter();
    manager.advance();
    Ref::autorelease(object.clone());
    assert!(!late.end().closed);
    assert_eq!(PoolManager::new().end_frame().released, 1);

    // A flush covers every stray, even while another barrier is adopting them.
    (0..if cfg!(miri) { 100 } else { 200_000 }).for_each(|_| Ref::autorelease(object.clone()));
    std::thread::scope(|scope| {
        let other = scope.spawn(|| manager.advance());
        while stack::contains(Ref::borrowed(&object)) && !other.is_finished() {}
        manager.flush();
        assert_eq!(Ref::strong_count(&object), 1);
    });

    Ref::autorelease(object.clone());
    assert!(!manager.is_idle());
    let on_a_worker = {
        let object = object.clone();
        move |_: &ebbpool::director::Context<'_>| {
            (0..10).into_par_iter().for_each(|_| Ref::autorelease(object.clone()));
        }
    };
    let mut director = Director::builder(&manager).each_frame(on_a_worker).build();
    director.tick();
    assert_eq!(Ref::strong_count(&object), 2, "only the hook's own count is left");

    // Once the program has the global manager, only that manager's barrier releases them.
    let global = PoolManager::builder().build_global().unwrap();
    Ref::autorelease(object.clone());
    assert_eq!((manager.end_frame().released, global.end_frame().released), (0, 1));
}
