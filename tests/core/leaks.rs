//! Leak detection.

use std::sync::Mutex;
use std::thread;

use ebbpool::{AutoreleasePool, Borrowed, Deferred, LeakCheckpoint, LiveObject, PoolManager, Ref};

use crate::support::panic_message;

#[test]
fn two_objects_that_keep_each_other_alive_are_both_named_with_their_lines() {
    struct Knot(Mutex<Option<Ref<Knot>>>);

    let checkpoint = LeakCheckpoint::new();
    let (first, first_line) = (Ref::new(Knot(Mutex::new(None))), line!());
    let (second, second_line) = (Ref::new(Knot(Mutex::new(Some(first.clone())))), line!());
    *first.0.lock().unwrap() = Some(second);
    let weak = Ref::downgrade(&first);
    drop(first);

    let text = checkpoint.report().to_string();
    assert_eq!(text.matches("Knot at 0x").count(), 2, "{text}");
    for line in [first_line, second_line] {
        assert!(text.contains(&format!("{}:{line}:", file!())), "{text}");
    }

    weak.upgrade().unwrap().0.lock().unwrap().take();
    assert!(checkpoint.report().is_empty());
}

#[test]
fn an_object_is_known_by_its_counts_across_threads_and_by_who_made_it() {
    let manager = PoolManager::new();
    let checkpoint = LeakCheckpoint::new().including(&manager);

    manager.end_frame();
    let frame = manager.enter();
    let object: Ref<u16> = thread::scope(|scope| {
        let maker = thread::Builder::new().name("maker".into());
        maker.spawn_scoped(scope, || frame.create(7).retain()).unwrap().join().unwrap()
    });
    frame.autorelease(object.clone());
    let only = || -> LiveObject { checkpoint.report().objects().next().unwrap().clone() };
    let seen = only();
    assert_eq!(seen.type_name, "u16");
    assert_eq!(seen.strong_count, 3);
    assert_eq!(seen.pool_entries, 2);
    assert_eq!(seen.thread.name(), Some("maker"));
    assert_eq!(seen.frame, Some(1));

    frame.end();
    assert_eq!(only().strong_count, 1);
    assert_eq!(only().pool_entries, 0);
}

#[test]
fn every_way_to_make_an_object_records_the_callers_line() {
    let manager = PoolManager::new();
    let pool = AutoreleasePool::new();
    let checkpoint = LeakCheckpoint::new();
    let frame = manager.enter();
    let _objects = (
        (Ref::new(0), Ref::new_cyclic(|_| 0), Ref::pin(0), Ref::<u8>::default()),
        (Ref::<str>::from("a"), Ref::<[u8]>::from(vec![0]), Deferred::new(&manager, 0)),
        (pool.create(0), pool.try_create(|| Ok::<u8, ()>(0)), pool.create_slice([0])),
        (
            pool.create_str("a"),
            pool.create_fmt(format_args!("a")),
            frame.create(0),
            frame.insert(0),
        ),
    );
    let report = checkpoint.report();

    assert_eq!(report.len(), 14);
    assert!(report.objects().all(|object| object.location.file() == file!()), "{report}");
}

#[test]
fn the_line_with_the_most_objects_comes_first() {
    let checkpoint = LeakCheckpoint::new();
    let _few: Vec<Ref<u8>> = (0..2).map(|id| Ref::new(id + 1)).collect();
    let _many: Vec<Ref<u64>> = (0..5).map(|id| Ref::new(id + 1)).collect();
    let report = checkpoint.report();
    let sites = report.sites();

    assert_eq!(Vec::from_iter(sites.iter().map(|site| site.objects.len())), [5, 2]);
    // With its header and padding, an object of either type takes 24 bytes.
    assert_eq!(Vec::from_iter(sites.iter().map(|site| site.bytes)), [5 * 24, 2 * 24]);
    assert!(report.to_string().contains("and 2 more"));
}

#[test]
fn a_checkpoint_skips_what_came_before_it_and_what_other_tests_make() {
    let manager = PoolManager::new();
    let _earlier: Ref<u8> = Ref::new(0);
    let own = LeakCheckpoint::new().including(&manager);
    let all = LeakCheckpoint::all_threads();
    let work = || -> (Ref<i8>, Ref<i16>) {
        let attached = manager.attach();
        let ours: Ref<i8> = AutoreleasePool::scope(|pool| pool.create(1).retain());
        drop(attached);
        (ours, Ref::new(2))
    };
    let (_ours, strangers) = thread::scope(|scope| scope.spawn(work).join().unwrap());

    assert_eq!(Vec::from_iter(own.report().objects().map(|object| object.type_name)), ["i8"]);
    assert!(all.report().objects().any(|object| object.address == Ref::as_ptr(&strangers).addr()));
}

#[test]
fn a_misuse_by_pointer_panics_and_names_the_object() {
    let pool = AutoreleasePool::new();
    let pooled: *const i128 = Borrowed::as_ptr(pool.create(1));
    let object = Ref::new('x');
    let dead = Ref::as_ptr(&object);
    // The weak count keeps the address from being reused by another test.
    let _weak = Ref::downgrade(&object);

    drop(object);
    // SAFETY: with this feature each call panics before it touches a count.
    let messages = unsafe {
        [
            panic_message(|| Ref::retain_raw(dead)),
            panic_message(|| Ref::release_raw(dead)),
            panic_message(|| Ref::release_raw(pooled)),
        ]
    };
    let expected = [("retain a dead", "char"), ("release a dead", "char"), ("a pool owns", "i128")];

    for (message, (fault, name)) in messages.iter().zip(expected) {
        assert!([fault, name, file!()].iter().all(|part| message.contains(part)), "{message}");
    }
}
