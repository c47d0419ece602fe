//! Files are edited, broken, mended, renamed, removed and covered by mods at random, while frames are held and
//! handles to the files and their sub-assets come and go.

use std::collections::{BTreeMap, VecDeque};

use ebbpool::Frame;
use ebbpool::assets::{Handle, LoadFolderOptions, Memory, MountId};
use fastrand::Rng;

use crate::folders::names;
use crate::rig::{Doc, PATIENCE, Rig};
use crate::support::impatient;

const FILES: usize = 7;

/// The first `FILES` assets are the files, and the rest are their sub-assets.
fn path_of(asset: usize) -> String {
    format!("{}{}", asset % FILES, if asset < FILES { "" } else { "#part" })
}

/// The text inside each outermost pair of brackets. These are the texts of a `Doc`'s direct dependencies.
fn parts_of(text: &str) -> Vec<String> {
    let mut depth = 0;
    let mut parts = Vec::<String>::new();
    for letter in text.chars() {
        depth -= usize::from(letter == ']');
        if depth > 0 {
            parts.last_mut().unwrap().push(letter);
        } else if letter == '[' {
            parts.push(String::new());
        }
        depth += usize::from(letter == '[');
    }
    parts
}

/// One run of random operations, with a model of what the files contain. A file's name is its number.
struct Play {
    random: Rng,
    rig: Rig,
    /// Whether files may fail to load, lose their sub-asset, or be removed.
    may_break: bool,
    /// The text of each file beneath the mod.
    files: BTreeMap<usize, String>,
    /// The mounted mod, with its files.
    patch: Option<(MountId, BTreeMap<usize, String>)>,
    /// For the first word of each text that was ever saved, the files whose texts it copies.
    needs: BTreeMap<String, Vec<usize>>,
    /// The handle, if any, that the play holds to each asset. See `path_of`.
    held: [Option<Handle<Doc>>; 2 * FILES],
}

impl Play {
    /// Makes up a text for a file: a word that no other save has, and then dependencies, which all have lower names.
    fn write(&mut self, name: usize, may_break: bool) -> String {
        let version = format!("v{}", self.random.u64(..));

        let mut text = String::new();
        let mut copied = Vec::new();
        for other in 0..name {
            // Three of the eight draws add a dependency, on the other file or on its sub-asset.
            let Some(way) = ["@", "=", "&"].get(self.random.usize(..8)) else { continue };
            text += &format!(" {way}{}", path_of(other + FILES * self.random.usize(..2)));
            if *way != "&" {
                copied.push(other);
            }
        }
        self.needs.insert(version.clone(), copied);

        let ending = match self.random.u8(..10) {
            0 | 1 if may_break => "fail",
            // The file loads, but has no sub-asset.
            2 if may_break => "size:1",
            _ => "part:part",
        };
        format!("{version}{text} {ending}")
    }

    fn save(&mut self, name: usize, text: String) {
        self.rig.save(&name.to_string(), &text);
        self.files.insert(name, text);
    }

    fn edit(&mut self, name: usize, may_break: bool) {
        let text = self.write(name, may_break);
        self.save(name, text);
    }

    fn remove_or_rename(&mut self, name: usize) {
        let Some(text) = self.files.remove(&name) else { return };
        self.rig.files.remove(name.to_string());
        self.rig.assets.reload(name.to_string()).unwrap();

        if self.random.bool() {
            // Under the new name, its dependencies are still below it.
            let name = self.random.usize(name..FILES);
            self.save(name, text);
        }
    }

    fn toggle_mod(&mut self) {
        if let Some((id, _)) = self.patch.take() {
            assert!(self.rig.assets.unmount(id));
            return;
        }

        let names = [(); 3].map(|()| self.random.usize(..FILES));
        let files = BTreeMap::from(names.map(|name| (name, self.write(name, self.may_break))));
        self.patch = Some((self.rig.assets.mount(memory_of(&files)).unwrap(), files));
    }

    /// A frame must see one text of a file: by its handle, by its sub-asset's, and inside any other asset.
    fn assert_no_mix(&self, frame: &Frame) {
        let seen = |asset: usize| self.held[asset].as_ref()?.get(frame);
        let assert_is = |name: usize, text: &str| {
            for doc in [name, name + FILES].into_iter().filter_map(seen) {
                assert_eq!(doc.text, text, "a mix of {name}");
            }
        };

        for (asset, doc) in (0..2 * FILES).filter_map(|asset| Some((asset, seen(asset)?))) {
            assert_is(asset % FILES, &doc.text);
            let needs = &self.needs[doc.text.split(' ').next().unwrap()];
            for (part, &name) in parts_of(&doc.text).iter().zip(needs) {
                assert_is(name, part);
            }
        }
    }

    /// Whatever would load in a new service must come to have that value here, whatever else is broken.
    fn assert_every_edit_shows(&self) {
        let mut files = self.files.clone();
        files.extend(self.patch.iter().flat_map(|(_, files)| files.clone()));
        let fresh = Rig::with(&[], |builder| builder.source(memory_of(&files)));

        for handle in self.held.iter().flatten() {
            let Ok(expected) = fresh.assets.load::<Doc>(handle.path()).wait() else { continue };
            println!("{files:?}: {handle:?} should be {}", expected.text);
            self.rig
                .run_frames_until(|| handle.to_ref().is_some_and(|doc| doc.text == expected.text));
        }
    }
}

fn memory_of(files: &BTreeMap<usize, String>) -> Memory {
    let memory = Memory::new();
    for (name, text) in files {
        memory.insert(name.to_string(), text);
    }
    memory
}

fn play(seed: u64) {
    let rig = Rig::on(impatient(), &[], |builder| {
        builder
            .threads(1 + seed as usize % 3)
            .memory_budget([0, 2000, 1 << 20][seed as usize / 3 % 3])
    });
    let may_break = seed % 2 == 1;
    let mut play = Play {
        random: Rng::with_seed(seed),
        rig,
        may_break,
        files: BTreeMap::new(),
        patch: None,
        needs: BTreeMap::new(),
        held: Default::default(),
    };
    for name in 0..FILES {
        play.edit(name, may_break);
    }

    let mut frames = VecDeque::<Frame>::new();
    let mut folder = None;
    // Only the end is compared with a fresh load, so most plays are short.
    let steps = if seed % 20 < 2 { 400 } else { 10 + seed % 70 };
    for _ in 0..steps {
        let asset = play.random.usize(..2 * FILES);
        match play.random.u8(..20) {
            4 if may_break => play.remove_or_rename(asset % FILES),
            0..5 => play.edit(asset % FILES, may_break),
            5..8 => play.held[asset] = None,
            8..12 => play.held[asset] = Some(play.rig.load(&path_of(asset))),
            12 => _ = play.rig.assets.remove_unused(),
            13 => frames.push_back(play.rig.manager.enter()),
            14 | 15 => drop(frames.pop_front()),
            16 => {
                folder = if play.random.u8(..4) == 0 {
                    Some(play.rig.assets.load_folder::<Doc>("", LoadFolderOptions::new()))
                } else {
                    None
                };
            }
            17 => play.toggle_mod(),
            _ => {
                if let Some(handle) = &play.held[asset] {
                    _ = handle.wait_timeout(PATIENCE).expect("it hung");
                }
            }
        }

        // An asset that fails keeps its old parts, which is a mix by design.
        if !may_break {
            let newest = play.rig.manager.enter();
            for frame in frames.iter().chain([&newest]) {
                play.assert_no_mix(frame);
            }
        }
        play.rig.frame();
    }
    frames.clear();
    play.assert_every_edit_shows();

    // Only what is broken or missing is saved again, so whatever failed with it must be tried again.
    for name in 0..FILES {
        if play.files.get(&name).is_none_or(|text| !text.ends_with("part")) {
            play.edit(name, false);
        }
    }
    play.assert_every_edit_shows();
    let Play { rig, held, .. } = play;
    if let Some(folder) = &folder {
        rig.run_frames_until(|| names(folder).len() == FILES);
    }

    drop((held, folder));
    rig.unload_until(|| rig.listed().is_empty());
}

#[test]
fn no_frame_sees_a_mix_and_at_rest_every_handle_equals_a_fresh_load() {
    let rounds = std::env::var("EBBPOOL_EDITS").map_or(300, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        println!("seed {seed}");
        play(seed);
    }
}
