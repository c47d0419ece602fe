//! Every call at once, from several threads, on files that may fail, panic and form cycles.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use ebbpool::assets::{Handle, LoadState, MemoryUse, Priority};
use ebbpool::{Frame, Ref};
use fastrand::Rng;

use crate::rig::{Doc, PATIENCE, Rig};
use crate::support::{Graveyard, Probe, wait_until};

const FILES: usize = 6;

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

/// Returns the handles that it ends with, and how many callbacks it added.
fn meddle(rig: &Rig, mut random: Rng, callbacks: &Graveyard) -> (Vec<Handle<Doc>>, usize) {
    let mut held: [Option<Handle<Doc>>; FILES] = Default::default();
    let (mut _kept, mut added): (Option<Ref<Doc>>, usize) = (None, 0);
    for _ in 0..300 {
        let name = random.usize(..FILES);
        match (random.u8(..14), &held[name]) {
            (0..2, _) => rig.save(&name.to_string(), &random_file(&mut random)),
            (2..6, _) => held[name] = None,
            (6, _) => _ = rig.assets.remove_unused(),
            (7, Some(handle)) => _kept = handle.wait_timeout(PATIENCE).expect("it hung").ok(),
            (8, Some(handle)) => _ = handle.wait_timeout(Duration::from_micros(50)),
            (9, Some(handle)) => {
                let probe: Probe = callbacks.probe(0);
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
        let (mut random, callbacks): (Rng, Graveyard) =
            (Rng::with_seed(seed), Graveyard::default());
        (0..FILES).for_each(|name| rig.files.insert(name.to_string(), random_file(&mut random)));
        let is_over = AtomicBool::new(false);
        let ends: [thread::Result<(Vec<Handle<Doc>>, usize)>; 2] = thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    let frame: Frame = rig.manager.enter();
                    rig.assets.update(&frame);
                    frame.end();
                    thread::yield_now();
                }
            });
            let (rig, callbacks): (&Rig, &Graveyard) = (&rig, &callbacks);
            let users: [Rng; 2] = [random.fork(), random.fork()];
            let ends: [_; 2] = users
                .map(|random| scope.spawn(move || meddle(rig, random, callbacks)))
                .map(|user| user.join());
            is_over.store(true, Ordering::Relaxed);
            ends
        });
        let (held, added): (Vec<Vec<Handle<Doc>>>, Vec<usize>) =
            ends.into_iter().map(Result::unwrap).unzip();

        // Half the rounds end as they are, since mending the files would also break up any cycle.
        if seed % 2 == 0 {
            (0..FILES).for_each(|name| rig.save(&name.to_string(), "last"));
            for handle in held.iter().flatten() {
                wait_until(|| {
                    (rig.frame(), handle.to_ref().is_some_and(|doc| doc.text == "last")).1
                });
                wait_until(|| matches!(handle.state(), LoadState::Ready));
            }
        }
        drop(held);
        wait_until(|| {
            rig.assets.remove_unused();
            rig.frame();
            rig.listed().is_empty() && rig.assets.memory_use() == MemoryUse::default()
        });
        assert_eq!(callbacks.count(), added.iter().sum());
    }
}
