//! Survivors that die on one thread while their page is drained, filled again or left on another.
//!
//! loom's allocator fails a model that leaks a page or frees it twice.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ebbpool_loom::{AutoreleasePool, Borrowed, Frame, PoolManager, Ref, Weak};
use loom::thread::{self, JoinHandle};

use crate::witness::{Deaths, Witness, model};

/// Reads a witness as it dies. std's `Arc` adds no ordering to a model.
struct LastReader(Arc<Witness>);

impl Drop for LastReader {
    fn drop(&mut self) {
        self.0.read();
    }
}

/// loom does not see the bytes of a page. So whoever is given a dead object's address writes what that
/// object's destructor read. `prepare` makes the object, and returns what to drop beside the reuse.
fn race_reuse<Kept>(
    prepare: fn(&mut AutoreleasePool, &Ref<LastReader>) -> Kept,
    meanwhile: fn(&mut AutoreleasePool, &mut Kept),
) where
    Kept: 'static,
{
    let reuses: Arc<AtomicUsize> = Arc::default();
    let counted = reuses.clone();
    model(move || {
        let mut witness = Arc::new(Deaths::default().witness(1));
        let mut pool = AutoreleasePool::new();
        let object = pool.create(LastReader(witness.clone())).retain();
        let address = Ref::as_ptr(&object).addr();
        let mut kept = prepare(&mut pool, &object);
        let thread = thread::spawn(move || drop(object));
        meanwhile(&mut pool, &mut kept);
        if Borrowed::as_ptr(pool.create(0_usize)).addr() == address {
            counted.fetch_add(1, Ordering::Relaxed);
            Arc::get_mut(&mut witness).unwrap().write(2);
        }
        thread.join().unwrap();
    });
    assert!(reuses.load(Ordering::Relaxed) > 0, "its place was never reused");
}

/// A pool looks for the free lines of a page that it keeps as it drains.
fn fill_and_drain(pool: &mut AutoreleasePool) {
    pool.create(());
    pool.clear();
}

#[test]
fn a_page_is_filled_again_as_its_survivor_dies() {
    race_reuse(|pool, _| pool.clear(), |pool, ()| fill_and_drain(pool));
}

#[test]
fn a_line_is_filled_again_as_its_survivor_dies() {
    let pin_another_line_and_rest = |pool: &mut AutoreleasePool, _: &Ref<LastReader>| -> Ref<u8> {
        pool.create([0_u8; 200]);
        let other: Ref<u8> = pool.create(0).retain();
        for _ in 0..20 {
            pool.clear();
        }
        other
    };
    race_reuse(pin_another_line_and_rest, |_, _| ());
}

#[test]
fn the_last_weak_pointer_frees_its_place_only_after_the_destructor() {
    let downgrade = |pool: &mut AutoreleasePool, object: &Ref<LastReader>| -> Weak<LastReader> {
        pool.clear();
        Ref::downgrade(object)
    };
    race_reuse(downgrade, |pool, weak| {
        *weak = Weak::new();
        fill_and_drain(pool);
    });
}

/// A survivor whose page is yet to be drained, and the frame that is all that keeps its manager.
fn pooled_survivor(deaths: &Deaths) -> (Frame, Ref<Witness>) {
    let frame = PoolManager::new().enter();
    let survivor = frame.create(deaths.witness(1)).retain();
    (frame, survivor)
}

fn read_elsewhere(object: Ref<Witness>) -> JoinHandle<()> {
    thread::spawn(move || assert_eq!(object.read(), 1))
}

#[test]
fn a_page_is_left_as_its_survivor_dies() {
    model(|| {
        let deaths = Deaths::default();
        let (frame, survivor) = pooled_survivor(&deaths);
        let thread = read_elsewhere(survivor);

        drop(frame);
        thread.join().unwrap();

        assert_eq!(deaths.count(), 1);
    });
}

#[test]
fn the_last_of_two_survivors_frees_their_page() {
    model(|| {
        let deaths = Deaths::default();
        let (frame, first) = pooled_survivor(&deaths);
        let second = frame.create(deaths.witness(1)).retain();

        drop(frame);
        let thread = read_elsewhere(first);
        drop(second);
        thread.join().unwrap();

        assert_eq!(deaths.count(), 2);
    });
}

#[test]
fn a_page_is_adopted_as_its_last_survivor_dies() {
    model(|| {
        let deaths = Deaths::default();
        let thread = read_elsewhere(pooled_survivor(&deaths).1);
        let (frame, survivor) = pooled_survivor(&deaths);

        drop(frame);
        assert_eq!(survivor.read(), 1);

        thread.join().unwrap();
        assert_eq!(deaths.count(), 1);
    });
}

#[test]
fn a_survivor_dies_before_its_pin_has_reached_the_page() {
    model(|| {
        let mut pool = AutoreleasePool::new();
        let deaths = Deaths::default();
        let thread = read_elsewhere(pool.create(deaths.witness(1)).retain());

        pool.create([0_u8; 100]);
        let neighbour: Ref<[u8; 8]> = pool.create([7; 8]).retain();
        for _ in 0..2 {
            for _ in 0..20 {
                pool.clear();
            }
            for _ in 0..3 {
                pool.create([0_u8; 100]);
            }
        }
        thread.join().unwrap();

        assert_eq!(*neighbour, [7; 8]);
        assert_eq!(deaths.count(), 1);
    });
}

#[test]
fn two_threads_are_the_first_to_share_plain_neighbours() {
    model(|| {
        let manager = PoolManager::new();
        let frame = manager.enter();
        let keys: [ebbpool_loom::Key<u8>; 2] = [1, 2].map(|number| frame.insert(number));
        let theirs = frame.clone();
        let thread = thread::spawn(move || theirs.get(keys[0]).unwrap().retain());
        let ours = Borrowed::downgrade(frame.get(keys[1]).unwrap());

        assert_eq!(frame.end().released, 2);
        assert_eq!(Ref::strong_count(&thread.join().unwrap()), 1);
        assert_eq!(ours.strong_count(), 0);
    });
}

#[test]
fn a_survivor_is_shared_again_while_the_rest_of_its_page_is_filled_and_drained() {
    model(|| {
        let mut pool = AutoreleasePool::new();
        // The survivor has the second line, so the next span has objects on both sides of it.
        pool.create([0_u8; 112]);
        let survivor = pool.create(7_u8).retain();
        pool.clear();
        // Sharing a plain object marks it in its page, though its own pool has long drained.
        let thread = thread::spawn(move || Ref::borrowed(&survivor).retain());
        pool.create([0_u8; 96]);
        let neighbour = pool.create(8_u8).retain();
        pool.clear();
        let survivor = thread.join().unwrap();

        assert_eq!([&survivor, &neighbour].map(Ref::strong_count), [1, 1]);
    });
}
