//! Dependencies that an asset keeps by their handles.

use ebbpool::assets::{LoadErrorKind, LoadState};

use crate::rig::{Rig, becomes, failure, next_events, text};
use crate::support::wait_until;

#[test]
fn the_owner_is_not_loaded_again_when_the_dependency_changes() {
    let rig = Rig::new(2, &[("level", "@atlas"), ("atlas", "&png"), ("png", "1")]);
    let level = rig.load("level");
    let png = level.wait().unwrap().parts[0].handles[0].clone();

    rig.save("png", "2");
    becomes(&png, "2");

    assert_eq!(rig.script.runs(), ["level", "atlas", "png", "png"]);
}

#[test]
fn the_owner_is_ready_once_each_has_loaded_or_failed_and_keeps_no_worker_meanwhile() {
    let rig = Rig::new(2, &[("a", "&slow &missing"), ("slow", "gate:slow"), ("other", "")]);
    let owner = rig.load("a");
    wait_until(|| rig.script.has_reached("slow"));

    text(&rig.load("other"));
    assert!(matches!(owner.state(), LoadState::Loading));

    rig.script.open("slow");
    let states = Vec::from_iter(owner.wait().unwrap().handles.iter().map(|handle| handle.state()));
    assert!(matches!(states[..], [LoadState::Ready, LoadState::Failed(_)]));
}

#[test]
fn a_cycle_of_handles_is_an_error_and_leaves_nothing_behind() {
    let rig = Rig::new(1, &[("me", "&me"), ("a", "&b"), ("b", "@a")]);

    assert!(matches!(failure(&rig.load("me")).kind(), LoadErrorKind::Cycle));
    assert!(matches!(
        failure(&rig.load("a").wait().unwrap().handles[0]).kind(),
        LoadErrorKind::Cycle
    ));

    rig.run_frames_until(|| rig.listed().is_empty());
}

#[test]
fn an_edit_that_closes_a_cycle_of_handles_fails_until_it_is_broken() {
    let rig = Rig::new(1, &[("a", "&b"), ("b", "old")]);
    let a = rig.load("a");
    let b = rig.load("b");
    let events = rig.assets.subscribe();
    text(&a);

    rig.save("b", "@a new");
    assert_eq!(next_events(&events, 1), ["failed b"]);
    assert_eq!(text(&b), "old");

    rig.save("a", "alone");
    becomes(&b, "[alone] new");
}

#[test]
fn cancelling_the_owner_cancels_its_handles_unread() {
    let rig = Rig::new(1, &[("a", "&b &c"), ("b", "gate:b"), ("c", ""), ("last", "")]);
    let owner = rig.load("a");
    wait_until(|| rig.script.has_reached("b"));

    drop(owner);
    rig.script.open("b");
    text(&rig.load("last"));

    assert_eq!(rig.script.runs(), ["a", "b", "last"]);
}

#[test]
fn what_an_unused_owner_held_is_cached_in_place_of_the_owner() {
    let rig = Rig::new(1, &[("top", "@a"), ("a", "&b"), ("b", "size:1000")]);
    text(&rig.load("top"));

    rig.run_frames_until(|| rig.assets.memory_use().unused == 1000);

    assert_eq!(rig.listed(), ["b"]);
}

#[test]
fn a_reload_that_gains_a_handle_waits_for_it() {
    let rig = Rig::new(1, &[("base", "1"), ("a", "@base"), ("new", "@base")]);
    let owner = rig.load("a");
    let events = rig.assets.subscribe();
    text(&owner);

    rig.files.insert("a", "@base &new");
    rig.save("base", "2");

    assert_eq!(next_events(&events, 2), ["new a", "new base"]);
    assert_eq!(owner.wait().unwrap().handles[0].to_ref().unwrap().text, "[2]");
}
