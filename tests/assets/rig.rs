//! A service over files in memory, with a loader that the files themselves script.

use std::collections::HashSet;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use ebbpool::assets::{
    Assets, AssetsBuilder, BoxError, Dependency, Event, Handle, LoadContext, LoadError, Memory,
    decode_text,
};
use ebbpool::{PoolManager, Ref};

use crate::support::{Graveyard, Probe, wait_until};

pub const PATIENCE: Duration = Duration::from_secs(60);

/// The text is the file's words, in order. Some words are commands to the loader:
///
/// | Word | The loader |
/// |---|---|
/// | `@path` | Waits for that dependency, keeps it as a part, and puts its text in brackets |
/// | `?path` | Does the same, but puts `[none]` if the dependency fails |
/// | `=path` | Copies the dependency's text, and keeps no part |
/// | `&path` | Keeps a handle |
/// | `read:path` | Reads that file, and puts its text |
/// | `part:label` | Adds a sub-asset, which has the same text as the file |
/// | `gate:name` | Blocks until the test opens that gate |
/// | `size:n` | Sets the size |
/// | `fail`, `panic` | Does so |
#[derive(Debug)]
pub struct Doc {
    pub text: String,
    pub parts: Vec<Ref<Doc>>,
    pub handles: Vec<Handle<Doc>>,
    _probe: Probe,
}

#[derive(Default)]
pub struct Script {
    runs: Mutex<Vec<String>>,
    open_gates: Mutex<HashSet<String>>,
    reached_gates: Mutex<HashSet<String>>,
    opened: Condvar,
    pub graveyard: Graveyard,
}

impl Script {
    fn load(&self, bytes: &[u8], context: &LoadContext<'_>) -> Result<Doc, BoxError> {
        self.runs.lock().unwrap().push(portable(context.path()));
        let (text, mut words, mut parts) = (decode_text(bytes)?, Vec::new(), Vec::new());
        let ask =
            |word: &str| word.strip_prefix(['@', '?', '=', '&']).map(|path| context.load(path));
        let asked: Vec<Option<Dependency<'_, Doc>>> = text.split_whitespace().map(ask).collect();
        let (mut handles, mut labels) = (Vec::new(), Vec::new());
        for (word, mut dependency) in text.split_whitespace().zip(asked) {
            if let Some(dependency) = dependency.take_if(|_| word.starts_with('&')) {
                handles.push(dependency.into_handle()?);
            }
            match (dependency.map(Dependency::wait), word.split_once(':')) {
                (Some(Err(_)), _) if word.starts_with('?') => words.push("[none]".to_owned()),
                (Some(part), _) => {
                    let part: Ref<Doc> = part?;
                    words.push(format!("[{}]", part.text));
                    parts.extend((!word.starts_with('=')).then_some(part));
                }
                (_, Some(("gate", name))) => {
                    self.pass(name);
                }
                (_, Some(("size", size))) => {
                    context.reserve(size.parse()?)?;
                    context.set_size(size.parse()?);
                }
                (_, Some(("read", path))) => words.push(String::from_utf8(context.read(path)?)?),
                (_, Some(("part", label))) => labels.push(label),
                _ if word == "fail" => return Err(std::fmt::Error.into()),
                _ if word == "panic" => panic!("scripted"),
                _ => words.push(word.to_owned()),
            }
        }
        let doc = |parts, handles| Doc {
            text: words.join(" "),
            parts,
            handles,
            _probe: self.graveyard.probe(0),
        };
        for label in labels {
            _ = context.add_sub_asset(label, doc(Vec::new(), Vec::new()), 100)?;
        }
        Ok(doc(parts, handles))
    }

    fn pass(&self, gate: &str) {
        self.reached_gates.lock().unwrap().insert(gate.into());
        let gates: MutexGuard<'_, HashSet<String>> = self.open_gates.lock().unwrap();
        let is_shut = |gates: &mut HashSet<String>| !gates.contains(gate);
        assert!(!self.opened.wait_timeout_while(gates, PATIENCE, is_shut).unwrap().1.timed_out());
    }

    pub fn has_reached(&self, gate: &str) -> bool {
        self.reached_gates.lock().unwrap().contains(gate)
    }

    pub fn open(&self, gate: &str) {
        self.open_gates.lock().unwrap().insert(gate.into());
        self.opened.notify_all();
    }

    /// The path of each run of the loader so far.
    pub fn runs(&self) -> Vec<String> {
        self.runs.lock().unwrap().clone()
    }

    pub fn wait_for_run(&self, path: &str) {
        wait_until(|| self.runs().iter().any(|run| run == path));
    }
}

pub struct Rig {
    pub assets: Assets,
    pub files: Memory,
    pub manager: PoolManager,
    pub script: Arc<Script>,
}

impl Rig {
    pub fn new(threads: usize, files: &[(&str, &str)]) -> Self {
        Self::with(files, |builder| builder.threads(threads))
    }

    pub fn with(list: &[(&str, &str)], set: impl FnOnce(AssetsBuilder) -> AssetsBuilder) -> Self {
        Self::on(PoolManager::new(), list, set)
    }

    pub fn on(
        manager: PoolManager,
        list: &[(&str, &str)],
        set: impl FnOnce(AssetsBuilder) -> AssetsBuilder,
    ) -> Self {
        let (files, script): (Memory, Arc<Script>) = Default::default();
        list.iter().for_each(|(path, text)| files.insert(path, text));
        let own: Arc<Script> = script.clone();
        let builder: AssetsBuilder = Assets::builder(&manager)
            .source(files.clone())
            .loader_fn(&[], move |bytes, context| own.load(&bytes, context));
        Self { assets: set(builder).build().unwrap(), files, manager, script }
    }

    pub fn load(&self, path: &str) -> Handle<Doc> {
        self.assets.load(path)
    }

    /// Keeps a worker busy until the gate `busy` opens.
    pub fn occupy(&self) -> Handle<Doc> {
        self.files.insert("busy", "gate:busy");
        let handle: Handle<Doc> = self.load("busy");
        self.script.wait_for_run("busy");
        handle
    }

    /// Adds files named 0, 1 and so on, and asks for each.
    pub fn load_many(&self, count: usize, text: &str) -> Vec<Handle<Doc>> {
        (0..count).for_each(|name| self.files.insert(name.to_string(), text));
        (0..count).map(|name| self.load(&name.to_string())).collect()
    }

    pub fn save(&self, path: &str, text: &str) {
        self.files.insert(path, text);
        self.assets.reload(path).unwrap();
    }

    /// Runs a frame, and returns how many callbacks it delivered.
    pub fn frame(&self) -> usize {
        let delivered: usize = self.assets.update(&self.manager.enter());
        self.manager.end_frame();
        delivered
    }

    pub fn listed(&self) -> Vec<String> {
        self.assets.list().iter().map(|info| portable(&info.path)).collect()
    }
}

pub fn portable(path: &std::path::Path) -> String {
    path.to_str().unwrap().replace(std::path::MAIN_SEPARATOR, "/")
}

pub fn text(handle: &Handle<Doc>) -> String {
    handle.wait_timeout(PATIENCE).expect("it never loaded").unwrap().text.clone()
}

pub fn failure<T: Send + Sync + std::fmt::Debug>(handle: &Handle<T>) -> LoadError {
    handle.wait_timeout(PATIENCE).expect("it never failed").unwrap_err()
}

pub fn chain(error: &LoadError) -> Vec<&str> {
    error.chain().iter().map(|link| link.to_str().unwrap()).collect()
}

/// The next reload events, sorted.
pub fn next(events: &Receiver<Event>, count: usize) -> Vec<String> {
    let describe = |_| match events.recv_timeout(PATIENCE).unwrap() {
        Event::Reloaded { path, .. } => format!("new {}", portable(&path)),
        Event::ReloadFailed { error, .. } => format!("failed {}", portable(error.path())),
        other => panic!("{other:?}"),
    };
    let mut lines: Vec<String> = (0..count).map(describe).collect();
    lines.sort();
    lines
}

#[track_caller]
pub fn becomes(handle: &Handle<Doc>, expected: &str) {
    wait_until(|| handle.to_ref().is_some_and(|doc| doc.text == expected));
}
