//! Leak detection.

use std::sync::Mutex;
use std::thread;

use ebbpool::{
    AutoreleasePool, Borrowed, Deferred, Frame, LeakCheckpoint, LeakReport, LiveObject,
    PoolManager, Ref,
};

use crate::support::panic_message;

#[test]
fn two_objects_that_keep_each_other_alive_are_both_named_with_their_lines() {
    struct Knot(Mutex<Option<Ref<Knot>>>);
    let checkpoint = LeakCheckpoint::new();
    let (first, line): (Ref<Knot>, u32) = (Ref::new(Knot(Mutex::new(None))), line!());
    let second = Ref::new(Knot(Mutex::new(Some(first.clone()))));
    *first.0.lock().unwrap() = Some(second);
    let weak = Ref::downgrade(&first);
    drop(first);
    let text = checkpoint.report().to_string();
    assert_eq!(text.matches("Knot at 0x").count(), 2, "{text}");
    assert!(
        [line, line + 1].iter().all(|line| text.contains(&format!("{}:{line}:", file!()))),
        "{text}"
    );
    weak.upgrade().unwrap().0.lock().unwrap().take();
    assert!(checkpoint.report().is_empty());
}

#[test]
fn an_object_is_known_by_its_counts_across_threads_and_by_who_made_it() {
    let manager = PoolManager::new();
    let checkpoint = LeakCheckpoint::new().including(&manager);
    manager.end_frame();
    let frame: Frame = manager.enter();
    let object: Ref<u16> = thread::scope(|scope| {
        let maker = thread::Builder::new().name("maker".into());
        maker.spawn_scoped(scope, || frame.create(7).retain()).unwrap().join().unwrap()
    });
    frame.autorelease(object.clone());
    let only = || -> LiveObject { checkpoint.report().objects().next().unwrap().clone() };
    let seen: LiveObject = only();
    assert_eq!((seen.type_name, seen.strong_count, seen.pool_entries), ("u16", 3, 2));
    assert_eq!((seen.thread.name(), seen.frame), (Some("maker"), Some(1)));
    frame.end();
    assert_eq!((only().strong_count, only().pool_entries), (1, 0));
}

#[test]
fn every_way_to_make_an_object_records_the_callers_line() {
    let (manager, pool): (PoolManager, AutoreleasePool) = Default::default();
    let (checkpoint, frame): (LeakCheckpoint, Frame) = (LeakCheckpoint::new(), manager.enter());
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
    let report: LeakReport = checkpoint.report();
    assert_eq!(report.len(), 14);
    assert!(report.objects().all(|object| object.location.file() == file!()), "{report}");
}

#[test]
fn the_line_with_the_most_objects_comes_first() {
    let checkpoint = LeakCheckpoint::new();
    let _few: Vec<Ref<u8>> = (0..2).map(|id| Ref::new(id + 1)).collect();
    let _many: Vec<Ref<u64>> = (0..5).map(|id| Ref::new(id + 1)).collect();
    let report: LeakReport = checkpoint.report();
    assert_eq!(
        Vec::from_iter(report.sites().iter().map(|site| (site.objects.len(), site.bytes))),
        [(5, 120), (2, 48)]
    );
    assert!(report.to_string().contains("and 2 more"));
}

#[test]
fn a_checkpoint_skips_what_came_before_it_and_what_other_tests_make() {
    let (manager, _earlier): (PoolManager, Ref<u8>) = (PoolManager::new(), Ref::new(0));
    let (own, all) = (LeakCheckpoint::new().including(&manager), LeakCheckpoint::all_threads());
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
    let object: Ref<char> = Ref::new('x');
    // The weak count keeps the address from being reused by another test.
    let (dead, _weak) = (Ref::as_ptr(&object), Ref::downgrade(&object));
    drop(object);
    // SAFETY: with this feature each call panics before it touches a count.
    let messages: [String; 3] = unsafe {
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
