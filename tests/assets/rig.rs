//! A service over files in memory, with a loader that the files themselves script.

use std::collections::HashSet;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use ebbpool::assets::{
    Assets, AssetsBuilder, BoxError, Dependency, Event, Handle, LoadContext, LoadError, Memory,
    decode_text,
};
use ebbpool::{PoolManager, Ref};

use crate::support::{Graveyard, Probe, wait_until};

/// How long a test waits for something that should happen, before it fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The asset of the scripted loader. Its text is the file's plain words, in order. The other words are commands:
///
/// | Word | The loader |
/// |---|---|
/// | `@path` | Waits for that dependency, keeps it as a part, and puts its text in brackets |
/// | `?path` | Does the same, but puts `[none]` if the dependency fails |
/// | `=path` | Copies the dependency's text, and keeps no part |
/// | `&path` | Keeps a handle |
/// | `read:path` | Reads that file, and puts its text |
/// | `part:label` | Adds a sub-asset, which has the same text and handles as the file, but no parts |
/// | `link:label` | Does the same, and gives the sub-asset a handle to the one that was added before it |
/// | `gate:name` | Blocks until the test opens that gate |
/// | `size:n` | Reserves `n` bytes, and sets the asset's size to `n` |
/// | `fail` | Returns an error |
/// | `panic` | Panics |
///
/// The loader asks for all of the dependencies before it runs any other command.
#[derive(Debug)]
pub struct Doc {
    pub text: String,
    pub parts: Vec<Ref<Doc>>,
    pub handles: Vec<Handle<Doc>>,
    _probe: Probe,
}

/// The scripted loader, with its gates and a record of what it has done.
#[derive(Default)]
pub struct Script {
    runs: Mutex<Vec<String>>,
    open_gates: Mutex<HashSet<String>>,
    reached_gates: Mutex<HashSet<String>>,
    opened: Condvar,
    /// Counts the `Doc`s that have been destroyed.
    pub graveyard: Graveyard,
}

impl Script {
    fn load(&self, bytes: &[u8], context: &LoadContext<'_>) -> Result<Doc, BoxError> {
        self.runs.lock().unwrap().push(portable(context.path()));
        let text = decode_text(bytes)?;

        let ask =
            |word: &str| word.strip_prefix(['@', '?', '=', '&']).map(|path| context.load(path));
        let asked: Vec<Option<Dependency<'_, Doc>>> = text.split_whitespace().map(ask).collect();

        let mut words = Vec::new();
        let mut parts = Vec::new();
        let mut handles = Vec::new();
        let mut labels = Vec::new();
        for (word, mut dependency) in text.split_whitespace().zip(asked) {
            if let Some(dependency) = dependency.take_if(|_| word.starts_with('&')) {
                handles.push(dependency.into_handle()?);
            }
            match (dependency.map(Dependency::wait), word.split_once(':')) {
                (Some(Err(_)), _) if word.starts_with('?') => words.push("[none]".to_owned()),
                (Some(part), _) => {
                    let part = part?;
                    words.push(format!("[{}]", part.text));
                    if !word.starts_with('=') {
                        parts.push(part);
                    }
                }
                (_, Some(("gate", name))) => {
                    self.pass(name);
                }
                (_, Some(("size", size))) => {
                    context.reserve(size.parse()?)?;
                    context.set_size(size.parse()?);
                }
                (_, Some(("read", path))) => words.push(String::from_utf8(context.read(path)?)?),
                (_, Some((kind @ ("part" | "link"), label))) => {
                    labels.push((label, kind == "link"))
                }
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
        let mut previous = None;
        for (label, is_linked) in labels {
            let mut held = handles.clone();
            if is_linked {
                held.extend(previous);
            }
            previous = Some(context.add_sub_asset(label, doc(Vec::new(), held), 100)?);
        }
        Ok(doc(parts, handles))
    }

    /// Records that a load has reached the gate, and blocks until the gate is open.
    fn pass(&self, gate: &str) {
        self.reached_gates.lock().unwrap().insert(gate.into());

        let gates = self.open_gates.lock().unwrap();
        let is_shut = |gates: &mut HashSet<String>| !gates.contains(gate);
        let (_gates, wait) = self.opened.wait_timeout_while(gates, PATIENCE, is_shut).unwrap();
        assert!(!wait.timed_out());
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

/// An asset service that loads `Doc`s from `files`.
pub struct Rig {
    pub assets: Assets,
    pub files: Memory,
    pub manager: PoolManager,
    pub script: Arc<Script>,
}

impl Rig {
    /// Each of `files` is a path and its text.
    pub fn new(threads: usize, files: &[(&str, &str)]) -> Self {
        Self::with(files, |builder| builder.threads(threads))
    }

    /// Like `new`, but `set` configures the service.
    pub fn with(list: &[(&str, &str)], set: impl FnOnce(AssetsBuilder) -> AssetsBuilder) -> Self {
        Self::on(PoolManager::new(), list, set)
    }

    /// Like `with`, on the given manager.
    pub fn on(
        manager: PoolManager,
        list: &[(&str, &str)],
        set: impl FnOnce(AssetsBuilder) -> AssetsBuilder,
    ) -> Self {
        let files = memory(list);
        let script = Arc::new(Script::default());
        let loader_script = script.clone();
        let builder = Assets::builder(&manager)
            .source(files.clone())
            .loader_fn(&[], move |bytes, context| loader_script.load(&bytes, context));
        Self { assets: set(builder).build().unwrap(), files, manager, script }
    }

    pub fn load(&self, path: &str) -> Handle<Doc> {
        self.assets.load(path)
    }

    /// Keeps a worker busy until the gate `busy` opens.
    pub fn occupy(&self) -> Handle<Doc> {
        self.files.insert("busy", "gate:busy");
        let handle = self.load("busy");
        self.script.wait_for_run("busy");
        handle
    }

    /// Adds files named 0, 1 and so on, and asks for each.
    pub fn load_many(&self, count: usize, text: &str) -> Vec<Handle<Doc>> {
        for name in 0..count {
            self.files.insert(name.to_string(), text);
        }
        (0..count).map(|name| self.load(&name.to_string())).collect()
    }

    /// Writes a file, and tells the service to reload it.
    pub fn save(&self, path: &str, text: &str) {
        self.files.insert(path, text);
        self.assets.reload(path).unwrap();
    }

    /// Runs a frame, and returns how many callbacks it delivered.
    pub fn frame(&self) -> usize {
        let delivered = self.assets.update(&self.manager.enter());
        self.manager.end_frame();
        delivered
    }

    /// Runs frames, at least one, until `is_done` returns true.
    #[track_caller]
    pub fn run_frames_until(&self, mut is_done: impl FnMut() -> bool) {
        wait_until(|| {
            self.frame();
            is_done()
        });
    }

    /// Like `run_frames_until`, but removes the unused assets before each frame.
    #[track_caller]
    pub fn unload_until(&self, mut is_done: impl FnMut() -> bool) {
        wait_until(|| {
            self.assets.remove_unused();
            self.frame();
            is_done()
        });
    }

    /// The path of each asset that the service lists.
    pub fn listed(&self) -> Vec<String> {
        self.assets.list().iter().map(|info| portable(&info.path)).collect()
    }
}

/// A source with these paths and texts.
pub fn memory(files: &[(&str, &str)]) -> Memory {
    let memory = Memory::new();
    for (path, text) in files {
        memory.insert(path, text);
    }
    memory
}

/// The path with `/` as its separator, on every system.
pub fn portable(path: &std::path::Path) -> String {
    path.to_str().unwrap().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Waits for the load to succeed, and returns the asset's text.
pub fn text(handle: &Handle<Doc>) -> String {
    handle.wait_timeout(PATIENCE).expect("it never loaded").unwrap().text.clone()
}

/// Waits for the load to fail, and returns the error.
pub fn failure<T: Send + Sync + std::fmt::Debug>(handle: &Handle<T>) -> LoadError {
    handle.wait_timeout(PATIENCE).expect("it never failed").unwrap_err()
}

/// The paths in the error's chain of dependencies.
pub fn chain(error: &LoadError) -> Vec<&str> {
    error.chain().iter().map(|link| link.to_str().unwrap()).collect()
}

/// Waits for `count` events, and returns them sorted. A reload reads `new <path>`, and a failed one `failed <path>`.
pub fn next_events(events: &Receiver<Event>, count: usize) -> Vec<String> {
    let describe = |_| match events.recv_timeout(PATIENCE).unwrap() {
        Event::Reloaded { path, .. } => format!("new {}", portable(&path)),
        Event::ReloadFailed { error, .. } => format!("failed {}", portable(error.path())),
        other => panic!("{other:?}"),
    };
    let mut lines: Vec<String> = (0..count).map(describe).collect();
    lines.sort();
    lines
}

/// Waits until the asset has this text. It runs no frames.
#[track_caller]
pub fn becomes(handle: &Handle<Doc>, expected: &str) {
    wait_until(|| handle.to_ref().is_some_and(|doc| doc.text == expected));
}
