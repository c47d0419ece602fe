//! Assets that need other assets.

use std::sync::Mutex;

use ebbpool::Ref;
use ebbpool::assets::{Handle, LoadErrorKind, Priority};
use rayon::prelude::*;

use crate::rig::{Doc, PATIENCE, Rig, chain, failure, text};
use crate::support::wait_until;

#[test]
fn a_diamond_loads_its_base_once_on_any_number_of_threads() {
    for threads in [1, 2, 8] {
        let rig = Rig::new(threads, &[("a", "@b @c"), ("b", "@d"), ("c", "@d"), ("d", "d")]);

        let top = rig.load("a").wait().unwrap();

        assert!(Ref::ptr_eq(&top.parts[0].parts[0], &top.parts[1].parts[0]));
        assert_eq!(top.text, "[[d]] [[d]]");
        assert_eq!(rig.script.runs().len(), 4);
    }
}

#[test]
fn dependencies_load_in_parallel_and_the_waiting_worker_takes_one() {
    let files = [("a", "gate:a @b @c @d"), ("b", "gate:go"), ("c", "gate:go"), ("d", "gate:go")];
    let rig = Rig::new(3, &files);

    // Each of the three workers stops at a gate: in `a`, and in two of its dependencies.
    let top = rig.load("a");
    wait_until(|| rig.script.runs().len() == 3);

    // Only the worker of `a` can take the last dependency.
    rig.script.open("a");
    rig.script.wait_for_run("d");

    rig.script.open("go");
    assert_eq!(text(&top), "[] [] []");
}

#[test]
fn sixty_four_assets_share_a_dependency_whose_loader_uses_par_iter_under_a_lock() {
    static DEVICE: Mutex<()> = Mutex::new(());
    for threads in [1, 2, 8] {
        let rig = Rig::with(&[("base", "")], |builder| {
            let builder = builder.threads(threads).loader_fn(&[], |_, _| {
                let _device = DEVICE.lock().unwrap();
                Ok((0..200_000_u32).into_par_iter().with_max_len(64).map(u64::from).sum::<u64>())
            });
            builder.loader_fn(&[], |_, context| {
                let base: Ref<u64> = context.load_and_wait("base")?;
                drop(DEVICE.lock());
                Ok(u128::from(*base))
            })
        });
        for name in 0..64 {
            rig.files.insert(name.to_string(), "");
        }

        let handles: Vec<Handle<u128>> =
            (0..64).map(|name| rig.assets.load(name.to_string())).collect();

        // The sum of 0..200_000.
        for handle in handles {
            assert_eq!(*handle.wait_timeout(PATIENCE).unwrap().unwrap(), 19_999_900_000);
        }
    }
}

#[test]
fn an_error_shows_the_chain_of_dependencies() {
    let rig = Rig::new(2, &[("a", "@b"), ("b", "@c")]);

    let error = failure(&rig.load("a"));
    assert_eq!(
        error.to_string(),
        r#"cannot load "a", which needs "b", which needs "c": cannot read the file: the source has no such file"#
    );
}

#[test]
fn a_dependency_outside_the_source_is_an_error() {
    let rig = Rig::new(2, &[("out", "@../c")]);

    assert!(matches!(failure(&rig.load("out")).kind(), LoadErrorKind::OutsideSource));
}

#[test]
fn a_loader_may_go_on_without_a_dependency_that_fails() {
    let rig = Rig::new(2, &[("easy", "?c")]);

    assert_eq!(text(&rig.load("easy")), "[none]");
}

#[test]
fn a_cycle_is_an_error_that_shows_its_chain_and_leaves_nothing_behind() {
    let rig = Rig::new(1, &[("top", "@a"), ("a", "@b"), ("b", "@a"), ("me", "@me")]);

    let error = failure(&rig.load("top"));
    assert!(matches!(error.kind(), LoadErrorKind::Cycle));
    assert_eq!(chain(&error), ["top", "a", "b", "a"]);

    assert_eq!(chain(&failure(&rig.load("me"))), ["me", "me"]);

    assert_eq!(rig.listed(), Vec::<String>::new());
}

#[test]
fn a_cycle_that_is_entered_from_two_threads_is_an_error_for_both() {
    for _ in 0..50 {
        let rig = Rig::new(2, &[("a", "gate:go @b"), ("b", "gate:go @a")]);
        let a = rig.load("a");
        let b = rig.load("b");
        wait_until(|| rig.script.runs().len() == 2);

        rig.script.open("go");

        assert_eq!(chain(&failure(&a)), ["a", "b", "a"]);
        assert_eq!(chain(&failure(&b)), ["b", "a", "b"]);
    }
}

#[test]
fn a_chain_loads_up_to_the_limit_and_is_refused_past_it() {
    for threads in [1, 2] {
        let rig = Rig::new(threads, &[("0", "end")]);
        for name in 1..5000 {
            rig.files.insert(name.to_string(), format!("@{}", name - 1));
        }

        let error = failure(&rig.load("4999"));
        assert!(matches!(error.kind(), LoadErrorKind::TooDeep { limit: 100, .. }));
        // The chain has the file itself, 100 dependencies, and the one that was refused.
        assert_eq!(error.chain().len(), 102);

        // Each of the 100 levels adds a pair of brackets.
        assert_eq!(text(&rig.load("100")).len(), "end".len() + 2 * 100);
    }
}

#[test]
fn cancelling_a_load_cancels_its_dependencies_unread() {
    let rig = Rig::new(1, &[("a", "gate:a @b @c"), ("b", ""), ("c", ""), ("last", "")]);
    let top = rig.load("a");
    wait_until(|| rig.listed().len() == 3);

    drop(top);
    rig.script.open("a");
    text(&rig.load("last"));

    assert_eq!(rig.script.runs(), ["a", "last"]);
    assert_eq!(rig.listed(), ["last"]);
}

#[test]
fn raising_a_priority_raises_the_dependencies() {
    let rig = Rig::new(2, &[("a", "gate:a @b"), ("b", ""), ("other", "")]);
    let _busy = rig.occupy();
    let top = rig.load("a");
    wait_until(|| rig.listed().len() == 3);
    let other: Handle<Doc> = rig.assets.load_with_priority("other", Priority(1));

    top.raise_priority(Priority(2));
    rig.script.open("busy");
    text(&other);

    assert_eq!(rig.script.runs(), ["busy", "a", "b", "other"]);
    rig.script.open("a");
}

#[test]
fn a_link_of_a_chain_that_was_too_deep_loads_alone() {
    for threads in [1, 2] {
        let files = [("a", "@b"), ("b", "@c"), ("c", "@d"), ("d", "end")];
        let rig = Rig::with(&files, |builder| builder.threads(threads).max_dependency_depth(2));

        let top = rig.load("a");
        assert_eq!(chain(&failure(&top)), ["a", "b", "c", "d"]);

        assert_eq!([text(&rig.load("c")), text(&rig.load("b"))], ["[end]", "[[end]]"]);
    }
}
