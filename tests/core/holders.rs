//! Who holds a leak.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use ebbpool::leaks::{self, Holdings, Holds, LeakCheckpoint};
use ebbpool::scene::Node;
use ebbpool::{OptionSlot, PoolManager, Ref, Slot};

use crate::support::{on_small_stack, size};

/// An object that holds any number of other knots.
#[derive(Default)]
struct Knot(Mutex<Vec<Ref<Knot>>>);

impl Holds for Knot {
    fn visit_holdings(&self, holdings: &mut Holdings) {
        self.0.visit_holdings(holdings);
    }
}

#[track_caller]
fn knot(held: impl IntoIterator<Item = Ref<Knot>>) -> Ref<Knot> {
    leaks::register::<Knot>();
    Ref::new(Knot(Mutex::new(Vec::from_iter(held))))
}

#[test]
fn a_report_says_where_each_count_is_held_and_gives_the_lines_of_outside_ones() {
    let manager = PoolManager::new();
    let checkpoint = LeakCheckpoint::new();
    let object = knot([]);
    let frame = manager.enter();
    frame.autorelease(object.clone());
    let slots = [(); 3].map(|()| Slot::new(&manager, object.clone()));
    manager.retire(object.clone());
    slots[0].store(object.clone());
    let _holder = knot([(); 4].map(|()| object.clone()));
    let (_kept, line) = (slots[1].load_ref(), line!());
    let address = Ref::as_ptr(&object).addr();
    let find = || checkpoint.report().objects().find(|it| it.address == address).cloned().unwrap();

    assert_eq!(find().pool_entries, 3, "one autoreleased count, and the two retired ones");
    assert_eq!(find().retired, 2, "one by `retire`, and one by `store`");
    assert_eq!(find().in_slots, 3);
    assert_eq!(find().held_by_objects, 4);
    assert_eq!(find().outside, 2, "`object` and `_kept`");
    assert!(find().to_string().contains(&format!("lately retained at {}:{line}:", file!())));
    assert_eq!(find().retained_at.len(), 4);
    assert!(find().retained_at.iter().all(|it| it.file() == file!()));

    drop(slots);
    frame.end();
    assert_eq!(find().pool_entries, 0);
    assert_eq!(find().retired, 0);
    assert_eq!(find().in_slots, 0);
    assert_eq!(find().held_by_objects, 4);
    assert_eq!(find().outside, 2);
}

#[test]
fn a_report_names_the_cycle_and_not_all_that_hangs_from_it() {
    const LEAVES: usize = size(5308, 40);

    let checkpoint = LeakCheckpoint::new();
    let (first, first_line) = (knot([]), line!());
    let leaves = (0..LEAVES).map(|_| knot([]));
    let (second, second_line) = (knot(leaves.chain([first.clone()])), line!());
    first.0.lock().unwrap().push(second);
    let weak = Ref::downgrade(&first);
    drop(first);

    let report = checkpoint.report();
    let text = report.to_string();
    let headline = format!("\n1 cycle of 2 objects keeps {} alive\n", size("5,310", "42"));
    assert!(text.contains(&headline), "{text}");
    assert_eq!(text.lines().count(), 5, "{text}");
    let lines = Vec::from_iter(report.roots()[0].cycle.iter().map(|it| it.location.line()));
    assert_eq!(lines, [first_line, second_line]);

    // The graph has an edge to each leaf, and the two edges of the cycle.
    let mut dot = Vec::new();
    report.write_dot(&mut dot).unwrap();
    assert_eq!(String::from_utf8(dot).unwrap().matches(" -> ").count(), LEAVES + 2);

    // Break the cycle, so that the test leaks nothing.
    drop(std::mem::take(&mut *weak.upgrade().unwrap().0.lock().unwrap()));
}

#[test]
fn a_holder_from_before_the_checkpoint_is_the_root_and_a_slot_in_it_is_followed() {
    struct Cache(Slot<Knot>);

    impl Holds for Cache {
        fn visit_holdings(&self, holdings: &mut Holdings) {
            self.0.visit_holdings(holdings);
        }
    }

    leaks::register::<Cache>();
    let manager = PoolManager::new();
    let _other = knot([knot([])]);
    let cache = Ref::new(Cache(Slot::new(&manager, knot([]))));
    let mut level = LeakCheckpoint::new();
    cache.0.store(knot([knot([])]));
    level.end();
    let _later = knot([]);
    let report = level.report();
    let [root] = report.roots() else { panic!("{report}") };

    assert_eq!(root.object.address, Ref::as_ptr(&cache).addr());
    assert_eq!(root.kept_count, 2);
    assert_eq!(report.len(), 2);
}

#[test]
fn nodes_are_reported_with_the_users_lines_and_nothing_else_and_their_data_is_asked() {
    leaks::register::<Option<Ref<Knot>>>();
    leaks::register::<Node<Option<Ref<Knot>>>>();
    let manager = PoolManager::new();
    let checkpoint = LeakCheckpoint::new().including(&manager);
    let frame = manager.enter();
    let build = || {
        let root = Node::create(frame.pool(), None::<Ref<Knot>>).retain();
        root.enter(|_, _| ());
        for _ in 0..100 {
            let data = Some(frame.create(Knot::default()).retain());
            root.add_child(&Node::create(frame.pool(), data)).unwrap();
        }
        root
    };
    let _root = thread::scope(|scope| scope.spawn(build).join().unwrap());
    frame.end();
    let report = checkpoint.report();

    assert!(report.objects().all(|object| object.location.file() == file!()), "{report}");
    assert_eq!(report.len(), 201, "the root, its 100 children, and a knot for each child");
    assert_eq!(report.roots().len(), 1);
}

#[test]
fn a_value_that_is_lent_mutably_is_not_read_until_a_pointer_to_it_is_used() {
    let checkpoint = LeakCheckpoint::new();
    let mut object = knot([knot([])]);
    let lent = Ref::get_mut(&mut object).unwrap();

    assert_eq!(checkpoint.report().roots().len(), 2);

    lent.0.get_mut().unwrap().push(knot([]));
    let _holder = knot([object]);
    assert_eq!(checkpoint.report().roots()[0].kept_count, 4);
}

#[test]
fn a_wrong_or_panicking_implementation_only_makes_the_report_wrong() {
    struct Liar(Ref<Knot>);

    impl Holds for Liar {
        fn visit_holdings(&self, holdings: &mut Holdings) {
            for _ in 0..9 {
                holdings.add(&self.0);
            }
            holdings.add(&Ref::new(0));
            std::panic::resume_unwind(Box::new(()));
        }
    }

    leaks::register::<Mutex<Liar>>();
    let checkpoint = LeakCheckpoint::new();
    let liar = Ref::new(Mutex::new(Liar(knot([]))));

    assert_eq!(checkpoint.report().objects().map(|it| it.held_by_objects).sum::<usize>(), 9);
    assert!(!liar.is_poisoned());
}

#[test]
fn reports_never_disturb_the_threads_that_change_and_destroy_objects() {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                drop(LeakCheckpoint::new().report());
            }
        });
        // Failures are counted rather than asserted, since a panic here would leave the reporter running.
        let mut changed = 0;
        for _ in 0..size(20_000, 50) {
            let mut object = knot([knot([])]);
            let Some(value) = Ref::get_mut(&mut object) else { continue };
            value.0 = Mutex::default();
            if Ref::try_unwrap(object).is_ok() {
                changed += 1;
            }
        }
        is_over.store(true, Ordering::Relaxed);
        assert_eq!(changed, size(20_000, 50));
    });
}

#[test]
fn a_long_ring_is_reported_on_a_small_stack() {
    on_small_stack(|| {
        let len =
            std::env::var("EBBPOOL_RING").map_or(size(20_000, 50), |len| len.parse().unwrap());
        let checkpoint = LeakCheckpoint::new();
        let first = knot([]);
        let last = (1..len).fold(first.clone(), |held, _| knot([held]));

        first.0.lock().unwrap().push(last);
        let report = checkpoint.report();
        assert_eq!(report.roots()[0].cycle.len(), len);
        assert_eq!(report.to_string().lines().count(), 15);

        drop(std::mem::take(&mut *first.0.lock().unwrap()));
    });
}

/// Asserts that the caller's line is the last one that retained `object`.
#[track_caller]
fn assert_retained_here<T>(checkpoint: &LeakCheckpoint, object: Ref<T>) {
    let here = std::panic::Location::caller();
    let report = checkpoint.report();
    let found = report.objects().find(|it| it.address == Ref::as_ptr(&object).addr()).unwrap();
    let last = found.retained_at.first().map(|it| (it.file(), it.line()));
    assert_eq!(last, Some((here.file(), here.line())));
}

#[test]
fn a_report_names_the_line_that_took_an_old_value_from_a_slot() {
    let manager = PoolManager::new();
    let checkpoint = LeakCheckpoint::new();
    let slot = Slot::new(&manager, Ref::new(1));
    let option = OptionSlot::new(&manager, Some(Ref::new(1)));

    assert_retained_here(&checkpoint, slot.swap(Ref::new(2)));
    assert_retained_here(&checkpoint, slot.update(|_| Ref::new(3)));
    let seen = slot.load_ref();
    assert_retained_here(&checkpoint, slot.compare_and_swap(&seen, Ref::new(4)).unwrap());

    assert_retained_here(&checkpoint, option.swap(Some(Ref::new(2))).unwrap());
    assert_retained_here(&checkpoint, option.update(|_| Some(Ref::new(3))).unwrap());
    let seen = option.load_ref().unwrap();
    let expected = Some(Ref::borrowed(&seen));
    assert_retained_here(&checkpoint, option.compare_and_swap(expected, None).unwrap().unwrap());
}

#[test]
fn a_report_names_the_line_that_looked_up_a_node() {
    let checkpoint = LeakCheckpoint::new();
    let (parent, child) = (Node::new(0), Node::new(1));
    child.set_name(Some("child"));
    child.set_tag(Some(1));
    parent.add_child(&child).unwrap();

    assert_retained_here(&checkpoint, child.parent().unwrap());
    assert_retained_here(&checkpoint, parent.first_child().unwrap());
    assert_retained_here(&checkpoint, parent.child_by_name("child").unwrap());
    assert_retained_here(&checkpoint, parent.child_by_tag(1).unwrap());
    assert_retained_here(&checkpoint, parent.find(|_| true).unwrap());
    assert_retained_here(&checkpoint, parent.children().next_back().unwrap());
}
