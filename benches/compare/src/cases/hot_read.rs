//! Two threads read one replaceable value, each under whatever guard its library holds for a frame.

use std::hint::black_box;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Barrier, RwLock};
use std::time::Duration;

use arc_swap::{ArcSwap, Cache};
use ebbpool::{Frame, PoolManager, Ref, Slot};
use seize::{Collector, Guard};

use crate::harness::{Contender, race, time};
use crate::payload::{Payload, Value};

const READS: u64 = 200_000;

fn on_two_threads<'a>(name: &'static str, reader: impl Fn() -> u64 + Sync + 'a) -> Contender<'a> {
    Contender::self_timed(name, move || {
        let start = Barrier::new(2);
        let read = |_: rayon::BroadcastContext<'_>| -> Duration {
            start.wait();
            time(&reader)
        };
        let workers: &rayon::ThreadPool = &WORKERS;
        workers.broadcast(read).into_iter().sum::<Duration>() / 2
    })
}

static WORKERS: std::sync::LazyLock<rayon::ThreadPool> =
    std::sync::LazyLock::new(|| rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap());

#[inline(always)]
fn repeat(mut read: impl FnMut() -> u64) -> u64 {
    (0..READS).map(|_| read()).sum()
}

pub fn run() {
    let manager = PoolManager::new();
    let slot: Slot<Payload> = Slot::new(&manager, Ref::new(Payload::new(1)));
    let swap: ArcSwap<Payload> = ArcSwap::from_pointee(Payload::new(1));
    let lock: RwLock<Arc<Payload>> = RwLock::new(Arc::new(Payload::new(1)));
    let value: Box<Payload> = Box::new(Payload::new(1));
    let (collector, protected) =
        (Collector::new(), AtomicPtr::new(std::ptr::from_ref(&*value).cast_mut()));
    let pinned: crossbeam_epoch::Atomic<Payload> =
        crossbeam_epoch::Atomic::from(std::ptr::from_ref(&*value));
    black_box((&slot, &swap, &lock, &protected, &pinned));
    race(
        "Hot read",
        READS,
        [
            on_two_threads("ebbpool", || {
                let frame: Frame = manager.enter();
                repeat(|| slot.load(&frame).read())
            }),
            on_two_threads("arc-swap", || repeat(|| swap.load().read())),
            on_two_threads("arc-swap's Cache", || {
                let mut cache: Cache<&ArcSwap<Payload>, Arc<Payload>> = Cache::new(&swap);
                repeat(|| cache.load().read())
            }),
            on_two_threads("RwLock<Arc>", || repeat(|| lock.read().unwrap().read())),
            on_two_threads("seize", || {
                let guard: seize::LocalGuard<'_> = collector.enter();
                // SAFETY: `value` outlives the race.
                repeat(|| unsafe { &*guard.protect(&protected, Ordering::Acquire) }.read())
            }),
            on_two_threads("crossbeam-epoch", || {
                let guard: crossbeam_epoch::Guard = crossbeam_epoch::pin();
                // SAFETY: `value` outlives the race.
                repeat(|| unsafe { pinned.load(Ordering::Acquire, &guard).deref() }.read())
            }),
        ],
    );
}
