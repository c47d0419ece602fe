//! The cache, and the budget for work in flight.

use ebbpool::Ref;
use ebbpool::assets::{Handle, LoadState, MemoryUse};

use crate::rig::{Doc, Rig, text};
use crate::support::wait_until;

/// The text of a file whose asset takes one megabyte.
const MEGABYTE: &str = "size:1000000";

fn budgeted(megabytes: f64, files: &[(&str, &str)]) -> Rig {
    Rig::with(files, |builder| builder.threads(4).memory_budget((megabytes * 1e6) as u64))
}

#[test]
fn the_least_recently_used_goes_first_and_dies_at_a_barrier() {
    let rig = budgeted(2.5, &["a", "b", "c"].map(|path| (path, MEGABYTE)));

    for path in ["a", "b", "a", "c"] {
        text(&rig.load(path));
    }

    assert_eq!(rig.listed(), ["a", "c"]);
    assert_eq!(rig.script.runs().len(), 3);
    assert_eq!(rig.script.graveyard.count(), 0);

    rig.frame();
    assert_eq!(rig.script.graveyard.count(), 1);
    let MemoryUse { in_use, unused, .. } = rig.assets.memory_use();
    assert_eq!(in_use, 0);
    assert_eq!(unused, 2_000_000);
}

#[test]
fn what_a_handle_a_ref_or_a_dependent_holds_is_never_evicted() {
    let rig = budgeted(0.0, &[("a", "@b"), ("b", MEGABYTE), ("c", MEGABYTE)]);
    let handle = rig.load("a");
    let retained = rig.load("c").wait().unwrap();
    text(&handle);

    assert_eq!(rig.assets.remove_unused(), 0);
    assert_eq!(rig.frame(), 0);
    assert_eq!(rig.listed().len(), 3);
    assert!(Ref::ptr_eq(&retained, &rig.load("c").wait().unwrap()));

    drop((handle, retained));
    rig.run_frames_until(|| rig.script.graveyard.count() == 3);
    assert_eq!(rig.listed().len(), 0);
    assert_eq!(rig.script.runs().len(), 3);
}

#[test]
fn the_dependencies_of_unused_assets_count_against_the_budget() {
    let rig = budgeted(3.5, &[]);

    for name in 0..20 {
        rig.files.insert(format!("small{name}"), format!("@large{name}"));
        rig.files.insert(format!("large{name}"), MEGABYTE);
        text(&rig.load(&format!("small{name}")));
        for _ in 0..2 {
            rig.frame();
        }
    }

    let loaded: u64 = rig.assets.list().iter().map(|info| info.bytes).sum();
    assert!((3_000_000..5_000_000).contains(&loaded), "{loaded}");
}

#[test]
fn remove_unused_takes_a_whole_chain_and_spares_a_frame_that_is_reading() {
    let rig = Rig::new(1, &[("a", "@b"), ("b", "@c"), ("c", "")]);
    let handle = rig.load("a");
    let frame = rig.manager.enter();
    text(&handle);
    drop(handle);

    assert_eq!(rig.assets.remove_unused(), 1);
    rig.manager.advance();
    assert_eq!(rig.script.graveyard.count(), 0);

    drop(frame);
    rig.run_frames_until(|| rig.script.graveyard.count() == 3);
}

#[test]
fn loading_everything_at_once_stays_near_the_budget() {
    let rig = budgeted(8.5, &[]);
    let mut handles = rig.load_many(200, MEGABYTE);
    let count_ready = |handles: &[Handle<Doc>]| -> usize {
        handles.iter().filter(|handle| matches!(handle.state(), LoadState::Ready)).count()
    };

    // Eight fit, and the ninth must wait for a barrier.
    while !handles.is_empty() {
        wait_until(|| count_ready(&handles) >= 8);
        let MemoryUse { in_use, in_flight, .. } = rig.assets.memory_use();
        assert_eq!(in_use, 8_000_000, "{in_flight} in flight");
        assert!(in_flight <= 8_500_000, "{in_flight}");
        handles.retain(|handle| matches!(handle.state(), LoadState::Loading));
        rig.assets.remove_unused();
        rig.frame();
    }

    assert_eq!(rig.script.runs().len(), 200);
    rig.run_frames_until(|| rig.assets.memory_use() == MemoryUse::default());
}

#[test]
fn assets_larger_than_the_budget_load_by_frames_or_by_waiting() {
    let rig = budgeted(0.1, &[("top", "size:1000000 @0 @1 @2 @3 @4 @5 size:1000000")]);
    for name in 0..6 {
        rig.files.insert(name.to_string(), MEGABYTE);
    }

    text(&rig.load("top"));

    let handles = rig.load_many(20, MEGABYTE);
    rig.run_frames_until(|| handles.iter().all(|handle| handle.to_ref().is_some()));
}

#[test]
fn loads_that_are_waited_for_stay_parallel_when_no_frames_run() {
    let gated = [("a", "size:1000000 gate:a"), ("b", "size:1000000 gate:b")];
    let rig = budgeted(2.5, &gated);
    for handle in rig.load_many(3, MEGABYTE).iter() {
        text(handle);
    }

    let a = rig.load("a");
    let b = rig.load("b");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            text(&a);
            text(&b);
        });
        wait_until(|| rig.script.has_reached("a") && rig.script.has_reached("b"));
        for gate in ["a", "b"] {
            rig.script.open(gate);
        }
    });
}

#[test]
fn one_call_and_one_barrier_unload_a_whole_chain_of_refs_and_handles() {
    let files = [
        ("a", "@b &c"),
        ("b", "&d"),
        ("c", "@e"),
        ("d", "@f"),
        ("e", "@kept"),
        ("f", ""),
        ("kept", ""),
    ];
    for manager in [ebbpool::PoolManager::new(), crate::support::budgeted(crate::rig::PATIENCE)] {
        let rig = Rig::on(manager, &files, |builder| builder);
        let kept = rig.load("kept").wait().unwrap();
        text(&rig.load("a"));

        rig.assets.remove_unused();
        rig.manager.end_frame();

        assert_eq!(rig.script.graveyard.count(), 6);
        assert_eq!(rig.listed(), ["kept"]);
        assert!(Ref::ptr_eq(&kept, &rig.load("kept").wait().unwrap()));
    }
}

#[test]
fn idle_workers_destroy_the_thread_bound_values_that_their_loaders_made() {
    let graveyard = crate::support::Graveyard::default();
    let own = graveyard.clone();
    let rig = Rig::with(&[("a", "")], |builder| {
        builder.loader_fn(&[], move |_, _| Ok(ebbpool::ThreadBound::new(own.probe(0))))
    });
    let handle = rig.assets.load::<ebbpool::ThreadBound<crate::support::Probe>>("a");
    handle.wait().unwrap();

    rig.assets.reload("a").unwrap();
    rig.run_frames_until(|| graveyard.count() == 1);

    drop(handle);
    rig.assets.remove_unused();
    rig.run_frames_until(|| graveyard.count() == 2);
}
