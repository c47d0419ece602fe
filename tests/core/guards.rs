//! Guards, attachments, and the thread's stack.

use std::cell::RefCell;
use std::sync::mpsc;
use std::thread;

use ebbpool::{AutoreleasePool, Borrowed, PoolManager, Ref, stack};
use rayon::prelude::*;

use crate::support::{Graveyard, OnDrop, on_drop, size};

fn names() -> Vec<String> {
    stack::entries().into_iter().map(|entry| entry.name.unwrap_or_default()).collect()
}

/// Dies by autoreleasing a probe.
pub fn autoreleaser(graveyard: &Graveyard, id: u32) -> OnDrop {
    let probe = graveyard.probe(id);
    on_drop(move || Ref::autorelease(Ref::new(probe)))
}

#[test]
fn the_counts_are_those_of_the_original_engines_pool_test() {
    let outer = AutoreleasePool::new();
    let object: Borrowed<'_, u8> = outer.autorelease(Ref::new(0));
    let count = || Borrowed::strong_count(object);

    assert_eq!(count(), 1);

    Ref::autorelease(object.retain());
    assert_eq!(count(), 2);

    {
        let _inner = AutoreleasePool::new();
        Ref::autorelease(object.retain());
        assert_eq!(count(), 3);
        Ref::autorelease(object.retain());
        assert_eq!(count(), 4);
        let retained = object.retain();
        assert_eq!(count(), 5);
        Ref::release(retained);
        assert_eq!(count(), 4);
    }
    assert_eq!(count(), 2);
}

#[test]
fn a_pool_releases_first_in_first_out_across_types() {
    let graveyard = Graveyard::default();
    let mut pool = AutoreleasePool::new();

    for id in 0..size(1000, 40) {
        match id % 5 {
            0 | 1 => _ = pool.create(graveyard.probe(id)),
            2 => _ = pool.create_slice([graveyard.probe(id)]),
            3 => _ = pool.create((graveyard.probe(id), [0_u8; 999])),
            _ => Ref::autorelease(Ref::new(graveyard.probe(id))),
        }
    }
    assert_eq!(pool.len(), size(1000, 40));
    assert_eq!(graveyard.count(), 0);

    pool.clear();
    assert_eq!(graveyard.ids(), Vec::from_iter(0..size(1000, 40)));
    assert!(pool.is_empty());
    assert_eq!(stack::depth(), 1);
}

#[test]
fn a_borrow_from_an_outer_pool_outlives_an_inner_one() {
    let outer = AutoreleasePool::new();
    let graveyard = Graveyard::default();
    let object = AutoreleasePool::scope(|inner| {
        let object = outer.create(graveyard.probe(1));
        assert!(outer.contains(object));
        assert!(!inner.contains(object));
        object
    });

    assert_eq!(object.id, 1);
    assert_eq!(graveyard.count(), 0);
}

#[test]
fn guards_may_be_dropped_in_any_order() {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut guards = ["0", "1", "2"].map(|name| Some(AutoreleasePool::named(name)));
        for index in order {
            let top = guards.iter().flatten().last().unwrap();
            let before = top.len();

            Ref::autorelease(Ref::new(0));
            assert_eq!(top.len(), before + 1);

            guards[index] = None;
            assert_eq!(
                names(),
                Vec::from_iter(guards.iter().flatten().map(|guard| guard.name().unwrap()))
            );
        }
    }
    assert_eq!(AutoreleasePool::new().name(), None);
}

#[test]
fn what_a_destructor_autoreleases_goes_in_the_same_drain_even_under_another_guard() {
    let mut buried = AutoreleasePool::new();
    let graveyard = Graveyard::default();
    let top = AutoreleasePool::new();
    let second = autoreleaser(&graveyard, 2);

    buried.create(on_drop(move || Ref::autorelease(Ref::new(second))));
    buried.create(graveyard.probe(1));
    buried.clear();

    assert_eq!(graveyard.ids(), [1, 2]);
    assert_eq!(buried.len(), 0);
    assert_eq!(top.len(), 0);
}

#[test]
fn every_call_works_from_a_thread_locals_destructor() {
    thread_local! {
        static EARLY: RefCell<Option<OnDrop>> = const { RefCell::new(None) };
        static GUARD: AutoreleasePool = AutoreleasePool::new();
    }

    fn use_every_call(manager: &PoolManager, graveyard: &Graveyard) {
        AutoreleasePool::new().create(autoreleaser(graveyard, 2));
        let _attached = manager.attach();
        Ref::autorelease(Ref::new(graveyard.probe(4)));
        let frame = manager.enter();
        frame.create(ebbpool::ThreadBound::new(graveyard.probe(3)));
        frame.end();
    }

    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let their_manager = manager.clone();
    let their_graveyard = graveyard.clone();
    let work = move || {
        let manager = their_manager.clone();
        let graveyard = their_graveyard.clone();
        // Set first, so that it is destroyed after the library's own locals.
        EARLY.set(Some(on_drop(move || use_every_call(&manager, &graveyard))));
        GUARD.with(|guard| _ = guard.create(autoreleaser(&their_graveyard, 1)));
        drop(ebbpool::ThreadBound::new(0));
    };

    thread::spawn(work).join().unwrap();

    assert_eq!(graveyard.sorted_ids(), [1, 2, 3, 4]);
}

#[test]
fn a_forgotten_guard_is_never_drained() {
    let graveyard = Graveyard::default();
    let probe = graveyard.probe(1);
    let forgetful = move || {
        let outer = AutoreleasePool::new();
        std::mem::forget(AutoreleasePool::named("forgotten"));
        drop(outer);
        Ref::autorelease(Ref::new(probe));
        assert_eq!(names(), ["forgotten"]);
    };

    thread::spawn(forgetful).join().unwrap();
    assert_eq!(graveyard.count(), 0);
}

#[test]
fn nested_parallel_iterators_can_each_have_a_guard() {
    let graveyard = Graveyard::default();
    let row = |row: u32| -> u32 {
        let pool = AutoreleasePool::new();
        let base = pool.create(graveyard.probe(row));
        let cell = |_: u32| AutoreleasePool::scope(|pool| pool.create(graveyard.probe(base.id)).id);
        (0..50).into_par_iter().map(cell).sum()
    };

    // Each of a row's 50 cells gives the row's number. A row makes one probe, and one more for each cell.
    assert_eq!((0..50).into_par_iter().map(row).sum::<u32>(), 50 * (0..50).sum::<u32>());
    assert_eq!(graveyard.count(), 50 * 51);
}

#[test]
fn the_top_of_the_stack_gets_an_autorelease_and_entering_pushes_nothing() {
    let manager = PoolManager::new();
    let pool = AutoreleasePool::new();
    let frame = manager.enter();

    Ref::autorelease(Ref::new(1));
    let attached = manager.attach();
    let object: Ref<u8> = Ref::new(2);
    assert!(!stack::contains(Ref::borrowed(&object)));

    Ref::autorelease(object.clone());
    assert!(stack::contains(Ref::borrowed(&object)));
    assert!(stack::contains(frame.create(3)));

    let entries = stack::entries();
    let [bottom, top] = &entries[..] else { panic!("{entries:?}") };
    assert!(!bottom.is_manager);
    assert_eq!(bottom.len, 1);
    assert!(top.is_manager);
    assert_eq!(top.len, 1);

    drop(attached);
    assert_eq!(pool.len(), 1);
    assert_eq!(stack::depth(), 1);
    assert_eq!(frame.end().released, 2);
}

#[test]
fn a_destructor_sees_which_pool_is_clearing() {
    let (sender, seen) = mpsc::channel::<Vec<bool>>();
    let clearing = || Vec::from_iter(stack::entries().iter().map(|entry| entry.is_clearing));
    let _outer = AutoreleasePool::new();
    let mut inner = AutoreleasePool::new();

    inner.create(on_drop(move || sender.send(clearing()).unwrap()));
    inner.clear();

    assert_eq!(seen.recv().unwrap(), [false, true]);
    assert_eq!(clearing(), [false, false]);
}

#[test]
fn a_dump_lists_each_entry_and_quotes_the_name() {
    let pool = AutoreleasePool::named(String::from("a\nb"));
    let object: Borrowed<'_, u16> = pool.create(1);

    pool.autorelease(object.retain());
    let line = format!("  {object:p}  count 2  u16");

    assert_eq!(pool.dump(), format!("pool \"a\\nb\": 2 pending\n{line}\n{line}"));
}
