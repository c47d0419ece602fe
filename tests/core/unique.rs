//! Objects and text that are changed before they are shared, and the short ways to a key.

use std::fmt::Write;

use ebbpool::{AutoreleasePool, Borrowed, Piecemeal, PoolManager, Ref, Unique, unsize};
use rayon::prelude::*;

use crate::support::{Graveyard, size};

#[test]
fn a_unique_object_dies_once_in_its_turn_whether_it_was_shared_dropped_or_forgotten() {
    let frame = PoolManager::new().enter();
    let graveyard = Graveyard::default();
    let mut changed = frame.create_mut(graveyard.probe(0));

    changed.id = 1;
    _ = Unique::share(changed);
    _ = frame.create_mut(graveyard.probe(2));
    _ = std::mem::ManuallyDrop::new(frame.create_mut(graveyard.probe(3)));
    frame.create_slice_mut([5, 4].map(|id| graveyard.probe(id))).reverse();
    frame.create_mut((graveyard.probe(0), [0_u8; 5000])).0.id = 6;

    assert_eq!(graveyard.count(), 0);
    assert_eq!(frame.end().released, 5);
    assert_eq!(graveyard.ids(), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn sharing_keeps_the_object_where_it_is_and_it_can_then_outlive_its_pool() {
    let mut pool = AutoreleasePool::new();
    let mut heights = pool.create_slice_mut([0_usize; 300]);

    heights.par_iter_mut().enumerate().for_each(|(index, height)| *height = index);
    let address: *const [usize] = &*heights;
    let heights = Unique::share(heights);
    assert_eq!(Borrowed::as_ptr(heights), address);
    assert_eq!(Borrowed::strong_count(heights), 1);

    let mut name = pool.create_str_mut("orc");
    name.make_ascii_uppercase();
    let mut counter = unsize!(pool.create_mut(0..3) => dyn Iterator<Item = i32>);
    assert_eq!(counter.next(), Some(0));
    assert_eq!(counter.next(), Some(1));

    let heights = heights.retain();
    let name = Unique::share(name).retain();
    for _ in 0..20 {
        pool.clear();
        for _ in 0..size(1000, 40) {
            pool.create([9_u64; 4]);
        }
    }
    assert!(heights.iter().copied().eq(0..300));
    assert_eq!(&*name, "ORC");
}

#[test]
fn texts_of_any_length_are_built_side_by_side() {
    let pool = AutoreleasePool::new();
    let mut left = pool.str_builder();
    let mut right = pool.str_builder();
    let mut expected = String::new();

    for n in 0..size(20_000, 200) {
        write!(left, "{n}é").unwrap();
        write!(expected, "{n}é").unwrap();
        right.push('語');
    }
    assert!(pool.is_empty());
    assert_eq!(&*left.finish(), &*expected);
    assert_eq!(&*right.finish(), &*"語".repeat(size(20_000, 200)));
    assert_eq!(&*pool.str_builder().finish(), "");
    assert_eq!(pool.len(), 3);
}

#[test]
fn a_key_to_a_slice_a_string_or_a_ref_takes_one_call() {
    let manager = PoolManager::new();
    let texture = Ref::new(7);
    let frame = manager.enter();
    let items = frame.insert_slice(1..3);
    let name = frame.insert_str("orc");
    let label = frame.insert_fmt(format_args!("{texture} hp"));
    let key = frame.key_of(&texture);

    assert_eq!(*frame.get(items).unwrap(), [1, 2]);
    assert_eq!([name, label].map(|key| frame.get(key).unwrap().to_string()), ["orc", "7 hp"]);
    assert_eq!(key, frame.key(Ref::borrowed(&texture)));
    assert_eq!(Ref::strong_count(&texture), 2);
    assert_eq!(frame.end().released, 4);
    assert!(manager.enter().get(name).is_none());
}

#[test]
fn a_piecemeal_loops_as_its_collection_does() {
    // A blanket impl for references can send inference for a bound like this into a loop.
    fn count<C: ?Sized>(items: &C) -> usize
    where
        for<'a> &'a C: IntoIterator,
    {
        items.into_iter().count()
    }

    let mut items = Piecemeal::new(vec![1, 2]);

    for item in &mut items {
        *item *= 10;
    }
    assert_eq!(Vec::from_iter(&items), [&10, &20]);
    assert_eq!(count(&items), 2);
    assert_eq!(count(&vec![1]), 1);
    assert_eq!(count(&[0; 3]), 3);
    assert_eq!(Vec::from_iter(items), [10, 20]);
}
