//! A frame's scratch work: a spatial hash of 20,000 bodies, and then a list of those that touch.
//!
//! Every contender has the same hasher, and sizes nothing in advance.

use std::hint::black_box;

use allocator_api2::alloc::Allocator;
use bumpalo::Bump;
use bumpalo_herd::Herd;
use ebbpool::{Frame, PoolManager};
use hashbrown::DefaultHashBuilder;

use crate::harness::{Contender, race_in};

const BODIES: usize = 20_000;
/// The world is so many cells wide, which gives about five bodies to a cell.
const CELLS: f32 = 64.0;
const REACH: f32 = 0.25;

type Body = [f32; 2];

/// The job, over whatever map and lists it is given. It returns the number of contacts.
macro_rules! find_contacts {
    ($bodies:expr, $map:expr, $list:expr) => {{
        let (bodies, mut cells, mut contacts): (&[Body], _, _) = ($bodies, $map, $list);
        for (index, [x, y]) in bodies.iter().enumerate() {
            cells.entry((*x as i32, *y as i32)).or_insert_with(|| $list).push(index as u32);
        }
        for cell in cells.values() {
            for (place, &a) in cell.iter().enumerate() {
                for &b in &cell[place + 1..] {
                    let ([ax, ay], [bx, by]): (Body, Body) =
                        (bodies[a as usize], bodies[b as usize]);
                    if (ax - bx).powi(2) + (ay - by).powi(2) < REACH * REACH {
                        contacts.push((a, b));
                    }
                }
            }
        }
        black_box(&contacts).len()
    }};
}

#[inline(never)]
fn with_std(bodies: &[Body]) -> usize {
    let hasher = DefaultHashBuilder::default();
    find_contacts!(bodies, std::collections::HashMap::with_hasher(hasher), Vec::new())
}

#[inline(never)]
fn with_arena(bodies: &[Body], arena: impl Allocator + Copy) -> usize {
    find_contacts!(
        bodies,
        hashbrown::HashMap::new_in(arena),
        allocator_api2::vec::Vec::new_in(arena)
    )
}

fn world(seed: u64) -> Vec<Body> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..BODIES).map(|_| [random.f32() * CELLS, random.f32() * CELLS]).collect()
}

pub fn run() {
    let worlds: [Vec<Body>; 2] = [world(1), world(2)];
    let expected: [usize; 2] = worlds.each_ref().map(|bodies| with_std(bodies));
    let (manager, mut bump, mut herd): (PoolManager, Bump, Herd) = Default::default();
    race_in(
        "Spatial hash",
        ("µs", 1e6),
        [
            Contender::new("ebbpool", || {
                let frame: Frame = manager.enter();
                assert_eq!(with_arena(&worlds[0], frame.pool()), expected[0]);
                frame.end()
            }),
            Contender::new("bumpalo", || {
                assert_eq!(with_arena(&worlds[0], &bump), expected[0]);
                bump.reset();
            }),
            Contender::new("std", || assert_eq!(with_std(&worlds[0]), expected[0])),
        ],
    );

    let on_both = |job: &(dyn Fn(&[Body]) -> usize + Sync)| {
        assert_eq!(
            <[usize; 2]>::from(rayon::join(|| job(&worlds[0]), || job(&worlds[1]))),
            expected
        );
    };
    let two: rayon::ThreadPool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    two.install(|| {
        race_in(
            "Spatial hash, one on each of two threads",
            ("µs", 1e6),
            [
                Contender::new("ebbpool", || {
                    let frame: Frame = manager.enter();
                    on_both(&|bodies| with_arena(bodies, frame.pool()));
                    frame.end()
                }),
                Contender::new("bumpalo-herd", || {
                    on_both(&|bodies| with_arena(bodies, herd.get().as_bump()));
                    herd.reset();
                }),
                Contender::new("std", || on_both(&with_std)),
            ],
        );
    });
}
