//! Objects that are made, read once, and dead at the frame's end.
//!
//! A peer keeps its objects in a reused `Vec` until then. For ebbpool the pool is that list.

use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use bumpalo::Bump;
use ebbpool::{AutoreleasePool, Frame, PoolManager};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::harness::{Contender, race};
use crate::payload::Payload;

const OBJECTS: u64 = 10_000;

#[inline(always)]
fn fill<const WORDS: usize, P: Deref<Target = Payload<WORDS>>>(
    list: &mut Vec<P>,
    objects: u64,
    make: impl Fn(Payload<WORDS>) -> P,
) -> u64 {
    let mut sum: u64 = 0;
    for n in 0..objects {
        let object: P = make(Payload::new(n));
        sum += object.read();
        list.push(object);
    }
    list.clear();
    sum
}

fn counted<P: Deref<Target = Payload> + 'static>(
    name: &'static str,
    objects: u64,
    make: impl Fn(Payload) -> P + 'static,
) -> Contender<'static> {
    let mut list: Vec<P> = Vec::new();
    Contender::new(name, move || fill(&mut list, objects, &make))
}

fn bumpalo<const WORDS: usize>(name: &'static str, objects: u64) -> Contender<'static> {
    let (mut bump, mut room): (Bump, Vec<usize>) = Default::default();
    Contender::new(name, move || {
        // Collecting an empty `Vec` keeps its buffer, which so outlives the arena's borrow.
        let mut list: Vec<bumpalo::boxed::Box<'_, Payload<WORDS>>> =
            std::mem::take(&mut room).into_iter().map(|_| unreachable!()).collect();
        let sum: u64 =
            fill(&mut list, objects, |payload| bumpalo::boxed::Box::new_in(payload, &bump));
        room = list.into_iter().map(|_| 0).collect();
        bump.reset();
        sum
    })
}

fn in_frame(objects: u64) -> Contender<'static> {
    let manager: PoolManager = PoolManager::new();
    Contender::new("ebbpool", move || {
        let frame: Frame = manager.enter();
        let mut sum: u64 = 0;
        for n in 0..objects {
            sum += frame.create(<Payload>::new(n)).read();
        }
        frame.end();
        sum
    })
}

pub fn one_thread() {
    let in_guard = || -> u64 {
        let pool: AutoreleasePool = AutoreleasePool::new();
        let mut sum: u64 = 0;
        for n in 0..OBJECTS {
            sum += pool.create(<Payload>::new(n)).read();
        }
        sum
    };
    race(
        "Churn",
        OBJECTS,
        [
            in_frame(OBJECTS),
            counted("Arc", OBJECTS, Arc::new),
            counted("triomphe", OBJECTS, triomphe::Arc::new),
            counted("Rc", OBJECTS, Rc::new),
            bumpalo::<6>("bumpalo::boxed", OBJECTS),
            // As large as an object with its header, to show what the header costs.
            bumpalo::<8>("bumpalo, 16 bytes more", OBJECTS),
            Contender::new("ebbpool in a guard", in_guard),
        ],
    );
}

/// The frame loop runs on one of the workers, as it does under `ThreadPool::install`.
fn race_on_threads(case: &str, threads: usize, objects: usize) {
    let workers: ThreadPool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let arcs = |name: &'static str, finish: fn(&mut Vec<Arc<Payload>>)| -> Contender<'static> {
        let mut list: Vec<Arc<Payload>> = Vec::new();
        Contender::new(name, move || {
            let make = |n: usize| -> Arc<Payload> { Arc::new(Payload::new(n as u64)) };
            (0..objects)
                .into_par_iter()
                .map(make)
                .inspect(|object| _ = object.read())
                .collect_into_vec(&mut list);
            finish(&mut list);
        })
    };
    let pooled = |name: &'static str, is_parallel: bool| -> Contender<'static> {
        let manager: PoolManager = PoolManager::builder().parallel_drain(is_parallel).build();
        Contender::new(name, move || {
            let frame: Frame = manager.enter();
            (0..objects)
                .into_par_iter()
                .for_each(|n| _ = frame.create(<Payload>::new(n as u64)).read());
            frame.end()
        })
    };
    // The same bytes written by both cores and destroyed by one, with no pointers: a floor.
    let floor = || -> Contender<'static> {
        let mut values: Vec<([u64; 2], Payload)> = Vec::new();
        Contender::new("a plain Vec", move || {
            let make = |n: usize| -> ([u64; 2], Payload) { ([1; 2], Payload::new(n as u64)) };
            (0..objects).into_par_iter().map(make).collect_into_vec(&mut values);
            values.clear();
        })
    };
    workers.install(|| {
        race(
            case,
            objects as u64,
            [
                pooled("ebbpool", false),
                arcs("Arc", Vec::clear),
                arcs("Arc, dropped in parallel", |list| list.par_drain(..).for_each(drop)),
                pooled("ebbpool with parallel_drain", true),
                floor(),
            ],
        );
    });
}

pub fn parallel() {
    race_on_threads("Parallel churn", 2, OBJECTS as usize);
}

pub fn scaling() {
    for objects in [100, 1_000_000] {
        race(
            &format!("Churn, {objects} a frame"),
            objects,
            [
                in_frame(objects),
                counted("Arc", objects, Arc::new),
                bumpalo::<6>("bumpalo::boxed", objects),
            ],
        );
    }
    for threads in [1, 2, 8, 64] {
        race_on_threads(&format!("100000 a frame, threads: {threads}"), threads, 100_000);
    }
}

pub fn with_leak_detection() {
    race_on_threads("Parallel churn with leak detection", 2, OBJECTS as usize);
}
