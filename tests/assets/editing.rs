//! Files are edited, broken, mended, renamed and removed at random, while frames are held and handles
//! come and go.

use std::collections::{BTreeMap, VecDeque};

use ebbpool::Frame;
use ebbpool::assets::{Handle, LoadFolderOptions, Memory};
use fastrand::Rng;

use crate::folders::names;
use crate::rig::{Doc, Rig};
use crate::support::{impatient, wait_until};

const FILES: usize = 7;

/// A file is a number that no other save has, and then its needs, which all have lower names.
fn edit(random: &mut Rng, name: usize, may_break: bool) -> String {
    let needs = (0..name)
        .filter_map(|other| Some(format!("{}{other} ", ["@", "=", "&"].get(random.usize(..8))?)));
    let needs = String::from_iter(needs);
    format!(
        "v{} {needs}{}",
        random.u64(..),
        if may_break && random.u8(..5) == 0 { "fail" } else { "" }
    )
}

/// Each text that a frame sees of a file, by its handle or inside another, must be the same.
fn check(frame: &Frame, held: &[Option<Handle<Doc>>], owners: &BTreeMap<String, Vec<usize>>) {
    let seen = |name: usize| held[name].as_ref()?.get(frame);
    for doc in (0..FILES).filter_map(seen) {
        let (mut depth, mut parts) = (0, Vec::<String>::new());
        for letter in doc.text.chars() {
            depth -= usize::from(letter == ']');
            if depth > 0 {
                parts.last_mut().unwrap().push(letter);
            } else if letter == '[' {
                parts.push(String::new());
            }
            depth += usize::from(letter == '[');
        }
        for (part, name) in parts.iter().zip(&owners[doc.text.split(' ').next().unwrap()]) {
            assert!(
                seen(*name).is_none_or(|own| own.text == *part),
                "a mix of {name} and {}",
                doc.text
            );
        }
    }
}

fn play(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let rig = Rig::on(impatient(), &[], |builder| {
        builder
            .threads(1 + seed as usize % 3)
            .memory_budget([0, 2000, 1 << 20][seed as usize / 3 % 3])
    });
    let (mut files, mut needs) = (BTreeMap::<usize, String>::new(), BTreeMap::new());
    let mut save = |files: &mut BTreeMap<usize, String>, name: usize, text: String| {
        let by_value =
            text.split(' ').filter_map(|word| word.strip_prefix(['@', '='])?.parse().ok());
        needs.insert(text.split(' ').next().unwrap().to_owned(), Vec::from_iter(by_value));
        rig.save(&name.to_string(), &text);
        files.insert(name, text);
        needs.clone()
    };
    let mut owners = BTreeMap::new();
    let mut held: [Option<Handle<Doc>>; FILES] = Default::default();
    let (mut frames, mut folder, mut layer) = (VecDeque::<Frame>::new(), None, None);
    // Only the end is compared with a fresh load, so most plays are short.
    for _ in 0..if seed.is_multiple_of(10) { 400 } else { 10 + seed % 70 } {
        let name = random.usize(..FILES);
        match random.u8(..20) {
            0..4 => owners = save(&mut files, name, edit(&mut random, name, true)),
            4 => {
                if let Some(text) = files.remove(&name) {
                    rig.files.remove(name.to_string());
                    rig.assets.reload(name.to_string()).unwrap();
                    // Half are renamed, to where their needs are still below them.
                    if random.bool() {
                        owners = save(&mut files, random.usize(name..FILES), text);
                    }
                }
            }
            5..8 => held[name] = None,
            8..12 => held[name] = Some(rig.load(&name.to_string())),
            12 => _ = rig.assets.remove_unused(),
            13 => frames.push_back(rig.manager.enter()),
            14 | 15 => drop(frames.pop_front()),
            16 => {
                folder = (random.u8(..4) == 0)
                    .then(|| rig.assets.load_folder::<Doc>("", LoadFolderOptions::new()))
            }
            17 => match layer.take() {
                Some(layer) => assert!(rig.assets.unmount(layer)),
                None => layer = rig.assets.mount(rig.files.clone()).ok(),
            },
            _ => {
                _ = held[name]
                    .as_ref()
                    .map(|handle| handle.wait_timeout(crate::rig::PATIENCE).expect("it hung"))
            }
        }
        frames.iter().chain([&rig.manager.enter()]).for_each(|frame| check(frame, &held, &owners));
        rig.frame();
    }

    // Only what is broken or missing is saved again, so each other change must have got through.
    frames.clear();
    for name in 0..FILES {
        if files.get(&name).is_none_or(|text| text.ends_with("fail")) {
            save(&mut files, name, edit(&mut random, name, false));
        }
    }
    let copy = Memory::new();
    files.iter().for_each(|(name, text)| copy.insert(name.to_string(), text));
    let fresh = Rig::with(&[], |builder| builder.source(copy));
    for handle in held.iter().flatten() {
        let expected = fresh.assets.load::<Doc>(handle.path()).wait().unwrap();
        println!("{files:?}: {handle:?} should be {}", expected.text);
        wait_until(|| {
            (rig.frame(), handle.to_ref().is_some_and(|doc| doc.text == expected.text)).1
        });
    }
    folder.iter().for_each(|folder| wait_until(|| (rig.frame(), names(folder).len() == FILES).1));
    drop((held, folder));
    wait_until(|| (rig.assets.remove_unused(), rig.frame(), rig.listed().is_empty()).2);
}

#[test]
fn no_frame_sees_a_mix_and_at_rest_every_handle_equals_a_fresh_load() {
    let rounds = std::env::var("EBBPOOL_EDITS").map_or(300, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        println!("seed {seed}");
        play(seed);
    }
}
