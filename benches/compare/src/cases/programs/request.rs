//! A request that makes its own pool, links 200 values in it, reads them and drops everything.

use std::hint::black_box;
use std::sync::Arc;

use bumpalo::Bump;
use ebbpool::SharedPool;

use super::arena::Arena;
use crate::harness::{Contender, race};

const VALUES: u64 = 200;
/// Each timed run serves this many, so that reading the clock does not count.
const REQUESTS: u64 = 100;

struct Field<'a> {
    data: [u64; 3],
    next: Option<&'a Self>,
}

struct CountedField {
    data: [u64; 3],
    next: Option<Arc<Self>>,
}

fn serve_in(arena: &impl Arena) -> u64 {
    let link = |next, n| Some(arena.value(Field { data: [n; 3], next }));
    let first: Option<&Field<'_>> = black_box((0..VALUES).fold(None, link));
    std::iter::successors(first, |field| field.next).map(|field| field.data[1]).sum()
}

fn serve_with_arcs() -> u64 {
    let link = |next, n| Some(Arc::new(CountedField { data: [n; 3], next }));
    let first: Option<Arc<CountedField>> = black_box((0..VALUES).fold(None, link));
    std::iter::successors(first.as_ref(), |field| field.next.as_ref())
        .map(|field| field.data[1])
        .sum()
}

fn serving(name: &'static str, serve: fn() -> u64) -> Contender<'static> {
    Contender::new(name, move || {
        (0..REQUESTS).for_each(|_| assert_eq!(serve(), VALUES * (VALUES - 1) / 2));
    })
}

pub fn run() {
    race(
        "A pool for each request",
        REQUESTS,
        [
            serving("ebbpool", || serve_in(&SharedPool::new())),
            serving("Arc", serve_with_arcs),
            serving("a new Bump", || serve_in(&Bump::new())),
        ],
    );
}
