//! Objects that are made by `par_iter`, read once, and dead at the frame's end.

use std::sync::Arc;

use bumpalo_herd::Herd;
use ebbpool::{Frame, PoolManager};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::harness::{Contender, race, time};
use crate::payload::{Payload, Plain, Value};

const SMALL: usize = 10_000;
const LARGE: usize = 100_000;

fn workers(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

fn run_frame<V: Value>(manager: &PoolManager, objects: usize) {
    let frame: Frame = manager.enter();
    (0..objects).into_par_iter().for_each(|n| _ = frame.create(V::new(n as u64)).read());
    frame.end();
}

fn pooled<V: Value>(name: &'static str, objects: usize, is_parallel: bool) -> Contender<'static> {
    let manager = PoolManager::builder().parallel_drain(is_parallel).build();
    Contender::new(name, move || run_frame::<V>(&manager, objects))
}

fn arcs<V: Value>(objects: usize, drops_in_parallel: bool) -> Contender<'static> {
    let mut list: Vec<Arc<V>> = Vec::new();
    Contender::new(if drops_in_parallel { "Arc, dropped in parallel" } else { "Arc" }, move || {
        let made = (0..objects).into_par_iter().map(|n| Arc::new(V::new(n as u64)));
        made.inspect(|object| _ = object.read()).collect_into_vec(&mut list);
        if drops_in_parallel { list.par_drain(..).for_each(drop) } else { list.clear() }
    })
}

/// The frame loop runs on one of the workers, as it does under `ThreadPool::install`.
fn race_with_destructors(case: &str, threads: usize, objects: usize) {
    workers(threads).install(|| {
        race(
            case,
            objects as u64,
            [
                pooled::<Payload>("ebbpool", objects, false),
                arcs::<Payload>(objects, false),
                arcs::<Payload>(objects, true),
                pooled::<Payload>("ebbpool with parallel_drain", objects, true),
            ],
        );
    });
}

pub fn two() {
    let alone: ThreadPool = workers(1);
    workers(2).install(|| {
        let (manager, mut herd): (PoolManager, Herd) = Default::default();
        let on_one = || alone.install(|| time(|| run_frame::<Plain>(&manager, LARGE)));
        let herded = || {
            let make = |member: &mut bumpalo_herd::Member<'_>, n: usize| {
                member.alloc_with(|| <Plain>::new(n as u64)).read();
            };
            (0..LARGE).into_par_iter().for_each_init(|| herd.get(), make);
            herd.reset();
        };
        race(
            "Two threads",
            LARGE as u64,
            [
                pooled::<Plain>("ebbpool", LARGE, false),
                Contender::self_timed("ebbpool on one thread", on_one),
                arcs::<Plain>(LARGE, true),
                Contender::new("bumpalo-herd", herded),
            ],
        );
    });
    race_with_destructors("Two threads, with a destructor", 2, LARGE);
    race_with_destructors("Two threads, with a destructor, 10,000 a frame", 2, SMALL);
}

pub fn scaling() {
    for threads in [1, 8, 64] {
        race_with_destructors(&format!("With a destructor, threads: {threads}"), threads, LARGE);
    }
}

pub fn with_leak_detection() {
    race_with_destructors("Two threads, with leak detection", 2, SMALL);
}
