//! Guards, attachments, and the thread's stack.

use std::cell::RefCell;
use std::sync::mpsc;
use std::thread;

use ebbpool::stack::{self, StackEntry};
use ebbpool::{Attachment, AutoreleasePool, Borrowed, PoolManager, Ref};
use rayon::prelude::*;

use crate::support::{Graveyard, OnDrop, Probe, on_drop, size};

fn names() -> Vec<String> {
    stack::entries().into_iter().map(|entry| entry.name.unwrap_or_default()).collect()
}

/// Dies by autoreleasing a probe.
pub fn autoreleaser(graveyard: &Graveyard, id: u32) -> OnDrop {
    let probe: Probe = graveyard.probe(id);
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
        let retained: Ref<u8> = object.retain();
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
    assert_eq!((pool.len(), graveyard.count()), (size(1000, 40), 0));
    pool.clear();
    assert_eq!(graveyard.ids(), Vec::from_iter(0..size(1000, 40)));
    assert_eq!((pool.is_empty(), stack::depth()), (true, 1));
}

#[test]
fn a_borrow_from_an_outer_pool_outlives_an_inner_one() {
    let (outer, graveyard): (AutoreleasePool, Graveyard) = Default::default();
    let object = AutoreleasePool::scope(|inner| {
        let object: Borrowed<'_, Probe> = outer.create(graveyard.probe(1));
        assert!(outer.contains(object) && !inner.contains(object));
        object
    });
    assert_eq!((object.id, graveyard.count()), (1, 0));
}

#[test]
fn guards_may_be_dropped_in_any_order() {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut guards: [Option<AutoreleasePool>; 3] =
            ["0", "1", "2"].map(|name| Some(AutoreleasePool::named(name)));
        for index in order {
            let top: &AutoreleasePool = guards.iter().flatten().last().unwrap();
            let before: usize = top.len();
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
    let (mut buried, graveyard): (AutoreleasePool, Graveyard) = Default::default();
    let top = AutoreleasePool::new();
    let second: OnDrop = autoreleaser(&graveyard, 2);
    buried.create(on_drop(move || Ref::autorelease(Ref::new(second))));
    buried.create(graveyard.probe(1));
    buried.clear();
    assert_eq!((graveyard.ids(), buried.len(), top.len()), (vec![1, 2], 0, 0));
}

#[test]
fn every_call_works_from_a_thread_locals_destructor() {
    thread_local! {
        static EARLY: RefCell<Option<OnDrop>> = const { RefCell::new(None) };
        static GUARD: AutoreleasePool = AutoreleasePool::new();
    }
    let (manager, graveyard): (PoolManager, Graveyard) = Default::default();
    let theirs: (PoolManager, Graveyard) = (manager.clone(), graveyard.clone());
    thread::spawn(move || {
        let (manager, graveyard) = theirs.clone();
        // Set first, so that it is destroyed after the library's own locals.
        EARLY.set(Some(on_drop(move || {
            AutoreleasePool::new().create(autoreleaser(&graveyard, 2));
            let _attached: Attachment = manager.attach();
            Ref::autorelease(Ref::new(graveyard.probe(4)));
            let frame = manager.enter();
            frame.create(ebbpool::ThreadBound::new(graveyard.probe(3)));
            frame.end();
        })));
        GUARD.with(|guard| _ = guard.create(autoreleaser(&theirs.1, 1)));
        drop(ebbpool::ThreadBound::new(0));
    })
    .join()
    .unwrap();
    assert_eq!(graveyard.sorted_ids(), [1, 2, 3, 4]);
}

#[test]
fn a_forgotten_guard_is_never_drained() {
    let graveyard = Graveyard::default();
    let probe: Probe = graveyard.probe(1);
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
        let base: Borrowed<'_, Probe> = pool.create(graveyard.probe(row));
        let cell = |_: u32| AutoreleasePool::scope(|pool| pool.create(graveyard.probe(base.id)).id);
        (0..50).into_par_iter().map(cell).sum()
    };
    assert_eq!((0..50).into_par_iter().map(row).sum::<u32>(), 50 * (49 * 50 / 2));
    assert_eq!(graveyard.count(), 50 * 51);
}

#[test]
fn the_top_of_the_stack_gets_an_autorelease_and_entering_pushes_nothing() {
    let (manager, pool): (PoolManager, AutoreleasePool) = Default::default();
    let frame = manager.enter();
    Ref::autorelease(Ref::new(1));
    let attached: Attachment = manager.attach();
    let object: Ref<u8> = Ref::new(2);
    assert!(!stack::contains(Ref::borrowed(&object)));
    Ref::autorelease(object.clone());
    assert!(stack::contains(Ref::borrowed(&object)) && stack::contains(frame.create(3)));
    let shape = |entry: StackEntry| (entry.is_manager, entry.len);
    assert_eq!(Vec::from_iter(stack::entries().into_iter().map(shape)), [(false, 1), (true, 1)]);
    drop(attached);
    assert_eq!((pool.len(), stack::depth(), frame.end().released), (1, 1, 2));
}

#[test]
fn a_destructor_sees_which_pool_is_clearing() {
    let (sender, seen) = mpsc::channel::<Vec<bool>>();
    let clearing = || Vec::from_iter(stack::entries().iter().map(|entry| entry.is_clearing));
    let (_outer, mut inner): (AutoreleasePool, AutoreleasePool) = Default::default();
    inner.create(on_drop(move || sender.send(clearing()).unwrap()));
    inner.clear();
    assert_eq!((seen.recv().unwrap(), clearing()), (vec![false, true], vec![false, false]));
}

#[test]
fn a_dump_lists_each_entry_and_quotes_the_name() {
    let pool = AutoreleasePool::named(String::from("a\nb"));
    let object: Borrowed<'_, u16> = pool.create(1);
    pool.autorelease(object.retain());
    let line = format!("  {object:p}  count 2  u16");
    assert_eq!(pool.dump(), format!("pool \"a\\nb\": 2 pending\n{line}\n{line}"));
}
