//! The loader, apart from any file format.

use std::error::Error;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

use ebbpool::assets::{
    Assets, AssetsBuilder, Folder, Handle, LoadError, LoadErrorKind, LoadState, Source,
};
use ebbpool::{Frame, PoolManager, Ref};
use tempfile::TempDir;

/// Turns a hang into a failure. No passing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Every file exists, and holds its own path.
struct Echo;

impl Source for Echo {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        let text: String = path.to_string_lossy().replace('\\', "/");
        Ok(Box::new(io::Cursor::new(text)))
    }
}

/// An `Echo` that announces each `open`, then blocks until the test drops its `Gate::hold`.
struct GatedEcho {
    opened: Sender<PathBuf>,
    hold: Mutex<Receiver<()>>,
}

struct Gate {
    opened: Receiver<PathBuf>,
    hold: Sender<()>,
}

impl Source for GatedEcho {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        let _ = self.opened.send(path.to_owned());
        let _ = self.hold.lock().unwrap().recv_timeout(PATIENCE);
        Echo.open(path)
    }
}

/// Counts its own destruction.
struct Counted(Arc<AtomicUsize>);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

fn texts(manager: &PoolManager) -> AssetsBuilder {
    Assets::builder(manager).source(Echo).threads(1).loader(|file, _| io::read_to_string(file))
}

fn gated(builder: AssetsBuilder) -> (Assets, Gate) {
    let (announce, opened): (Sender<PathBuf>, Receiver<PathBuf>) = mpsc::channel();
    let (hold, held): (Sender<()>, Receiver<()>) = mpsc::channel();
    let source: GatedEcho = GatedEcho { opened: announce, hold: Mutex::new(held) };
    let assets: Assets = builder.source(source).build().unwrap();
    (assets, Gate { opened, hold })
}

fn text_of(handle: &Handle<String>, manager: &PoolManager) -> String {
    handle.wait().unwrap();
    String::clone(&handle.get(&manager.enter()).unwrap())
}

fn failure(assets: &Assets, path: &str) -> LoadError {
    assets.load::<String>(path).wait().unwrap_err()
}

#[test]
fn a_handle_comes_at_once_and_its_asset_appears_in_a_frame_already_open() {
    let manager: PoolManager = PoolManager::new();
    let (assets, gate): (Assets, Gate) = gated(texts(&manager));
    let frame: Frame = manager.enter();

    let handle: Handle<String> = assets.load("a.txt");
    gate.opened.recv_timeout(PATIENCE).unwrap();
    assert!(matches!(handle.state(), LoadState::Loading));
    assert!(handle.get(&frame).is_none());

    drop(gate);
    handle.wait().unwrap();
    assert!(matches!(handle.state(), LoadState::Ready));
    assert_eq!(*handle.clone().get(&frame).unwrap(), "a.txt");
}

#[test]
fn every_thread_loads_at_the_same_time() {
    let manager: PoolManager = PoolManager::new();
    let (assets, gate): (Assets, Gate) = gated(texts(&manager).threads(5));
    assert_eq!(assets.threads(), 5);
    let handles: [Handle<String>; 5] = ["a", "b", "c", "d", "e"].map(|path| assets.load(path));
    for _ in &handles {
        gate.opened.recv_timeout(PATIENCE / 2).unwrap();
    }
}

#[test]
fn loads_begin_in_order_and_one_whose_handles_are_gone_is_never_read() {
    let manager: PoolManager = PoolManager::new();
    let (assets, Gate { opened, hold }): (Assets, Gate) = gated(texts(&manager));
    let [_first, unwanted, shared, last]: [Handle<String>; 4] =
        ["first", "unwanted", "shared", "last"].map(|path| assets.load(path));
    let _clone: Handle<String> = shared.clone();
    drop((unwanted, shared, hold));

    last.wait().unwrap();
    let opened: Vec<PathBuf> = opened.try_iter().collect();
    assert_eq!(opened, ["first", "shared", "last"].map(PathBuf::from));
}

#[test]
fn each_load_has_a_pool_of_its_own_that_is_drained_before_the_asset_appears() {
    let manager: PoolManager = PoolManager::new();
    let destroyed: Arc<AtomicUsize> = Arc::default();
    let counter: Arc<AtomicUsize> = Arc::clone(&destroyed);
    let assets: Assets = texts(&manager)
        .loader(move |_, context| -> io::Result<usize> {
            context.pool().create(Counted(Arc::clone(&counter)));
            Ref::autorelease(Ref::new(Counted(Arc::clone(&counter))));
            Ok(context.pool().len())
        })
        .build()
        .unwrap();

    for loads in 1..=3 {
        let pooled: Handle<usize> = assets.load("any");
        pooled.wait().unwrap();
        assert_eq!(destroyed.load(Ordering::SeqCst), 2 * loads);
        assert_eq!(*pooled.get(&manager.enter()).unwrap(), 2);
    }
}

#[test]
fn an_unloaded_asset_dies_at_the_barrier() {
    let manager: PoolManager = PoolManager::new();
    let destroyed: Arc<AtomicUsize> = Arc::default();
    let counter: Arc<AtomicUsize> = Arc::clone(&destroyed);
    let assets: Assets = texts(&manager)
        .loader(move |_, _| io::Result::Ok(Counted(Arc::clone(&counter))))
        .build()
        .unwrap();
    let handle: Handle<Counted> = assets.load("any");
    handle.wait().unwrap();
    drop(assets);

    let frame: Frame = manager.enter();
    assert!(handle.get(&frame).is_some());
    drop(handle);
    assert_eq!(destroyed.load(Ordering::SeqCst), 0);
    frame.end();
    assert_eq!(destroyed.load(Ordering::SeqCst), 1);
}

#[test]
fn dropping_the_service_waits_for_the_running_load() {
    let manager: PoolManager = PoolManager::new();
    let (assets, gate): (Assets, Gate) = gated(texts(&manager));
    let running: Handle<String> = assets.load("running");
    gate.opened.recv_timeout(PATIENCE).unwrap();

    thread::scope(|scope| {
        scope.spawn(move || drop(gate));
        drop(assets);
        assert!(matches!(running.state(), LoadState::Ready));
    });
}

#[test]
fn a_service_dropped_by_its_own_loader_cancels_the_queue_and_does_not_hang() {
    let manager: PoolManager = PoolManager::new();
    let (hand_over, handed): (Sender<Assets>, Receiver<Assets>) = mpsc::channel();
    let handed: Mutex<Receiver<Assets>> = Mutex::new(handed);
    let assets: Assets = texts(&manager)
        .loader(move |_, _| handed.lock().unwrap().recv_timeout(PATIENCE).map(drop))
        .build()
        .unwrap();
    let dropper: Handle<()> = assets.load("dropper");
    let queued: Vec<Handle<String>> = (0..100).map(|_| assets.load("queued")).collect();
    hand_over.send(assets).unwrap();

    dropper.wait().unwrap();
    for handle in queued {
        let error: LoadError = handle.wait().unwrap_err();
        assert!(matches!(error.kind(), LoadErrorKind::Cancelled));
    }
}

#[test]
fn a_loaders_error_keeps_its_type_and_names_the_path() {
    let manager: PoolManager = PoolManager::new();
    let assets: Assets = texts(&manager)
        .loader(|_, context| context.path().to_string_lossy().parse::<u32>())
        .build()
        .unwrap();
    let handle: Handle<u32> = assets.load("bad\x1b.num");
    let error: LoadError = handle.wait().unwrap_err();

    assert!(matches!(handle.state(), LoadState::Failed(_)));
    assert!(handle.get(&manager.enter()).is_none());
    assert_eq!(error.path(), Path::new("bad\x1b.num"));
    let LoadErrorKind::Loader(cause) = error.kind() else {
        panic!("{error:?}");
    };
    assert!(cause.is::<std::num::ParseIntError>());
    assert_eq!(error.to_string(), format!(r#"cannot load "bad\u{{1b}}.num": {cause}"#));
}

#[test]
fn a_panicking_loader_fails_its_own_load_and_no_other() {
    let manager: PoolManager = PoolManager::new();
    let assets: Assets = texts(&manager)
        .loader(|_, context| -> Result<u32, Box<dyn Error + Send + Sync>> {
            panic!("no good: {}", context.path().display())
        })
        .build()
        .unwrap();
    let error: LoadError = assets.load::<u32>("a").wait().unwrap_err();
    assert!(matches!(error.kind(), LoadErrorKind::Panicked(message) if message == "no good: a"));
    assert_eq!(text_of(&assets.load("b"), &manager), "b");
}

#[test]
fn a_type_without_a_loader_fails_by_name() {
    let assets: Assets = texts(&PoolManager::new()).build().unwrap();
    let error: LoadError = assets.load::<u8>("a").wait().unwrap_err();
    assert!(matches!(error.kind(), LoadErrorKind::NoLoader("u8")));
}

#[test]
fn a_path_cannot_leave_its_source() {
    let manager: PoolManager = PoolManager::new();
    let assets: Assets = texts(&manager).build().unwrap();
    for path in ["../a", "a/../../b", "/a"] {
        let error: LoadError = failure(&assets, path);
        assert!(matches!(error.kind(), LoadErrorKind::OutsideSource));
    }
    assert_eq!(text_of(&assets.load("./a/../b//c"), &manager), "b/c");
}

#[test]
fn a_folder_serves_its_regular_files_only() {
    let folder: TempDir = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("sub")).unwrap();
    fs::write(folder.path().join("sub/a.txt"), "hello").unwrap();
    let manager: PoolManager = PoolManager::new();
    let source: Folder = Folder::new(folder.path());
    let assets: Assets = texts(&manager).source(source).build().unwrap();

    assert_eq!(text_of(&assets.load("sub/a.txt"), &manager), "hello");
    let open_error = |path: &str| -> io::ErrorKind {
        match failure(&assets, path).kind() {
            LoadErrorKind::Open(error) => error.kind(),
            other => panic!("{path}: {other:?}"),
        }
    };
    assert_eq!(open_error("missing"), io::ErrorKind::NotFound);
    assert_eq!(open_error("sub"), io::ErrorKind::InvalidInput);
    if cfg!(unix) {
        let mut mkfifo: std::process::Command = std::process::Command::new("mkfifo");
        let made: io::Result<_> = mkfifo.arg(folder.path().join("fifo")).status();
        assert!(made.unwrap().success());
        assert_eq!(open_error("fifo"), io::ErrorKind::InvalidInput);
    }
}
