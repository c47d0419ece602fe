//! Counts that `Ref::autorelease` has no pool for.
//!
//! When a thread's stack of pools is empty, an autoreleased count goes to the global manager. But a program that uses
//! only its own managers never runs the global manager's barrier, so the count would leak. Until the program first
//! asks for the global manager, such a count is therefore kept here, as a **stray**. The next barrier of any manager
//! adopts every stray into the frame that it closes.

use std::sync::Arc;

use super::gauge::Gauge;
use crate::raw::sync::{Ordering, global_cell};
use crate::raw::{Entry, Epochs, LockedEpochs};

/// Strays wait in the open frame of a separate `Epochs`, which has no `PoolManager`, so nobody can enter it.
pub(super) struct Strays {
    epochs: Arc<Epochs>,
    gauge: Arc<Gauge>,
}

global_cell!(STRAYS: Strays);

#[cfg(not(all(loom, feature = "loom")))]
static HAS_STRAYS: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
#[cfg(all(loom, feature = "loom"))]
std::thread_local! {
    /// Loom runs all of a model's threads on one OS thread, so this gives each model a flag of its own.
    static HAS_STRAYS: std::sync::atomic::AtomicBool = const { std::sync::atomic::AtomicBool::new(false) };
}

/// Calls `work` with the flag that lets a barrier skip the strays' lock. The flag is set after a stray is added, and
/// cleared before the strays are taken. Relaxed is enough, since locks protect the strays themselves.
#[inline]
fn with_flag<R>(work: impl FnOnce(&std::sync::atomic::AtomicBool) -> R) -> R {
    #[cfg(all(loom, feature = "loom"))]
    return HAS_STRAYS.with(work);
    #[cfg(not(all(loom, feature = "loom")))]
    work(&HAS_STRAYS)
}

#[inline]
pub(super) fn exist() -> bool {
    with_flag(|flag| flag.load(Ordering::Relaxed))
}

pub(super) fn add(entry: Entry) {
    let strays: &Strays = STRAYS.get_or_init(|| {
        let gauge: Arc<Gauge> = Arc::default();
        let listener: Arc<Gauge> = gauge.clone();
        Strays { epochs: Arc::new(Epochs::new(move |growth| listener.add(growth))), gauge }
    });
    strays.epochs.autorelease(entry);
    if !exist() {
        with_flag(|flag| flag.store(true, Ordering::Relaxed));
    }
}

pub(super) fn contains(address: usize) -> bool {
    STRAYS.get().is_some_and(|strays| strays.epochs.lock().contains(address))
}

/// Moves every stray to a manager's open frame.
///
/// The adopting manager stays locked throughout, so its other barriers see either all of the strays or none. A thread
/// that needs both a manager's lock and the strays' lock takes the manager's first.
#[inline(never)]
pub(super) fn move_to(adopter: &mut LockedEpochs<'_>) {
    with_flag(|flag| flag.store(false, Ordering::Relaxed));
    let Some(Strays { epochs, gauge }) = STRAYS.get() else { return };
    let mut strays: LockedEpochs<'_> = epochs.lock();
    strays.close_frame();

    let mut moved: usize = 0;
    while let Some(mut batch) = strays.pop_ready() {
        moved += batch.len();
        adopter.adopt(&mut batch);
        strays.reuse(batch);
    }
    strays.age(1);
    gauge.reset(moved);
}
