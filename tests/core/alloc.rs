//! Values with no count, which borrow from their pool.

use std::cell::Cell;
use std::panic::catch_unwind;

use ebbpool::{AutoreleasePool, Borrowed, PoolManager};
use rayon::prelude::*;

use crate::support::{Graveyard, Probe, size};

#[test]
fn values_may_form_cycles_and_point_at_counted_objects() {
    struct Room<'a> {
        lamp: Borrowed<'a, Probe>,
        next: Cell<Option<&'a Room<'a>>>,
    }

    let mut pool = AutoreleasePool::new();
    let graveyard = Graveyard::default();
    let room =
        |id| &*pool.alloc(Room { lamp: pool.create(graveyard.probe(id)), next: None.into() });
    let hall = room(1);
    let cellar = room(2);
    hall.next.set(Some(cellar));
    cellar.next.set(Some(hall));

    let tour = std::iter::successors(Some(hall), |room| room.next.get());
    assert!(tour.take(5).map(|room| room.lamp.id).eq([1, 2, 1, 2, 1]));
    assert_eq!(pool.len(), 2, "only the lamps are counted");
    pool.clear();
    assert_eq!(graveyard.ids(), [1, 2]);
}

#[test]
fn every_worker_builds_into_one_frame_and_their_values_point_at_each_other() {
    /// A number, and the two sums that are added to it, if any.
    struct Sum<'a>(u64, Option<[&'a Sum<'a>; 2]>);

    fn total(sum: &Sum<'_>) -> u64 {
        sum.0 + sum.1.iter().flatten().map(|part| total(part)).sum::<u64>()
    }

    let manager = PoolManager::new();

    for _ in 0..size(5, 2) {
        let frame = manager.enter();
        let leaves = Vec::from_par_iter(
            (0..size(500, 20)).into_par_iter().map(|n| &*frame.alloc(Sum(n, None))),
        );
        let pair = |(&left, &right)| &*frame.alloc(Sum(1, Some([left, right])));
        let pairs = Vec::from_par_iter(leaves.par_iter().zip(leaves.par_iter().rev()).map(pair));

        // Each pair adds 1 to two leaves from opposite ends, so its total is the number of leaves.
        assert!(pairs.iter().all(|pair| total(pair) == size(500, 20)));
        assert_eq!(frame.end().released, 0);
    }
}

/// Yields `len` numbers, and claims to have `claimed`.
fn lying(len: usize, claimed: usize) -> impl Iterator<Item = usize> {
    struct Liar(std::ops::Range<usize>, usize);

    impl Iterator for Liar {
        type Item = usize;

        fn next(&mut self) -> Option<usize> {
            self.0.next()
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            (self.1, Some(self.1))
        }
    }

    Liar(0..len, claimed)
}

#[test]
fn a_slice_has_all_its_items_though_its_iterator_lies_and_uses_the_pool() {
    let pool = AutoreleasePool::new();
    let mut made = Vec::new();

    for len in [0, 1, 5, size(300, 30)] {
        for claimed in [0, 1, 5, size(300, 30), 1000] {
            made.push((len, pool.alloc_slice(lying(len, claimed).map(|n| &*pool.alloc(n)))));
            assert_eq!(pool.alloc_slice(lying(len, claimed).map(|_| ())).len(), len);
        }
    }
    assert!(made.iter().all(|(len, items)| items.iter().map(|&&n| n).eq(0..*len)));
}

#[test]
fn values_of_any_alignment_keep_their_bytes() {
    #[derive(Clone, Copy, PartialEq, Debug)]
    #[repr(align(2048))]
    struct Aligned<const N: usize>([u8; N]);

    let pool = AutoreleasePool::new();
    let mut made = Vec::new();
    for n in 0..size(40_u8, 6) {
        let text = pool.alloc_fmt(format_args!("{n:0width$}", width = usize::from(n) * 9));
        let byte = pool.alloc(n);
        let aligned = pool.alloc(Aligned([n]));
        let empty = pool.alloc(Aligned([]));
        made.push((n, text, byte, aligned, empty));
    }

    for (n, text, byte, aligned, empty) in made {
        assert_eq!(*byte, n);
        assert_eq!(*aligned, Aligned([n]));
        assert_eq!(text.parse(), Ok(n));
        assert!(std::ptr::from_mut(aligned).is_aligned());
        assert!(std::ptr::from_mut(empty).is_aligned());
    }
}

#[test]
fn a_builder_or_a_formatter_may_use_the_pool_or_panic() {
    struct Nested<'a>(&'a ebbpool::Pool, Cell<&'a str>);

    impl std::fmt::Display for Nested<'_> {
        fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            self.1.set(self.0.alloc_str("inner"));
            formatter.write_str(&"x".repeat(100))
        }
    }

    let pool = AutoreleasePool::new();
    let outer = pool.alloc_with(|| (&*pool.alloc(1), 2));
    let panicking = || -> u8 { std::panic::resume_unwind(Box::new(())) };

    assert!(catch_unwind(|| *pool.alloc_with(panicking)).is_err());

    let nested = Nested(&pool, Cell::new(""));
    let text = pool.alloc_fmt(format_args!("<{nested}>"));
    let after = pool.alloc_slice_copy(&[7_u8; 200]);
    assert_eq!(*outer, (&1, 2));
    assert_eq!(nested.1.get(), "inner");
    assert_eq!(&*after, &[7; 200][..]);
    assert_eq!(*text, format!("<{}>", "x".repeat(100)));
}
