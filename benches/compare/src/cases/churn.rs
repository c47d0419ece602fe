//! Objects that are made on one thread, read once, and dead at the frame's end.
//!
//! A peer that counts, or that must run destructors, keeps its objects in a reused `Vec` until then.

use std::hint::black_box;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use bumpalo::Bump;
use ebbpool::{AutoreleasePool, Frame, PoolManager, Unique};

use crate::harness::{Contender, race, time};
use crate::payload::{Payload, Plain, Value};

const OBJECTS: u64 = 10_000;

#[repr(align(64))]
struct Matrices(Plain<64>);

impl Value for Matrices {
    #[inline(always)]
    fn new(seed: u64) -> Self {
        Self(Plain::new(seed))
    }

    #[inline(always)]
    fn read(&self) -> u64 {
        self.0.read()
    }
}

#[inline(always)]
fn fill<V: Value, P: Deref<Target = V>>(
    list: &mut Vec<P>,
    objects: u64,
    make: impl Fn(V) -> P,
) -> u64 {
    let mut sum: u64 = 0;
    for n in 0..objects {
        let object: P = make(V::new(n));
        sum += object.read();
        list.push(object);
    }
    list.clear();
    sum
}

fn counted<V: Value, P: Deref<Target = V> + 'static>(
    name: &'static str,
    objects: u64,
    make: impl Fn(V) -> P + 'static,
) -> Contender<'static> {
    let mut list: Vec<P> = Vec::new();
    Contender::new(name, move || fill(&mut list, objects, &make))
}

fn arc<V: Value>(objects: u64) -> Contender<'static> {
    counted("Arc", objects, Arc::<V>::new)
}

fn boxed<V: Value>(name: &'static str, objects: u64) -> Contender<'static> {
    let (mut bump, mut room): (Bump, Vec<usize>) = Default::default();
    Contender::new(name, move || {
        // Collecting an empty `Vec` keeps its buffer, which so outlives the arena's borrow.
        let mut list: Vec<bumpalo::boxed::Box<'_, V>> =
            std::mem::take(&mut room).into_iter().map(|_| unreachable!()).collect();
        let sum: u64 = fill(&mut list, objects, |value| bumpalo::boxed::Box::new_in(value, &bump));
        room = list.into_iter().map(|_| 0).collect();
        bump.reset();
        sum
    })
}

fn bumpalo<V: Value>(objects: u64) -> Contender<'static> {
    let mut bump = Bump::new();
    Contender::new("bumpalo", move || {
        let sum: u64 = (0..objects).map(|n| bump.alloc_with(|| V::new(n)).read()).sum();
        bump.reset();
        sum
    })
}

/// Any of its objects could outlive the frame, as any of ebbpool's could.
fn multitude<V: Value>(objects: u64) -> Contender<'static> {
    let (mut arena, mut list): (multitude::Arena, Vec<multitude::Arc<V>>) = Default::default();
    Contender::new("multitude", move || {
        let sum: u64 = fill(&mut list, objects, |value| arena.alloc_arc(value));
        arena.reset();
        sum
    })
}

#[inline(always)]
fn fill_frame<V: Value>(frame: &Frame, objects: u64) -> u64 {
    (0..objects).map(|n| frame.create(V::new(n)).read()).sum()
}

fn in_frame<V: Value>(objects: u64) -> Contender<'static> {
    let manager = PoolManager::new();
    Contender::new("ebbpool", move || {
        let frame: Frame = manager.enter();
        (fill_frame::<V>(&frame, objects), frame.end())
    })
}

fn in_guard<V: Value>() -> Contender<'static> {
    Contender::new("ebbpool in a guard", || -> u64 {
        let pool = AutoreleasePool::new();
        (0..OBJECTS).map(|n| pool.create(V::new(n)).read()).sum()
    })
}

pub fn changed_then_shared() {
    let manager = PoolManager::new();
    let shared = move || {
        let frame: Frame = manager.enter();
        let make = |n: u64| -> u64 { Unique::share(frame.create_mut(<Plain>::new(n))).read() };
        ((0..OBJECTS).map(make).sum::<u64>(), frame.end())
    };
    let created: Contender<'_> = in_frame::<Plain>(OBJECTS).named("create");
    race("create_mut and share", OBJECTS, [Contender::new("ebbpool", shared), created]);
}

pub fn with_a_destructor() {
    race(
        "With a destructor",
        OBJECTS,
        [
            in_frame::<Payload>(OBJECTS),
            arc::<Payload>(OBJECTS),
            counted("triomphe", OBJECTS, triomphe::Arc::<Payload>::new),
            counted("Rc", OBJECTS, Rc::<Payload>::new),
            boxed::<Payload>("bumpalo::boxed", OBJECTS),
            multitude::<Payload>(OBJECTS),
            in_guard::<Payload>(),
        ],
    );
    for (case, objects) in [("100", 100), ("a million", 1_000_000)] {
        race(
            &format!("With a destructor, {case} a frame"),
            objects,
            [
                in_frame::<Payload>(objects),
                arc::<Payload>(objects),
                boxed::<Payload>("bumpalo::boxed", objects),
            ],
        );
    }
}

fn race_plain<V: Value>(case: &str, objects: u64) {
    race(
        case,
        objects,
        [in_frame::<V>(objects), arc::<V>(objects), bumpalo::<V>(objects), multitude::<V>(objects)],
    );
}

pub fn plain() {
    race_plain::<Plain>("No destructor", OBJECTS);
    race_plain::<Plain>("100 a frame", 100);
    race_plain::<Plain>("A million a frame", 1_000_000);
    race_plain::<Matrices>("512 bytes, aligned to 64", 1000);

    let (objects, manager): (u64, PoolManager) = (100_000, PoolManager::new());
    let both = || {
        let frame: Frame = manager.enter();
        (time(|| fill_frame::<Plain>(&frame, objects)), time(|| frame.end()))
    };
    race(
        "The barrier of 100,000 plain values",
        objects,
        [
            Contender::self_timed("ebbpool", || both().1),
            Contender::self_timed("making them", || both().0),
        ],
    );
}

/// They are of 4 to 63 bytes, and one in 16 is of 300 to 500.
pub fn strings() {
    let text: String = "tide ".repeat(100);
    let length =
        |n: usize| -> usize { if n % 16 == 15 { 300 + n * 37 % 201 } else { 4 + n * 37 % 60 } };
    let words: Vec<&str> = (0..OBJECTS as usize).map(|n| &text[..length(n)]).collect();
    let read = |word: &str| -> u64 { black_box(word).as_bytes()[0].into() };
    let (manager, mut list, mut bump): (PoolManager, Vec<Arc<str>>, Bump) = Default::default();
    let pooled = || {
        let frame: Frame = manager.enter();
        (words.iter().map(|word| read(&frame.create_str(word))).sum::<u64>(), frame.end())
    };
    let counted = || {
        list.extend(
            words.iter().map(|&word| Arc::from(word)).inspect(|word: &Arc<str>| _ = read(word)),
        );
        list.clear();
    };
    let bumped =
        || (words.iter().map(|word| read(bump.alloc_str(word))).sum::<u64>(), bump.reset());
    race(
        "Strings",
        OBJECTS,
        [
            Contender::new("ebbpool", pooled),
            Contender::new("Arc", counted),
            Contender::new("bumpalo", bumped),
        ],
    );
}
