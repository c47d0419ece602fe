//! Every call at once, from several threads, on files that may fail, panic and form cycles.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use ebbpool::Ref;
use ebbpool::assets::{Handle, LoadState, MemoryUse, Priority};
use fastrand::Rng;

use crate::rig::{Doc, PATIENCE, Rig};
use crate::support::{Graveyard, wait_until};

const FILES: usize = 6;

/// Two random commands for the scripted loader. See `Doc`.
fn random_file(random: &mut Rng) -> String {
    let word = |_| match (random.u8(..14), random.usize(..FILES)) {
        (0..2, other) => format!("@{other}"),
        (2..5, other) => format!("?{other}"),
        (5..7, other) => format!("={other}"),
        (12.., other) => format!("&{other}"),
        (7, _) => "fail".to_owned(),
        (_, size) => format!("size:{}", size * 300),
    };
    (0..2).map(word).collect::<Vec<String>>().join(" ")
}

/// Makes 300 random calls. Returns the handles that it ends with, and how many callbacks it added.
/// Each callback owns a probe of `callbacks`.
fn meddle(rig: &Rig, mut random: Rng, callbacks: &Graveyard) -> (Vec<Handle<Doc>>, usize) {
    let mut held: [Option<Handle<Doc>>; FILES] = Default::default();
    // Keeps one asset in use by a `Ref` alone.
    let mut _kept: Option<Ref<Doc>> = None;
    let mut added = 0;

    for _ in 0..300 {
        let name = random.usize(..FILES);
        match (random.u8(..14), &held[name]) {
            (0..2, _) => rig.save(&name.to_string(), &random_file(&mut random)),
            (2..6, _) => held[name] = None,
            (6, _) => _ = rig.assets.remove_unused(),
            (7, Some(handle)) => _kept = handle.wait_timeout(PATIENCE).expect("it hung").ok(),
            (8, Some(handle)) => _ = handle.wait_timeout(Duration::from_micros(50)),
            (9, Some(handle)) => {
                let probe = callbacks.probe(0);
                _ = handle.clone().on_loaded(move |_| drop(probe));
                added += 1;
            }
            (10, _) => thread::yield_now(),
            _ => {
                let priority = Priority(random.i32(-2..2));
                held[name] = Some(rig.assets.load_with_priority(name.to_string(), priority));
            }
        }
    }
    (held.into_iter().flatten().collect(), added)
}

#[test]
fn after_any_calls_the_last_save_wins_and_nothing_is_left() {
    for seed in 0..60 {
        println!("seed {seed}");
        let rig = Rig::with(&[], |builder| {
            builder
                .threads(1 + seed as usize % 4)
                .memory_budget([0, 2500, 1 << 20][seed as usize % 3])
        });
        let mut random = Rng::with_seed(seed);
        let callbacks = Graveyard::default();
        for name in 0..FILES {
            rig.files.insert(name.to_string(), random_file(&mut random));
        }

        // One thread runs frames while two others make random calls.
        let is_over = AtomicBool::new(false);
        let ends = thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    let frame = rig.manager.enter();
                    rig.assets.update(&frame);
                    frame.end();
                    thread::yield_now();
                }
            });
            let rig = &rig;
            let callbacks = &callbacks;
            let users = [random.fork(), random.fork()];
            let ends = users
                .map(|random| scope.spawn(move || meddle(rig, random, callbacks)))
                .map(|user| user.join());
            is_over.store(true, Ordering::Relaxed);
            ends
        });
        let (held, added): (Vec<Vec<Handle<Doc>>>, Vec<usize>) =
            ends.into_iter().map(Result::unwrap).unzip();

        // Half the rounds end as they are, since mending the files would also break up any cycle.
        if seed % 2 == 0 {
            for name in 0..FILES {
                rig.save(&name.to_string(), "last");
            }
            for handle in held.iter().flatten() {
                rig.run_frames_until(|| handle.to_ref().is_some_and(|doc| doc.text == "last"));
                wait_until(|| matches!(handle.state(), LoadState::Ready));
            }
        }

        drop(held);
        rig.unload_until(|| {
            rig.listed().is_empty() && rig.assets.memory_use() == MemoryUse::default()
        });
        assert_eq!(callbacks.count(), added.iter().sum());
    }
}
