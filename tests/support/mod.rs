//! What several test programs share. Each uses a part of it.

#![allow(dead_code)]

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ebbpool::PoolManager;

/// Whether the tests run at small sizes, as they do under Miri. The library's pages and thresholds then shrink
/// too. `--cfg ebbpool_small` does the same natively.
pub const IS_SMALL: bool = cfg!(any(miri, ebbpool_small));

/// The usual size of some work, or the small one.
pub const fn size<T: Copy>(usual: T, small: T) -> T {
    if IS_SMALL { small } else { usual }
}

/// Records which [`Probe`]s have died, in order.
#[derive(Clone, Default, Debug)]
pub struct Graveyard(Arc<Mutex<Vec<u32>>>);

impl Graveyard {
    pub fn probe(&self, id: u32) -> Probe {
        Probe { id, graveyard: self.clone() }
    }

    pub fn ids(&self) -> Vec<u32> {
        self.0.lock().unwrap().clone()
    }

    pub fn sorted_ids(&self) -> Vec<u32> {
        let mut ids = self.ids();
        ids.sort_unstable();
        ids
    }

    pub fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    /// Dies like a probe, and then panics with its id.
    pub fn bomb(&self, id: u32) -> OnDrop {
        let probe = self.probe(id);
        on_drop(move || {
            drop(probe);
            panic::resume_unwind(Box::new(format!("bomb {id}")));
        })
    }
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub id: u32,
    graveyard: Graveyard,
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.graveyard.0.lock().unwrap().push(self.id);
    }
}

/// Runs a closure as its destructor.
pub struct OnDrop(Mutex<Option<Box<dyn FnOnce() + Send>>>);

pub fn on_drop(destructor: impl FnOnce() + Send + 'static) -> OnDrop {
    OnDrop(Mutex::new(Some(Box::new(destructor))))
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.get_mut().unwrap().take().expect("destroyed twice")();
    }
}

/// The message of the panic that `work` must raise.
#[track_caller]
pub fn panic_message<R>(work: impl FnOnce() -> R) -> String {
    let Err(payload) = panic::catch_unwind(AssertUnwindSafe(work)) else {
        panic!("it did not panic");
    };
    let text: Option<&str> = payload.downcast_ref::<&str>().copied();
    text.or(payload.downcast_ref::<String>().map(String::as_str)).unwrap_or_default().to_owned()
}

/// A manager for which any frame that is due and held is a straggler at once.
pub fn impatient() -> PoolManager {
    PoolManager::builder().barrier_timeout(Duration::ZERO).build()
}

/// A manager whose barrier waits for as long as it takes.
pub fn patient() -> PoolManager {
    PoolManager::builder().barrier_timeout(Duration::MAX).build()
}

pub fn budgeted(budget: Duration) -> PoolManager {
    PoolManager::builder().drain_budget(budget).build()
}

/// Takes at least this long, as a costly destructor does.
pub fn spin(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        std::hint::spin_loop();
    }
}

/// Polls for something that gives no signal, and fails if it never comes.
#[track_caller]
pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::yield_now();
    }
}

/// Runs `work` on a stack of 64 KiB. AddressSanitizer's frames are several times as large.
pub fn on_small_stack(work: impl FnOnce() + Send + 'static) {
    let size = if cfg!(ebbpool_asan) { 256 << 10 } else { 64 << 10 };
    std::thread::Builder::new().stack_size(size).spawn(work).unwrap().join().unwrap();
}
