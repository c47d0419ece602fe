//! Files with sub-assets are edited at random, so that they depend on each other in cycles, by value and by handle.
//! Every load must end, and every asset must unload.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::rig::{PATIENCE, Rig, becomes, text};
use crate::support::impatient;

const FILES: [&str; 3] = ["a", "b", "c"];

/// The path of `file` itself, or of one of its two sub-assets.
fn any_asset_of(random: &mut Rng, file: &str) -> String {
    format!("{file}{}", random.choice(["", "#x", "#y"]).unwrap())
}

/// Commands that depend on some of `files`. Most take a handle, and the others wait for the value.
fn dependencies_among(random: &mut Rng, files: &[&str]) -> String {
    let mut commands = String::new();
    for file in files {
        if random.usize(..3) == 0 {
            let way = random.choice(["&", "&", "&", "@"]).unwrap();
            commands += &format!(" {way}{}", any_asset_of(random, file));
        }
    }
    commands
}

fn play(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let rig = Rig::on(impatient(), &[], |builder| builder.threads(1 + seed as usize % 2));
    let mut held = BTreeMap::new();

    for step in 0..random.usize(8..30) {
        let file = random.choice(FILES).unwrap();
        let path = any_asset_of(&mut random, file);
        match random.u8(..8) {
            0..4 => {
                let others = Vec::from_iter(FILES.into_iter().filter(|other| *other != file));
                let dependencies = dependencies_among(&mut random, &others);
                let endings = ["part:x link:y", "part:y link:x", "part:x", "part:y", "fail"];
                let ending = random.choice(endings).unwrap();
                rig.save(file, &format!("v{step}{dependencies} {ending}"));
            }
            4..6 => drop(held.insert(path.clone(), rig.load(&path))),
            6 => drop(held.remove(&path)),
            _ => _ = rig.assets.remove_unused(),
        }
        for handle in held.values() {
            _ = handle.wait_timeout(PATIENCE).expect("it hung");
        }
        rig.frame();
    }

    // Half of the plays end with files that have no cycle, and every handle must then get its new value.
    if random.bool() {
        let fresh = Rig::new(1, &[]);
        for (index, file) in FILES.into_iter().enumerate() {
            let dependencies = dependencies_among(&mut random, &FILES[..index]);
            let commands = format!("last{dependencies} part:x link:y");
            fresh.files.insert(file, &*commands);
            rig.save(file, &commands);
        }
        for (path, handle) in &held {
            becomes(handle, &text(&fresh.load(path)));
        }
    }

    drop(held);
    rig.unload_until(|| rig.listed().is_empty());
}

#[test]
fn edits_that_make_cycles_neither_hang_nor_leak() {
    let rounds = std::env::var("EBBPOOL_EDITS").map_or(1000, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        println!("seed {seed}");
        play(seed);
    }
}
