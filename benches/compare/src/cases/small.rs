//! Single operations, and what it costs to have nothing to do.

use std::hint::black_box;
use std::sync::{Arc, Barrier};

use ebbpool::{AutoreleasePool, Frame, PoolManager, Ref};

use crate::harness::{Contender, race};
use crate::payload::{Payload, Value};

const REPEATS: u64 = 10_000;

fn repeated<'a, R>(name: &'static str, work: impl Fn(u64) -> R + 'a) -> Contender<'a> {
    Contender::new(name, move || (0..REPEATS).for_each(|n| _ = black_box(work(n))))
}

/// A manager in whose first frame this many threads had a pool.
fn used_by(threads: usize) -> PoolManager {
    let (manager, all_there): (PoolManager, Barrier) = (PoolManager::new(), Barrier::new(threads));
    let frame: Frame = manager.enter();
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| (frame.create(<Payload>::new(0)).read(), all_there.wait()));
        }
    });
    frame.end();
    manager
}

pub fn run() {
    let (ours, theirs): (Ref<Payload>, Arc<Payload>) =
        (Ref::new(Payload::new(1)), Arc::new(Payload::new(1)));
    race(
        "Retain and release",
        REPEATS,
        [repeated("ebbpool", |_| ours.clone().read()), repeated("Arc", |_| theirs.clone().read())],
    );
    let new_arc = || repeated("Arc", |n| Arc::new(<Payload>::new(n)).read());
    race(
        "New and drop",
        REPEATS,
        [repeated("ebbpool", |n| Ref::new(<Payload>::new(n)).read()), new_arc()],
    );
    race(
        "Empty guard",
        REPEATS,
        [repeated("ebbpool", |_| drop(black_box(AutoreleasePool::new()))), new_arc()],
    );
    let (crowded, lonely): (PoolManager, PoolManager) = (used_by(64), used_by(1));
    race(
        "Empty frame after 64 threads",
        REPEATS,
        [
            repeated("ebbpool", |_| crowded.enter().end()),
            repeated("after 1 thread", |_| lonely.enter().end()),
        ],
    );
}
