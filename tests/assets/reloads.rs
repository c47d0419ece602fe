//! Reloads, and what frames see of them.

use std::sync::mpsc::Receiver;
use std::thread;

use ebbpool::assets::{Event, Handle, LoadState, Priority};
use ebbpool::{Frame, Ref};

use crate::rig::{Doc, Rig, becomes, failure, next, text};
use crate::support::wait_until;

#[test]
fn an_asset_and_its_dependents_change_in_one_frame() {
    let rig: Rig = Rig::new(2, &[("skin", "1"), ("model", "@skin"), ("late", "@skin")]);
    let (skin, model, events) = (rig.load("skin"), rig.load("model"), rig.assets.subscribe());
    text(&model);
    let before: Frame = rig.manager.enter();
    rig.files.insert("model", "@skin gate:model");
    rig.save("skin", "2");
    wait_until(|| rig.script.runs().len() == 4);
    assert_eq!(text(&skin), "1");
    rig.script.open("model");
    assert_eq!(next(&events, 2), ["new model", "new skin"]);

    let late: Handle<Doc> = rig.load("late").on_loaded(|doc| assert_eq!(doc.unwrap().text, "[2]"));
    text(&late);
    let seen = |frame: &Frame| [&skin, &model, &late].map(|doc| Some(doc.get(frame)?.text.clone()));
    assert_eq!(seen(&before), [Some("1".into()), Some("[1]".into()), None]);
    assert_eq!(rig.assets.update(&before), 0);
    before.end();
    assert_eq!(seen(&rig.manager.enter()), ["2", "[2]", "[2]"].map(|text| Some(text.into())));
    wait_until(|| rig.frame() == 1);
}

#[test]
fn a_failed_reload_keeps_the_last_good_values_of_all_that_it_touches() {
    let rig: Rig = Rig::new(2, &[("a/skin", "1"), ("a/model", "@a/skin"), ("a/other", "1")]);
    let handles: [Handle<Doc>; 3] = ["a/skin", "a/model", "a/other"].map(|path| rig.load(path));
    let (texts, events) = (|| handles.each_ref().map(text), rig.assets.subscribe());
    texts();
    for (path, text) in [("a/skin", "2"), ("a/model", "@a/skin @extra"), ("a/other", "2")] {
        rig.files.insert(path, text);
    }
    rig.assets.reload("a").unwrap();
    assert_eq!(next(&events, 2), ["failed a/model", "new a/other"]);
    assert_eq!(texts(), ["1", "[1]", "2"]);

    rig.save("extra", "x");
    assert_eq!(next(&events, 2), ["new a/model", "new a/skin"]);
    assert_eq!(texts(), ["2", "[2] [x]", "2"]);
}

#[test]
fn once_a_file_is_mended_the_same_handle_becomes_ready() {
    let cases = [("@b", "fail", "b"), ("fail", "", "a"), ("@b", "@a", "b"), ("@c", "", "c")];
    for (a, b, mended) in cases {
        let rig: Rig = Rig::new(2, &[("a", a), ("b", b)]);
        let handle: Handle<Doc> = rig.load("a");
        failure(&handle);
        rig.save(mended, "mended");
        wait_until(|| matches!(handle.state(), LoadState::Ready));
        assert!(text(&handle).contains("mended"));
    }
}

#[test]
fn mending_one_end_of_a_cycle_mends_the_other() {
    let rig: Rig = Rig::new(1, &[("a", "@b"), ("b", "@a")]);
    let a: Handle<Doc> = rig.load("a");
    failure(&a);
    let b: Handle<Doc> = rig.load("b");
    rig.save("a", "mended");
    wait_until(|| b.to_ref().is_some_and(|doc| doc.text == "[mended]"));
}

#[test]
fn a_cycle_that_is_mended_before_it_is_found_does_not_spin() {
    let rig: Rig = Rig::new(1, &[("a", "@b"), ("b", "gate:b @c"), ("c", "@a")]);
    let handle: Handle<Doc> = rig.load("a");
    wait_until(|| rig.script.has_reached("b"));
    rig.save("a", "mended");
    rig.script.open("b");
    assert_eq!(text(&handle), "mended");
}

#[test]
fn a_change_during_the_first_load_wins() {
    let rig: Rig = Rig::new(1, &[("a", "gate:a old")]);
    let handle: Handle<Doc> = rig.load("a");
    rig.script.wait_for_run("a");
    rig.save("a", "new");
    rig.script.open("a");
    assert_eq!(text(&handle), "new");
}

#[test]
fn a_cached_asset_is_evicted_rather_than_reloaded_and_a_dropped_dependency_is_let_go() {
    let rig: Rig = Rig::new(1, &[("a", "@b"), ("b", "1"), ("cached", "@b")]);
    let (handle, events) = (rig.load("a"), rig.assets.subscribe());
    text(&rig.load("cached"));
    rig.save("b", "2");
    assert_eq!((next(&events, 2).len(), rig.listed()), (2, vec!["a".into(), "b".into()]));
    rig.save("a", "alone");
    assert_eq!((next(&events, 1).len(), text(&handle)), (1, "alone".into()));
    assert!(!rig.assets.list()[1].is_in_use);
}

/// Files depend only on those with lower numbers, but which they are keeps changing.
#[test]
fn under_random_saves_loads_and_drops_no_frame_sees_a_mix_and_the_last_save_wins() {
    const FILES: usize = 8;
    for seed in 0..30 {
        println!("seed {seed}");
        let rig: Rig = Rig::with(&[], |builder| {
            builder.threads(1 + seed as usize % 3).memory_budget(seed % 2 * 2000)
        });
        let mut random: fastrand::Rng = fastrand::Rng::with_seed(seed);
        let mut files: [Vec<usize>; FILES] = Default::default();
        let mut save = |random: &mut fastrand::Rng, name: usize, may_fail: bool| {
            files[name] = (0..name).filter(|_| random.u8(..3) == 0).collect();
            let needs: String = files[name].iter().map(|other| format!("@{other} ")).collect();
            let last: &str = if may_fail && random.u8(..6) == 0 { "fail" } else { "" };
            rig.save(
                &name.to_string(),
                &format!("{name} v{} {needs} {last}", u32::from(may_fail) * random.u32(1..)),
            );
        };
        (0..FILES).for_each(|name| save(&mut random, name, true));
        let mut held: [Option<Handle<Doc>>; FILES] = Default::default();
        for _ in 0..400 {
            let name: usize = random.usize(..FILES);
            match random.u8(..8) {
                0 => save(&mut random, name, true),
                1 => held[name] = None,
                2 | 3 => held[name] = Some(rig.load(&name.to_string())),
                _ => thread::yield_now(),
            }
            let frame: Frame = rig.manager.enter();
            for doc in held.iter().flatten().filter_map(|handle| handle.get(&frame)) {
                for part in &doc.parts {
                    let own = held[part.text[..1].parse::<usize>().unwrap()].as_ref();
                    let own = own.and_then(|handle| handle.get(&frame));
                    assert!(own.is_none_or(|own| own.text == part.text), "a mix");
                }
            }
            rig.assets.update(&frame);
            frame.end();
        }
        (0..FILES).for_each(|name| save(&mut random, name, false));
        let mut expected: Vec<String> = Vec::new();
        for (name, needs) in files.iter().enumerate() {
            let parts: String =
                needs.iter().map(|&other| format!(" [{}]", expected[other])).collect();
            expected.push(format!("{name} v0{parts}"));
            let handle: Handle<Doc> = rig.load(&name.to_string());
            wait_until(|| {
                (rig.frame(), handle.to_ref().is_some_and(|doc| doc.text == expected[name])).1
            });
        }
        drop(held);
        wait_until(|| (rig.assets.remove_unused(), rig.frame(), rig.listed().is_empty()).2);
    }
}

#[test]
fn a_change_reaches_a_load_whose_dependency_was_evicted_while_nobody_wanted_it() {
    let rig: Rig = Rig::new(1, &[("top", "=mid gate:top"), ("mid", "=leaf"), ("leaf", "1")]);
    let first: Handle<Doc> = rig.load("top");
    wait_until(|| rig.script.has_reached("top"));
    drop(first);
    assert_eq!(rig.assets.remove_unused(), 2);
    rig.save("leaf", "2");
    let second: Handle<Doc> = rig.load("top");
    rig.script.open("top");
    assert_eq!(text(&second), "[[2]]");
}

#[test]
fn a_change_reaches_a_load_that_ended_after_its_handle_had_gone() {
    let files = [("top", "=mid gate:top"), ("mid", "=leaf size:1000"), ("leaf", "1"), ("next", "")];
    let rig: Rig = Rig::with(&files, |builder| builder.threads(1).memory_budget(2100));
    let first: Handle<Doc> = rig.load("top");
    wait_until(|| rig.script.has_reached("top"));
    drop(first);
    rig.script.open("top");
    let _next: Ref<Doc> = rig.load("next").wait().unwrap();
    rig.save("leaf", "2");
    assert_eq!(text(&rig.load("top")), "[[2]]");
}

#[test]
fn a_mended_file_waits_for_an_asset_that_was_made_without_it() {
    let rig: Rig = Rig::new(1, &[("in/model", "?in/skin"), ("in/skin", "fail"), ("last", "")]);
    let (model, skin): (Handle<Doc>, Handle<Doc>) = (rig.load("in/model"), rig.load("in/skin"));
    let events: Receiver<Event> = rig.assets.subscribe();
    text(&model);
    rig.files.insert("in/model", "?in/skin fail");
    rig.save("in/skin", "1");
    assert_eq!(next(&events, 1), ["failed in/model"]);
    text(&rig.assets.load_with_priority("last", Priority::LOW));
    assert!(skin.to_ref().is_none(), "a mix");
    rig.save("in/model", "?in/skin");
    assert_eq!(next(&events, 2), ["new in/model", "new in/skin"]);
}

#[test]
fn a_handle_that_is_mended_beside_a_failed_reload_gets_its_event() {
    let rig: Rig = Rig::new(1, &[("skin", "1"), ("model", "@skin"), ("hat", "@skin fail")]);
    let (model, hat): (Handle<Doc>, Handle<Doc>) = (rig.load("model"), rig.load("hat"));
    let events: Receiver<Event> = rig.assets.subscribe();
    text(&model);
    failure(&hat);
    rig.files.insert("model", "@skin fail");
    rig.files.insert("hat", "@skin");
    rig.save("skin", "2");
    assert_eq!(next(&events, 2), ["failed model", "new hat"]);
    assert_eq!(text(&hat), "[1]");
}

#[test]
fn an_urgent_load_does_not_wait_behind_the_queue_for_the_rest_of_a_reload() {
    let rig: Rig = Rig::new(1, &[("skin", "1"), ("idle", "@skin"), ("urgent", "@skin")]);
    let idle: Handle<Doc> = rig.assets.load_with_priority("idle", Priority::LOW);
    text(&idle);
    let _busy: Handle<Doc> = rig.occupy();
    let queued: Vec<Handle<Doc>> = rig.load_many(3, "");
    queued.iter().for_each(|handle| handle.raise_priority(Priority(1)));
    rig.save("skin", "2");
    let urgent: Handle<Doc> = rig.assets.load_with_priority("urgent", Priority::HIGH);
    rig.script.open("busy");
    assert_eq!(text(&urgent), "[2]");
    assert_eq!(rig.script.runs()[3..6], ["urgent", "skin", "idle"]);
}

#[test]
fn a_broken_asset_holds_back_only_what_it_was_made_from_until_it_is_mended_or_gone() {
    for is_mended in [true, false] {
        let rig =
            Rig::new(2, &[("hero", "1"), ("tree", "1"), ("one", "@hero @tree"), ("two", "@hero")]);
        let (one, two, events) = (rig.load("one"), rig.load("two"), rig.assets.subscribe());
        _ = (text(&one), text(&two));
        rig.save("two", "@hero fail");
        assert_eq!(next(&events, 1), ["failed two"]);
        ["hero", "tree"].iter().for_each(|path| rig.files.insert(path, "2"));
        rig.assets.reload("").unwrap();
        assert_eq!(next(&events, 3), ["failed two", "new one", "new tree"]);
        assert_eq!([text(&one), text(&two)], ["[1] [2]", "[1]"]);
        if is_mended {
            rig.save("two", "@hero");
        } else {
            drop(two);
        }
        becomes(&one, "[2] [2]");
    }
}

#[test]
fn a_broken_dependency_does_not_hold_back_its_owners_other_changes() {
    let rig = Rig::new(1, &[("in/a", "1"), ("in/b", "1"), ("top", "@in/a @in/b")]);
    let (top, events) = (rig.load("top"), rig.assets.subscribe());
    text(&top);
    rig.files.insert("in/a", "fail");
    rig.files.insert("in/b", "2");
    rig.assets.reload("in").unwrap();
    assert_eq!(next(&events, 3), ["failed in/a", "new in/b", "new top"]);
    assert_eq!(text(&top), "[1] [2]");
}

#[test]
fn a_failed_reload_is_tried_again_when_a_file_far_below_its_new_dependency_is_mended() {
    let rig = Rig::new(1, &[("top", "1"), ("new", "@mid"), ("mid", "@leaf"), ("leaf", "fail")]);
    let (top, events) = (rig.load("top"), rig.assets.subscribe());
    text(&top);
    rig.save("top", "@new");
    assert_eq!(next(&events, 1), ["failed top"]);
    assert_eq!(rig.listed(), ["top"]);
    rig.save("leaf", "2");
    becomes(&top, "[[[2]]]");
}

#[test]
fn a_new_dependency_is_made_from_the_last_good_value_of_what_breaks_in_the_same_reload() {
    let rig = Rig::new(1, &[("in/top", "1"), ("new", "@in/leaf"), ("in/leaf", "1")]);
    let (top, leaf) = (rig.load("in/top"), rig.load("in/leaf"));
    _ = (text(&top), text(&leaf));
    rig.files.insert("in/top", "@new");
    rig.files.insert("in/leaf", "fail");
    rig.assets.reload("in").unwrap();
    becomes(&top, "[[1]]");
}

#[test]
fn what_a_broken_asset_held_back_reloads_though_it_goes_during_another_reload() {
    let rig = Rig::new(1, &[("hero", "1"), ("pack", "@hero"), ("other", "1")]);
    let (hero, pack, other) = (rig.load("hero"), rig.load("pack"), rig.load("other"));
    let (_, events) = ([text(&pack), text(&other)], rig.assets.subscribe());
    rig.files.insert("pack", "fail");
    rig.save("hero", "2");
    assert_eq!(next(&events, 1), ["failed pack"]);
    rig.save("other", "gate:other");
    drop(pack);
    rig.script.open("other");
    becomes(&hero, "2");
}

#[test]
fn an_asset_that_is_loaded_again_and_breaks_again_holds_nothing_back_once_it_has_gone() {
    let rig = Rig::new(1, &[("hero", "1"), ("a", "@hero"), ("b", "@hero")]);
    let (hero, a, b) = (rig.load("hero"), rig.load("a"), rig.load("b"));
    let (_, events) = ([text(&a), text(&b)], rig.assets.subscribe());
    rig.files.insert("a", "fail");
    rig.files.insert("b", "fail");
    rig.save("hero", "2");
    assert_eq!(next(&events, 2), ["failed a", "failed b"]);
    drop(a);
    assert_eq!(next(&events, 1), ["failed b"]);
    rig.files.insert("a", "@hero");
    let a = rig.load("a");
    text(&a);
    rig.files.insert("a", "fail");
    drop(b);
    assert_eq!(next(&events, 1), ["failed a"]);
    drop(a);
    becomes(&hero, "2");
}

#[test]
fn a_cached_asset_goes_with_the_held_back_value_that_it_was_made_from() {
    let rig = Rig::new(2, &[("hero", "1"), ("pack", "=hero"), ("user", "=hero"), ("other", "1")]);
    let (pack, other) = (rig.load("pack"), rig.load("other"));
    let (_, events) = ([text(&pack), text(&other)], rig.assets.subscribe());
    rig.files.insert("pack", "fail");
    rig.save("hero", "2");
    assert_eq!(next(&events, 1), ["failed pack"]);
    assert_eq!(text(&rig.load("user")), "[1]");
    rig.save("other", "gate:other");
    drop(pack);
    let seen = [text(&rig.load("hero")), text(&rig.load("user"))];
    rig.script.open("other");
    assert_eq!(seen, ["2", "[2]"]);
}

#[test]
fn a_cached_asset_does_not_keep_a_broken_one_holding_others_back() {
    let rig = Rig::new(1, &[("hero", "1"), ("pack", "@hero"), ("user", "@pack")]);
    let (hero, pack, events) = (rig.load("hero"), rig.load("pack"), rig.assets.subscribe());
    text(&pack);
    rig.files.insert("pack", "fail");
    rig.save("hero", "2");
    assert_eq!(next(&events, 1), ["failed pack"]);
    assert_eq!(text(&rig.load("user")), "[[1]]");
    drop(pack);
    wait_until(|| (rig.frame(), text(&hero) == "2").1);
}

#[test]
fn an_asset_that_only_a_ref_holds_is_in_use_through_every_change() {
    let rig = Rig::new(1, &[("a", "1")]);
    let handle = rig.load("a");
    let (kept, events) = (handle.wait().unwrap(), rig.assets.subscribe());
    drop(handle);
    for round in ["2", "3"] {
        assert!(rig.assets.list()[0].is_in_use);
        rig.save("a", round);
        assert_eq!(next(&events, 1), ["new a"]);
        (0..2).for_each(|_| _ = rig.frame());
    }
    drop(kept);
    assert!(!rig.assets.list()[0].is_in_use);
}

#[test]
fn a_first_load_shows_at_once_in_a_frame_that_sees_its_dependencys_reload() {
    for barriers in [0, 3] {
        let rig = Rig::new(1, &[("skin", "1"), ("model", "@skin")]);
        let (skin, events) = (rig.load("skin"), rig.assets.subscribe());
        text(&skin);
        rig.save("skin", "2");
        next(&events, 1);
        (0..barriers).for_each(|_| _ = rig.frame());
        let (frame, model) = (rig.manager.enter(), rig.load("model"));
        text(&model);
        assert_eq!(model.get(&frame).unwrap().text, "[2]");
    }
}

#[test]
fn a_handle_is_ready_as_soon_as_a_frame_sees_it() {
    let rig = Rig::new(1, &[]);
    for name in (0..2000).map(|name| name.to_string()) {
        rig.files.insert(&name, "");
        let (frame, handle) = (rig.manager.enter(), rig.load(&name));
        wait_until(|| handle.get(&frame).is_some());
        assert!(matches!(handle.state(), LoadState::Ready));
    }
}

#[test]
fn a_frame_held_across_a_reload_an_eviction_and_a_fresh_load_sees_no_mix() {
    let rig = Rig::new(1, &[("skin", "1"), ("model", "=skin"), ("other", "x")]);
    let (model, events) = (rig.load("model"), rig.assets.subscribe());
    text(&model);
    let old = rig.manager.enter();
    rig.save("model", "bare");
    next(&events, 1);
    assert_eq!(rig.assets.remove_unused(), 1);
    rig.save("skin", "2");
    let (skin, other) = (rig.load("skin"), rig.load("other"));
    _ = (text(&skin), text(&other));
    assert_eq!(model.get(&old).unwrap().text, "[1]");
    assert!(skin.get(&old).is_none() && other.get(&old).is_some());
    old.end();
    assert_eq!(skin.get(&rig.manager.enter()).unwrap().text, "2");
}

#[test]
fn a_reader_gives_a_reload_to_the_first_frame_that_sees_it() {
    let rig = Rig::new(1, &[("a", "1")]);
    let (handle, events, mut reader) =
        (rig.load("a"), rig.assets.subscribe(), rig.assets.event_reader());
    text(&handle);
    let old = rig.manager.enter();
    rig.save("a", "2");
    next(&events, 1);
    assert_eq!(reader.read(&old).count(), 0);
    old.end();
    let new = rig.manager.enter();
    assert_eq!([reader.read(&new).count(), reader.read(&new).count()], [1, 0]);
}
