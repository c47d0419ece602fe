//! Destructors that panic, and chains that would overflow the stack.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ebbpool::{AutoreleasePool, Deferred, OptionSlot, Piecemeal, PoolManager, Ref, stack, unsize};

use crate::support::{Graveyard, OnDrop, budgeted, on_drop, on_small_stack, panic_message, size};

#[test]
fn a_panicking_destructor_stops_no_guard_and_the_first_panic_resumes() {
    let mut pool = AutoreleasePool::new();
    let graveyard = Graveyard::default();

    pool.create(graveyard.bomb(1));
    pool.create(graveyard.bomb(2));
    pool.create(graveyard.probe(3));
    assert_eq!(panic_message(|| pool.clear()), "bomb 1");
    assert_eq!(graveyard.ids(), [1, 2, 3]);
    assert_eq!(pool.len(), 0);

    pool.create(graveyard.bomb(4));
    assert_eq!(panic_message(|| drop(pool)), "bomb 4");
    assert_eq!(graveyard.ids(), [1, 2, 3, 4]);
    assert_eq!(stack::depth(), 0);
}

#[test]
fn a_panicking_destructor_stops_no_barrier_and_the_manager_stays_usable() {
    for manager in [PoolManager::new(), budgeted(Duration::MAX)] {
        let graveyard = Graveyard::default();
        let frame = manager.enter();

        frame.create(graveyard.bomb(1));
        frame.create(graveyard.probe(2));
        manager.retire(Ref::new(graveyard.bomb(3)));
        assert_eq!(panic_message(|| frame.end()), "bomb 1");

        manager.enter().create(graveyard.probe(4));
        assert_eq!(manager.end_frame().released, 1);

        manager.retire(Ref::new(graveyard.bomb(5)));
        assert_eq!(panic_message(|| drop(manager)), "bomb 5");
        assert_eq!(graveyard.ids(), [1, 2, 3, 4, 5]);
    }
}

#[test]
fn parents_and_children_may_panic_in_either_order() {
    let graveyard = Graveyard::default();
    let parent_first = Ref::new((graveyard.bomb(1), Ref::new(graveyard.bomb(2))));

    assert_eq!(panic_message(|| drop(parent_first)), "bomb 1");

    let child_first = Ref::new((Ref::new(graveyard.bomb(3)), graveyard.bomb(4)));
    assert_eq!(panic_message(|| drop(child_first)), "bomb 3");
    assert_eq!(graveyard.ids(), [1, 2, 3, 4]);
}

#[test]
fn a_guard_that_drains_while_its_thread_unwinds_adds_no_panic() {
    let graveyard = Graveyard::default();
    let work = |pool: &ebbpool::Pool| {
        pool.create(graveyard.bomb(1));
        panic!("the work failed");
    };

    assert_eq!(panic_message(|| AutoreleasePool::scope(work)), "the work failed");

    drop(Ref::new(graveyard.probe(2)));
    assert_eq!(graveyard.ids(), [1, 2]);
}

#[test]
fn a_later_panic_whose_payload_panics_too_is_contained() {
    let pool = AutoreleasePool::new();
    let graveyard = Graveyard::default();
    let payload = on_drop(|| std::panic::resume_unwind(Box::new(())));

    pool.create(graveyard.bomb(1));
    pool.create(on_drop(move || std::panic::resume_unwind(Box::new(payload))));
    pool.create(graveyard.probe(2));

    assert_eq!(panic_message(|| drop(pool)), "bomb 1");
    assert_eq!(graveyard.ids(), [1, 2]);
}

#[test]
fn a_later_panic_in_a_notice_whose_payload_panics_too_is_forgotten() {
    let root = ebbpool::scene::Node::new(0);
    for id in 1..4 {
        root.add_child(&ebbpool::scene::Node::new(id)).unwrap();
    }
    let notice = |node: &ebbpool::scene::Node<u32>, _| match *node.data() {
        0 => panic!("the first"),
        _ => std::panic::resume_unwind(Box::new(on_drop(|| panic!("the payload's")))),
    };

    assert_eq!(panic_message(|| root.enter(notice)), "the first");
    assert!(root.children().all(|child| child.is_running()));
}

#[test]
fn an_item_that_panics_does_not_end_its_piecemeal_collection() {
    let graveyard = Graveyard::default();
    let items: Piecemeal<Vec<OnDrop>> =
        Piecemeal::new((1..4).map(|id| graveyard.bomb(id)).collect());

    assert_eq!(panic_message(|| drop(items)), "bomb 1");
    assert_eq!(graveyard.ids(), [1, 2, 3]);
}

type Link = Ref<dyn Send + Sync>;

/// Builds a chain in which `wrap` holds each link's successor, and has `end` destroy it.
fn destroy_chain<T: Send + Sync + 'static>(len: usize, wrap: fn(Link) -> T, end: fn(Link)) {
    struct Counted(std::sync::Arc<AtomicUsize>);
    impl Drop for Counted {
        fn drop(&mut self) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }
    on_small_stack(move || {
        let deaths: std::sync::Arc<AtomicUsize> = Default::default();
        let mut head: Link = unsize!(Ref::new(()) => dyn Send + Sync);
        for _ in 0..len {
            head = unsize!(Ref::new((Counted(deaths.clone()), wrap(head))) => dyn Send + Sync);
        }
        end(head);
        assert_eq!(deaths.load(Ordering::Relaxed), len);
    });
}

#[test]
fn a_million_links_die_on_a_64_kib_stack() {
    struct Node(#[expect(dead_code)] Option<Ref<Node>>);

    on_small_stack(|| {
        let tail = Ref::new(Node(None));
        let weak = Ref::downgrade(&tail);
        let head = (0..size(1_000_000, 100)).fold(tail, |next, _| Ref::new(Node(Some(next))));

        drop(head);
        assert_eq!(weak.strong_count(), 0);
    });
}

#[test]
fn a_chain_dies_in_bounded_stack_whoever_releases_its_head() {
    let ends: [fn(Link); 4] = [
        drop,
        |head| _ = AutoreleasePool::new().autorelease(head),
        |head| PoolManager::new().retire(head),
        |head| {
            let manager = budgeted(Duration::from_millis(1));
            manager.retire(head);
            while manager.end_frame().backlog > 0 {}
        },
    ];
    for end in ends {
        destroy_chain(size(50_000, 60), |next| next, end);
    }
}

#[test]
fn a_chain_dies_in_bounded_stack_whatever_holds_its_links() {
    const LEN: usize = size(3000, 30);

    destroy_chain(LEN, |next| on_drop(move || _ = AutoreleasePool::new().autorelease(next)), drop);
    destroy_chain(LEN, |next| Ref::<[Link]>::from([next]), drop);
    destroy_chain(LEN, |next| Piecemeal::new(vec![next]), drop);
    destroy_chain(LEN, |next| Deferred::new(&PoolManager::new(), next), drop);
    destroy_chain(LEN, |next| OptionSlot::new(&PoolManager::new(), Some(next)), drop);
    let in_manager = |next: Link| -> PoolManager {
        let manager = PoolManager::new();
        manager.retire(next);
        manager
    };
    destroy_chain(LEN, in_manager, drop);
    let by_barrier = |next: Link| -> OnDrop {
        on_drop(move || {
            let manager = budgeted(Duration::MAX);
            manager.retire(next);
            manager.end_frame();
        })
    };
    destroy_chain(LEN, by_barrier, drop);
}

#[test]
fn a_chain_of_managers_that_each_have_a_backlog_dies_in_bounded_stack() {
    let graveyard = Graveyard::default();
    let mut head = None;

    for id in 0..size(1000, 30) {
        let manager = budgeted(Duration::ZERO);
        manager.retire(Ref::new(Ref::new((head, graveyard.probe(id)))));
        assert_eq!(manager.end_frame().backlog, 1);

        head = Some(manager);
    }
    on_small_stack(|| drop(head));

    assert_eq!(graveyard.count(), size(1000, 30));
}

#[test]
fn a_guard_inside_a_destructor_resumes_its_own_panic_there() {
    let graveyard = Graveyard::default();
    let bomb = graveyard.bomb(1);
    let (sender, caught) = std::sync::mpsc::channel::<String>();
    let guarded = move || panic_message(|| _ = AutoreleasePool::new().create(bomb));

    drop(Ref::new(on_drop(move || sender.send(guarded()).unwrap())));
    assert_eq!(caught.recv().unwrap(), "bomb 1");
}

#[test]
fn a_guard_at_any_depth_of_a_chain_drains_what_its_destructors_autorelease() {
    let link = |next: Link| -> (OnDrop, Link) {
        let guarded = || {
            let graveyard = Graveyard::default();
            let leaf = Ref::new(graveyard.probe(1));
            AutoreleasePool::new().create(on_drop(move || Ref::autorelease(leaf)));
            assert_eq!(graveyard.ids(), [1]);
        };
        (on_drop(guarded), next)
    };
    destroy_chain(size(100, 30), link, drop);
}

#[test]
fn the_first_panic_resumes_though_a_later_one_unwinds_through_a_guard() {
    let pool = AutoreleasePool::new();
    let graveyard = Graveyard::default();

    pool.create(graveyard.bomb(1));
    pool.create(on_drop(|| {
        let inner = AutoreleasePool::new();
        inner.create(0);
        panic!("the second");
    }));

    assert_eq!(panic_message(|| drop(pool)), "bomb 1");
}
