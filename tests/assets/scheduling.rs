//! Which load runs, when, where and how often.

use std::sync::{Barrier, Mutex};
use std::thread;

use ebbpool::Ref;
use ebbpool::assets::{Handle, LoadErrorKind, Priority};
use rayon::prelude::*;

use crate::rig::{Doc, Rig, failure, text};
use crate::support::{Graveyard, wait_until};

#[test]
fn thirty_two_threads_ask_for_one_path_however_spelled_and_it_is_decoded_once() {
    let rig = Rig::new(4, &[("ui/a", "once")]);
    let start = Barrier::new(32);
    let spellings = ["ui/a", "./ui//a", "ui/../ui/./a", "other/../ui/a/"];
    let docs: Mutex<Vec<Ref<Doc>>> = Mutex::default();

    thread::scope(|scope| {
        for path in spellings.iter().cycle().take(32) {
            scope.spawn(|| {
                start.wait();
                let doc = rig.load(path).wait().unwrap();
                docs.lock().unwrap().push(doc);
            });
        }
    });

    let docs = docs.into_inner().unwrap();
    assert!(docs.iter().all(|doc| Ref::ptr_eq(doc, &docs[0])));
    assert_eq!(rig.script.runs(), ["ui/a"]);
}

#[test]
fn asking_again_just_after_the_last_drop_loads_on_either_side_of_a_barrier() {
    for budget in [0, 1 << 20] {
        let rig =
            Rig::with(&[("a", "@b"), ("b", "again")], |builder| builder.memory_budget(budget));
        // The rounds cover each combination of waiting for the first load and of running a barrier.
        for round in 0..400 {
            let waits_for_first = round & 1 != 0;
            let runs_barrier = round & 2 != 0;

            let first = rig.load("a");
            if waits_for_first {
                text(&first);
            }
            drop(first);
            if runs_barrier {
                rig.frame();
            }

            assert_eq!(text(&rig.load("a")), "[again]");
            rig.assets.remove_unused();
        }
    }
}

#[test]
fn asking_again_after_the_loader_was_told_to_stop_loads() {
    let rig = Rig::new(1, &[("a", "gate:early ?b gate:late again"), ("b", "b")]);
    let first = rig.load("a");
    wait_until(|| rig.script.has_reached("early"));

    // The loader asks for `b` while nobody wants `a`.
    drop(first);
    rig.script.open("early");
    wait_until(|| rig.script.has_reached("late"));

    let second = rig.load("a");
    rig.script.open("late");

    assert_eq!(text(&second), "[b] again");
}

#[test]
fn with_a_thousand_queued_an_urgent_one_starts_next() {
    let rig = Rig::new(1, &[("urgent", ""), ("idle", "")]);
    let _busy = rig.occupy();
    let idle: Handle<Doc> = rig.assets.load_with_priority("idle", Priority::LOW);
    let queued = rig.load_many(1000, "");
    let _urgent: Handle<Doc> = rig.assets.load_with_priority("urgent", Priority::HIGH);
    queued[700].raise_priority(Priority(1));
    queued[0].raise_priority(Priority::LOW);

    rig.script.open("busy");
    text(&idle);

    assert_eq!(rig.script.runs()[..5], ["busy", "urgent", "700", "0", "1"]);
    assert_eq!(rig.script.runs()[1002], "idle");
}

#[test]
fn every_worker_loads_at_once_and_a_frames_par_iter_does_not_wait_for_them() {
    let rig = Rig::new(3, &[]);
    let handles = rig.load_many(3, "gate:all");
    wait_until(|| rig.script.runs().len() == 3);

    assert_eq!((0..100_u32).into_par_iter().sum::<u32>(), 4950);

    rig.script.open("all");
    for handle in &handles {
        text(handle);
    }
}

#[test]
fn idle_workers_help_a_loaders_parallel_work() {
    let rig = Rig::with(&[("a", "")], |builder| {
        builder.threads(2).loader_fn(&[], |_, _| {
            // Both halves must run at once, so another worker has to take the second.
            let both = Barrier::new(2);
            let (_, helper) = rayon::join(
                || both.wait(),
                || {
                    both.wait();
                    thread::current()
                },
            );
            Ok(helper)
        })
    });

    let helper = rig.assets.load::<thread::Thread>("a").wait_timeout(crate::rig::PATIENCE);

    assert!(helper.unwrap().unwrap().name().unwrap().starts_with("ebbpool-load-"));
}

#[test]
fn a_loads_scratch_pool_is_drained_before_the_asset_appears() {
    let graveyard = Graveyard::default();
    let own = graveyard.clone();
    let rig = Rig::with(&[("a", "")], |builder| {
        builder.loader_fn(&[], move |_, context| {
            context.pool().create(own.probe(1));
            Ref::autorelease(Ref::new(own.probe(2)));
            Ok(own.count())
        })
    });

    let deaths_during_load = *rig.assets.load::<usize>("a").wait().unwrap();

    assert_eq!(deaths_during_load, 0);
    assert_eq!(graveyard.ids(), [1, 2]);
}

#[test]
fn a_loader_is_chosen_by_type_and_by_extension_in_any_case() {
    let names = ["a.MAP", "b.Atlas.JSON", "c.json", "d.ÉCRAN", "map"];
    let rig = Rig::with(&names.map(|name| (name, "")), |builder| {
        builder
            .loader_fn(&["map", "json"], |_, _| Ok(1_u8))
            .loader_fn(&[".atlas.json", "écran"], |_, _| Ok(2_u8))
            .loader_fn(&["JSON"], |_, _| Ok(3_u8))
    });

    let made = names[..4].iter().map(|name| *rig.assets.load::<u8>(name).wait().unwrap());
    assert_eq!(Vec::from_iter(made), [1, 2, 3, 2]);

    let error = failure(&rig.assets.load::<u8>("map"));
    assert!(matches!(error.kind(), LoadErrorKind::NoLoader { type_name: "u8", .. }));
}
