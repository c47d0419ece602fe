//! Reloads, and what frames see of them.

use std::thread;

use ebbpool::Frame;
use ebbpool::assets::{Handle, LoadState, Priority};

use crate::rig::{Doc, Rig, failure, next_events, text};
use crate::support::wait_until;

#[test]
fn an_asset_and_its_dependents_change_in_one_frame() {
    let rig = Rig::new(2, &[("skin", "1"), ("model", "@skin"), ("late", "@skin")]);
    let skin = rig.load("skin");
    let model = rig.load("model");
    let events = rig.assets.subscribe();
    text(&model);
    let before = rig.manager.enter();

    // The new skin is not published until the model has reloaded too.
    rig.files.insert("model", "@skin gate:model");
    rig.save("skin", "2");
    wait_until(|| rig.script.runs().len() == 4);
    assert_eq!(text(&skin), "1");

    rig.script.open("model");
    assert_eq!(next_events(&events, 2), ["new model", "new skin"]);

    let late = rig.load("late").on_loaded(|doc| assert_eq!(doc.unwrap().text, "[2]"));
    text(&late);
    let seen = |frame: &Frame| [&skin, &model, &late].map(|doc| Some(doc.get(frame)?.text.clone()));
    assert_eq!(seen(&before), [Some("1".into()), Some("[1]".into()), None]);
    assert_eq!(rig.assets.update(&before), 0);

    before.end();
    assert_eq!(seen(&rig.manager.enter()), ["2", "[2]", "[2]"].map(|text| Some(text.into())));
    wait_until(|| rig.frame() == 1);
}

#[test]
fn once_a_file_is_mended_the_same_handle_becomes_ready() {
    // Each case is the text of `a`, the text of `b`, and the file to mend.
    let cases = [("@b", "fail", "b"), ("fail", "", "a"), ("@b", "@a", "b"), ("@c", "", "c")];
    for (a, b, mended) in cases {
        let rig = Rig::new(2, &[("a", a), ("b", b)]);
        let handle = rig.load("a");
        failure(&handle);

        rig.save(mended, "mended");

        wait_until(|| matches!(handle.state(), LoadState::Ready));
        assert!(text(&handle).contains("mended"));
    }
}

#[test]
fn mending_one_end_of_a_cycle_mends_the_other() {
    let rig = Rig::new(1, &[("a", "@b"), ("b", "@a")]);
    let a = rig.load("a");
    failure(&a);
    let b = rig.load("b");

    rig.save("a", "mended");

    wait_until(|| b.to_ref().is_some_and(|doc| doc.text == "[mended]"));
}

#[test]
fn a_cycle_that_is_mended_before_it_is_found_does_not_spin() {
    let rig = Rig::new(1, &[("a", "@b"), ("b", "gate:b @c"), ("c", "@a")]);
    let handle = rig.load("a");
    wait_until(|| rig.script.has_reached("b"));

    rig.save("a", "mended");
    rig.script.open("b");

    assert_eq!(text(&handle), "mended");
}

#[test]
fn a_change_during_the_first_load_wins() {
    let rig = Rig::new(1, &[("a", "gate:a old")]);
    let handle = rig.load("a");
    rig.script.wait_for_run("a");

    rig.save("a", "new");
    rig.script.open("a");

    assert_eq!(text(&handle), "new");
}

#[test]
fn a_cached_asset_is_evicted_rather_than_reloaded_and_a_dropped_dependency_is_let_go() {
    let rig = Rig::new(1, &[("a", "@b"), ("b", "1"), ("cached", "@b")]);
    let handle = rig.load("a");
    let events = rig.assets.subscribe();
    text(&rig.load("cached"));

    rig.save("b", "2");
    assert_eq!(next_events(&events, 2).len(), 2);
    assert_eq!(rig.listed(), ["a", "b"]);

    rig.save("a", "alone");
    assert_eq!(next_events(&events, 1).len(), 1);
    assert_eq!(text(&handle), "alone");
    assert!(!rig.assets.list()[1].is_in_use);
}

/// Files depend only on those with lower numbers, but which they are keeps changing.
#[test]
fn under_random_saves_loads_and_drops_no_frame_sees_a_mix_and_the_last_save_wins() {
    const FILES: usize = 8;
    for seed in 0..30 {
        println!("seed {seed}");
        let rig = Rig::with(&[], |builder| {
            builder.threads(1 + seed as usize % 3).memory_budget(seed % 2 * 2000)
        });
        let mut random = fastrand::Rng::with_seed(seed);
        // An asset that fails keeps its old parts, so only the plays without failures can check for a mix.
        let may_break = seed % 4 == 3;

        // The dependencies of each file.
        let mut files: [Vec<usize>; FILES] = Default::default();
        // A file's text is its name, a version and its dependencies. The last saves cannot fail, and have version 0.
        let mut save = |random: &mut fastrand::Rng, name: usize, may_fail: bool| {
            files[name] = (0..name).filter(|_| random.u8(..3) == 0).collect();
            let needs: String = files[name].iter().map(|other| format!("@{other} ")).collect();
            let last = if may_break && may_fail && random.u8(..6) == 0 { "fail" } else { "" };
            let version = u32::from(may_fail) * random.u32(1..);
            rig.save(&name.to_string(), &format!("{name} v{version} {needs} {last}"));
        };
        for name in 0..FILES {
            save(&mut random, name, true);
        }

        let mut held: [Option<Handle<Doc>>; FILES] = Default::default();
        for _ in 0..400 {
            let name = random.usize(..FILES);
            match random.u8(..8) {
                0 => save(&mut random, name, true),
                1 => held[name] = None,
                2 | 3 => held[name] = Some(rig.load(&name.to_string())),
                _ => thread::yield_now(),
            }

            // A dependency must have the same text inside an asset as it has through its own handle.
            let frame = rig.manager.enter();
            for doc in held.iter().flatten().filter_map(|handle| handle.get(&frame)) {
                for part in &doc.parts {
                    let part_name: usize = part.text[..1].parse().unwrap();
                    let own = held[part_name].as_ref();
                    let own = own.and_then(|handle| handle.get(&frame));
                    assert!(may_break || own.is_none_or(|own| own.text == part.text), "a mix");
                }
            }
            rig.assets.update(&frame);
            frame.end();
        }

        for name in 0..FILES {
            save(&mut random, name, false);
        }
        let mut expected: Vec<String> = Vec::new();
        for (name, needs) in files.iter().enumerate() {
            let parts: String =
                needs.iter().map(|&other| format!(" [{}]", expected[other])).collect();
            expected.push(format!("{name} v0{parts}"));
            let handle = rig.load(&name.to_string());
            rig.run_frames_until(|| handle.to_ref().is_some_and(|doc| doc.text == expected[name]));
        }

        drop(held);
        rig.unload_until(|| rig.listed().is_empty());
    }
}

#[test]
fn a_change_reaches_a_load_whose_dependency_was_evicted_while_nobody_wanted_it() {
    let rig = Rig::new(1, &[("top", "=mid gate:top"), ("mid", "=leaf"), ("leaf", "1")]);
    let first = rig.load("top");
    wait_until(|| rig.script.has_reached("top"));
    drop(first);
    assert_eq!(rig.assets.remove_unused(), 2);

    rig.save("leaf", "2");
    let second = rig.load("top");
    rig.script.open("top");

    assert_eq!(text(&second), "[[2]]");
}

#[test]
fn a_change_reaches_a_load_that_ended_after_its_handle_had_gone() {
    let files = [("top", "=mid gate:top"), ("mid", "=leaf size:1000"), ("leaf", "1"), ("next", "")];
    let rig = Rig::with(&files, |builder| builder.threads(1).memory_budget(2100));
    let first = rig.load("top");
    wait_until(|| rig.script.has_reached("top"));
    drop(first);
    rig.script.open("top");
    let _next = rig.load("next").wait().unwrap();

    rig.save("leaf", "2");

    assert_eq!(text(&rig.load("top")), "[[2]]");
}

#[test]
fn an_urgent_load_does_not_wait_behind_the_queue_for_the_rest_of_a_reload() {
    let rig = Rig::new(1, &[("skin", "1"), ("idle", "@skin"), ("urgent", "@skin")]);
    let idle: Handle<Doc> = rig.assets.load_with_priority("idle", Priority::LOW);
    text(&idle);
    let _busy = rig.occupy();
    let queued = rig.load_many(3, "");
    for handle in &queued {
        handle.raise_priority(Priority(1));
    }

    rig.save("skin", "2");
    let urgent: Handle<Doc> = rig.assets.load_with_priority("urgent", Priority::HIGH);
    rig.script.open("busy");

    assert_eq!(text(&urgent), "[2]");
    assert_eq!(rig.script.runs()[3..6], ["urgent", "skin", "idle"]);
}

#[test]
fn an_asset_that_only_a_ref_holds_is_in_use_through_every_change() {
    let rig = Rig::new(1, &[("a", "1")]);
    let handle = rig.load("a");
    let kept = handle.wait().unwrap();
    let events = rig.assets.subscribe();
    drop(handle);

    for round in ["2", "3"] {
        assert!(rig.assets.list()[0].is_in_use);
        rig.save("a", round);
        assert_eq!(next_events(&events, 1), ["new a"]);
        for _ in 0..2 {
            rig.frame();
        }
    }

    drop(kept);
    assert!(!rig.assets.list()[0].is_in_use);
}

#[test]
fn a_first_load_shows_at_once_in_a_frame_that_sees_its_dependencys_reload() {
    for barriers in [0, 3] {
        let rig = Rig::new(1, &[("skin", "1"), ("model", "@skin")]);
        let skin = rig.load("skin");
        let events = rig.assets.subscribe();
        text(&skin);
        rig.save("skin", "2");
        next_events(&events, 1);
        for _ in 0..barriers {
            rig.frame();
        }

        let frame = rig.manager.enter();
        let model = rig.load("model");
        text(&model);

        assert_eq!(model.get(&frame).unwrap().text, "[2]");
    }
}

#[test]
fn a_handle_is_ready_as_soon_as_a_frame_sees_it() {
    let rig = Rig::new(1, &[]);
    for name in (0..2000).map(|name| name.to_string()) {
        rig.files.insert(&name, "");
        let frame = rig.manager.enter();
        let handle = rig.load(&name);

        wait_until(|| handle.get(&frame).is_some());
        assert!(matches!(handle.state(), LoadState::Ready));
    }
}

#[test]
fn a_frame_held_across_a_reload_an_eviction_and_a_fresh_load_sees_no_mix() {
    let rig = Rig::new(1, &[("skin", "1"), ("model", "=skin"), ("other", "x")]);
    let model = rig.load("model");
    let events = rig.assets.subscribe();
    text(&model);
    let old = rig.manager.enter();

    // The model stops using the skin, which is then evicted, changed and loaded afresh.
    rig.save("model", "bare");
    next_events(&events, 1);
    assert_eq!(rig.assets.remove_unused(), 1);
    rig.save("skin", "2");
    let skin = rig.load("skin");
    let other = rig.load("other");
    text(&skin);
    text(&other);

    assert_eq!(model.get(&old).unwrap().text, "[1]");
    assert!(skin.get(&old).is_none());
    assert!(other.get(&old).is_some());

    old.end();
    assert_eq!(skin.get(&rig.manager.enter()).unwrap().text, "2");
}

#[test]
fn a_reader_gives_a_reload_to_the_first_frame_that_sees_it() {
    let rig = Rig::new(1, &[("a", "1")]);
    let handle = rig.load("a");
    let events = rig.assets.subscribe();
    let mut reader = rig.assets.event_reader();
    text(&handle);
    let old = rig.manager.enter();

    rig.save("a", "2");
    next_events(&events, 1);
    assert_eq!(reader.read(&old).count(), 0);

    old.end();
    let new = rig.manager.enter();
    assert_eq!(reader.read(&new).count(), 1);
    assert_eq!(reader.read(&new).count(), 0);
}
