//! What the asset service does to its whole process: it logs, and it may be forked.
#![cfg(feature = "assets")]

use std::sync::{Mutex, mpsc};
use std::thread;

use ebbpool::PoolManager;
use ebbpool::assets::{Assets, BoxError, HomeStage, LoadContext, Loader, Memory};

/// Sends each message to the test.
struct Relay(Mutex<mpsc::Sender<String>>);

impl log::Log for Relay {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        _ = self.0.lock().unwrap().send(record.args().to_string());
    }

    fn flush(&self) {}
}

struct Length;

impl Loader for Length {
    type Asset = usize;

    fn load(&self, bytes: Vec<u8>, _: &LoadContext<'_>) -> Result<usize, BoxError> {
        Ok(bytes.len())
    }
}

#[test]
fn a_wait_for_a_stage_whose_thread_is_blocked_warns_and_names_that_thread() {
    let (relay, messages) = mpsc::channel();
    let (send_stage, stages) = mpsc::channel();
    log::set_logger(Box::leak(Box::new(Relay(Mutex::new(relay))))).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    // The home thread runs no stage. It exits once it has seen the warning, which ends the wait.
    let home = thread::Builder::new().name("renderer".into()).spawn(move || {
        send_stage.send(HomeStage::new(|length: usize| Ok(length as u32))).unwrap();
        messages.recv_timeout(std::time::Duration::from_secs(60))
    });

    let files = Memory::new();
    files.insert("hero.raw", "");
    let builder = Assets::builder(&PoolManager::new()).source(files);
    let assets = builder.staged_loader(Length, stages.recv().unwrap()).build().unwrap();
    assert!(assets.load::<u32>("hero.raw").wait().is_err());

    let warning = home.unwrap().join().unwrap().unwrap();
    assert!(warning.contains("hero.raw"), "{warning}");
    assert!(warning.contains("renderer"), "{warning}");
}

#[cfg(target_os = "linux")]
#[test]
fn the_child_of_a_fork_can_drop_the_service() {
    unsafe extern "C" {
        fn fork() -> i32;
        safe fn alarm(seconds: u32) -> u32;
        safe fn _exit(status: i32) -> !;
        fn waitpid(child: i32, status: *mut i32, options: i32) -> i32;
    }

    let assets = Assets::builder(&PoolManager::new()).source(Memory::new()).build().unwrap();
    // SAFETY: the child only drops the service and exits.
    let child = unsafe { fork() };
    if child == 0 {
        alarm(20);
        let dropped = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(assets)));
        _exit(i32::from(dropped.is_err()));
    }

    let mut status = -1;
    // SAFETY: `status` is a valid place for the result.
    let exited = unsafe { waitpid(child, &mut status, 0) };
    assert_eq!(exited, child);
    assert_eq!(status, 0);
}
