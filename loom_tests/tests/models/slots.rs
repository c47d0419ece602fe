//! Slots and publications.

use std::sync::Arc;

use ebbpool_loom::{OptionSlot, PoolManager, Publication, Ref, Slot};
use loom::thread::{self, JoinHandle};

use crate::barrier::impatient;
use crate::witness::{Deaths, Witness, model};

/// Shared through std's `Arc`, which adds no ordering to a model.
struct World {
    manager: PoolManager,
    deaths: Deaths,
    slots: [Slot<Witness>; 2],
    /// A wide pointer takes the slot's other path.
    wide: OptionSlot<[Witness]>,
}

impl World {
    fn new(manager: PoolManager) -> Arc<Self> {
        let deaths = Deaths::default();
        let slots = [0, 0].map(|number| Slot::new(&manager, Ref::new(deaths.witness(number))));
        let wide = OptionSlot::new(&manager, None);
        Arc::new(Self { manager, deaths, slots, wide })
    }

    fn object(&self, number: u32) -> Ref<Witness> {
        Ref::new(self.deaths.witness(number))
    }

    fn publish(&self, number: u32) {
        let mut publication = Publication::new(&self.manager);
        publication.store(&self.slots[0], self.object(number));
        publication.store(&self.slots[1], self.object(number));
        publication.commit();
    }
}

/// Runs the first of `threads` here and the others beside it. They must make `objects` in all.
fn race(build: fn() -> PoolManager, objects: usize, threads: &'static [fn(&World)]) {
    model(move || {
        let world = World::new(build());
        let deaths = world.deaths.clone();
        let spawn = |&work: &fn(&World)| -> JoinHandle<()> {
            let world = world.clone();
            thread::spawn(move || work(&world))
        };
        let others: Vec<JoinHandle<()>> = threads[1..].iter().map(spawn).collect();
        threads[0](&world);
        for other in others {
            other.join().unwrap();
        }
        drop(world);
        // The world began with an object in each of its two slots.
        assert_eq!(deaths.count(), objects + 2);
    });
}

fn read_twice(world: &World) {
    let frame = world.manager.enter();
    let first = world.slots[0].load(&frame);
    let second = world.slots[0].load(&frame).read();
    assert!(first.read() == 0 || second != 0, "the slot went back in time");
}

fn store_and_advance(world: &World) {
    world.slots[0].store(world.object(1));
    world.manager.advance();
}

fn read_both(world: &World) {
    let frame = world.manager.enter();
    let seen: [u32; 3] = [0, 1, 0].map(|index| world.slots[index].load(&frame).read());
    assert_eq!(seen, [seen[0]; 3], "a frame saw a mix");
}

#[test]
fn a_slot_with_two_writers_and_a_reader() {
    race(
        PoolManager::new,
        2,
        &[read_twice, store_and_advance, |world| world.slots[0].store(world.object(2))],
    );
}

#[test]
fn what_a_straggler_loaded_outlives_any_barrier() {
    race(
        impatient,
        1,
        &[read_twice, |world| {
            world.manager.end_frame();
            store_and_advance(world);
        }],
    );
}

#[test]
fn load_ref_against_a_store_and_its_barrier() {
    race(
        PoolManager::new,
        1,
        &[|world| assert!(world.slots[0].load_ref().read() < 2), store_and_advance],
    );
}

#[test]
fn a_wide_slot_is_filled_and_emptied_under_a_reader() {
    race(
        PoolManager::new,
        1,
        &[
            |world| {
                let frame = world.manager.enter();
                assert!(world.wide.load(&frame).is_none_or(|slice| slice[0].read() == 1));
            },
            |world| {
                world.wide.store(Some(Ref::from([world.deaths.witness(1)])));
                world.wide.store(None);
                world.manager.advance();
            },
        ],
    );
}

#[test]
fn no_frame_sees_half_of_a_publication() {
    race(PoolManager::new, 2, &[read_both, |world| world.publish(1)]);
}

#[test]
fn a_held_frame_looks_back_past_two_publications() {
    race(
        impatient,
        4,
        &[read_both, |world| {
            world.publish(1);
            world.manager.enter().end();
            world.publish(2);
        }],
    );
}

#[test]
fn a_store_is_not_unseen_when_a_publication_follows_it() {
    race(
        PoolManager::new,
        3,
        &[read_twice, |world| {
            world.slots[0].store(world.object(1));
            world.publish(2);
        }],
    );
}

#[test]
fn a_store_and_a_load_against_the_end_of_the_manager() {
    model(|| {
        let manager = PoolManager::new();
        let deaths = Deaths::default();
        let slot = Arc::new(Slot::new(&manager, Ref::new(deaths.witness(0))));
        let their_slot = slot.clone();
        let new_value = deaths.witness(1);
        let writer = thread::spawn(move || their_slot.store(Ref::new(new_value)));

        drop(manager);
        assert!(slot.load_ref().read() < 2);

        writer.join().unwrap();
        assert_eq!(deaths.count(), 1);
    });
}

#[test]
fn a_store_does_not_show_an_earlier_frame_the_publication_that_it_overrides() {
    model(|| {
        let manager = PoolManager::new();
        let slot: Arc<Slot<u32>> = Arc::new(Slot::new(&manager, Ref::new(0)));
        let frame = manager.enter();
        let mut publication = Publication::new(&manager);

        publication.store(&slot, Ref::new(1));
        publication.commit();
        let theirs = slot.clone();
        let reader = thread::spawn(move || *theirs.load(&frame));
        slot.store(Ref::new(2));

        assert_ne!(reader.join().unwrap(), 1);
    });
}

#[test]
fn load_ref_sees_all_of_a_publication_once_it_has_seen_any() {
    fn read_in_order(world: &World) {
        // The first call enrols this thread, so that the others take no lock of the manager's.
        let seen: [u32; 3] = [1, 0, 1].map(|index| world.slots[index].load_ref().read());
        assert!(seen[1] <= seen[2], "load_ref saw half of a publication");
    }

    race(PoolManager::new, 2, &[read_in_order, |world| world.publish(1)]);
}

#[test]
fn load_ref_from_a_seat_against_a_store_and_the_release_that_follows() {
    fn load_twice(world: &World) {
        for _ in 0..2 {
            world.slots[0].load_ref().read();
        }
    }

    race(PoolManager::new, 1, &[load_twice, store_and_advance]);
}

#[test]
fn two_updates_lose_nothing() {
    fn add_one(world: &World) {
        world.slots[0].update(|old| world.object(old.read() + 1));
        world.manager.advance();
    }

    model(|| {
        let world = World::new(PoolManager::new());
        let theirs = world.clone();
        let thread = thread::spawn(move || add_one(&theirs));

        add_one(&world);
        thread.join().unwrap();

        assert_eq!(world.slots[0].load_ref().read(), 2);
    });
}

#[test]
fn the_barriers_own_thread_enters_the_next_frame_as_a_publication_is_made() {
    fn end_and_read(world: &World) {
        world.manager.enter().end();
        read_both(world);
    }

    race(PoolManager::new, 2, &[end_and_read, |world| world.publish(1)]);
}

#[test]
fn a_refused_swap_sees_all_of_a_publication_once_it_has_seen_any() {
    model(|| {
        let manager = PoolManager::new();
        let slots = std::sync::Arc::new([0, 0].map(|n| Slot::new(&manager, Ref::new(n))));
        let theirs = slots.clone();
        let reader = thread::spawn(move || {
            let other = Ref::new(9);
            let first = *theirs[0].compare_and_swap(&other, other.clone()).unwrap_err().current;
            assert!(*theirs[1].load_ref() >= first);
        });
        let mut publication = Publication::new(&manager);

        for slot in slots.iter() {
            publication.store(slot, Ref::new(1));
        }
        publication.commit();
        reader.join().unwrap();
    });
}

#[test]
fn a_store_that_load_ref_has_seen_is_seen_by_the_next_load() {
    model(|| {
        let manager = PoolManager::new();
        let slot = std::sync::Arc::new(Slot::new(&manager, Ref::new(0)));
        let frame = manager.enter();
        let theirs = slot.clone();
        let reader = thread::spawn(move || assert!(*theirs.load_ref() <= *theirs.load(&frame)));

        slot.store(Ref::new(1));
        reader.join().unwrap();
    });
}
