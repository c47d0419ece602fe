//! The calls that reach a manager, from threads that share nothing else.
//!
//! A figure is the time for each call of either thread, so perfect scaling leaves it as it is on one.

use std::hint::black_box;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use arc_swap::ArcSwap;
use ebbpool::{PoolManager, RealtimeHandle, Ref, Slot};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::harness::{Contender, race, time};

const CALLS: u64 = 20_000;

/// Each thread has its own, which shares no cache line.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

fn repeat<R>(mut call: impl FnMut() -> R) {
    (0..CALLS).for_each(|_| _ = black_box(call()));
}

/// Runs `work` on the first `threads` workers at once, with each one's index, and gives the longest time.
fn together(workers: &ThreadPool, threads: usize, work: impl Fn(usize) + Sync) -> Duration {
    let start = Barrier::new(threads);
    let run = |index: usize| -> Duration {
        start.wait();
        time(|| work(index))
    };
    let times = workers.broadcast(|worker| (worker.index() < threads).then(|| run(worker.index())));
    times.into_iter().flatten().max().unwrap()
}

/// `ours` and `theirs` make all of one thread's calls.
fn race_calls(
    (case, peer): (&str, &'static str),
    manager: &PoolManager,
    ours: impl Fn(usize) + Sync,
    theirs: impl Fn(usize) + Sync,
) {
    let workers: ThreadPool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let frame = |threads: usize| (together(&workers, threads, &ours), time(|| manager.end_frame()));
    race(
        case,
        CALLS,
        [
            Contender::self_timed("ebbpool", || frame(2).0),
            Contender::self_timed("one thread", || frame(1).0),
            Contender::self_timed("with the barrier", || {
                let (calls, barrier): (Duration, Duration) = frame(2);
                calls + barrier
            }),
            Contender::self_timed(peer, || together(&workers, 2, &theirs)),
        ],
    );
}

pub fn run() {
    let manager = PoolManager::new();
    let refs: [Ref<Apart<u64>>; 2] = Default::default();
    let arcs: [Arc<Apart<u64>>; 2] = Default::default();
    let defer = |index: usize| {
        repeat(|| {
            let object: Arc<Apart<u64>> = arcs[index].clone();
            crossbeam_epoch::pin().defer(move || drop(object));
        });
    };
    let autorelease = |index: usize| {
        let _attached: ebbpool::Attachment = manager.attach();
        repeat(|| Ref::autorelease(refs[index].clone()));
    };
    race_calls(("Retain and autorelease", "crossbeam-epoch"), &manager, autorelease, defer);
    let retire = |index: usize| repeat(|| manager.retire(refs[index].clone()));
    race_calls(("Retain and retire", "crossbeam-epoch"), &manager, retire, defer);
    let pin = |_: usize| repeat(crossbeam_epoch::pin);
    race_calls(
        ("Enter and drop", "crossbeam-epoch"),
        &manager,
        |_| repeat(|| manager.enter()),
        pin,
    );

    let slots: [Apart<Slot<Apart<u64>>>; 2] = refs.clone().map(|it| Apart(Slot::new(&manager, it)));
    let swaps: [Apart<ArcSwap<Apart<u64>>>; 2] = arcs.clone().map(|it| Apart(ArcSwap::new(it)));
    race_calls(
        ("load_ref", "arc-swap"),
        &manager,
        |index| repeat(|| slots[index].0.load_ref()),
        |index| repeat(|| swaps[index].0.load_full()),
    );
    realtime(&manager);
}

/// Only the real-time thread's part is timed: letting go of objects that it has the last count of.
fn realtime(manager: &PoolManager) {
    let mut handle: RealtimeHandle = manager.realtime(CALLS as usize);
    let ours = || -> Duration {
        let clips: Vec<Ref<u64>> = (0..CALLS).map(Ref::new).collect();
        let taken: Duration =
            time(|| clips.into_iter().try_for_each(|clip| handle.try_retire(clip)).unwrap());
        manager.end_frame();
        taken
    };
    let mut collector = basedrop::Collector::new();
    let theirs = || -> Duration {
        let handle: basedrop::Handle = collector.handle();
        let clips: Vec<_> = (0..CALLS).map(|n| basedrop::Shared::new(&handle, n)).collect();
        let taken: Duration = time(|| drop(clips));
        collector.collect();
        taken
    };
    race(
        "try_retire",
        CALLS,
        [Contender::self_timed("ebbpool", ours), Contender::self_timed("basedrop", theirs)],
    );
}
