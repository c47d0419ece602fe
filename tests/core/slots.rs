//! Slots and publications.

use std::sync::Arc;

use ebbpool::{Borrowed, Frame, OptionSlot, PoolManager, Publication, Ref, Slot};

use crate::support::{Graveyard, impatient, on_drop, panic_message, size};

fn publish<T: ?Sized>(manager: &PoolManager, slot: &Slot<T>, object: Ref<T>) {
    let mut publication = Publication::new(manager);
    publication.store(slot, object);
    publication.commit();
}

#[test]
fn a_loaded_value_outlives_its_replacement_for_as_long_as_the_frame_is_held() {
    let manager = impatient();
    let graveyard = Graveyard::default();
    let slot = Slot::new(&manager, Ref::new(graveyard.probe(1)));
    let frame = manager.enter();

    manager.end_frame();
    let old = slot.load(&frame);
    assert_eq!(Borrowed::strong_count(old), 1);

    slot.store(Ref::new(graveyard.probe(2)));
    manager.flush();
    assert_eq!(old.id, 1);
    assert_eq!(slot.load(&frame).id, 2);
    assert_eq!(graveyard.count(), 0);

    drop(frame);
    assert_eq!(manager.end_frame().released, 1);
    assert_eq!(graveyard.ids(), [1]);

    drop(slot);
    assert_eq!(graveyard.ids(), [1, 2]);
}

#[test]
fn filling_an_empty_slot_retires_nothing() {
    let manager = PoolManager::new();
    let slot: OptionSlot<u8> = OptionSlot::new(&manager, None);

    slot.store(Some(Ref::new(1)));
    assert_eq!(manager.end_frame().released, 0);
    assert_eq!(slot.load_ref().as_deref(), Some(&1));

    let mut publication = Publication::new(&manager);
    publication.store_option(&slot, None);
    publication.commit();
    assert_eq!(manager.end_frame().released, 1);
    assert!(slot.load(&manager.enter()).is_none());
}

#[test]
fn each_held_frame_goes_on_seeing_what_was_published_before_it_was_first_entered() {
    let manager = impatient();
    let thin: Slot<u32> = Slot::new(&manager, Ref::new(0));
    let wide: Slot<str> = Slot::new(&manager, Ref::from("0"));
    let mut frames: Vec<Frame> = Vec::new();

    for number in 1..5 {
        frames.push(manager.enter());
        for value in [99, number] {
            publish(&manager, &thin, Ref::new(value));
            publish(&manager, &wide, Ref::from(value.to_string()));
        }
        assert_eq!(*thin.load_ref(), number);
        assert_eq!(*thin.load(&manager.enter()), number - 1);
        manager.end_frame();
    }
    for (frame, number) in frames.iter().zip(0..) {
        assert_eq!(*thin.load(frame), number);
        assert_eq!(wide.load(frame).parse(), Ok(number));
    }
    // Unlike a publication, a store is seen by every frame.
    thin.store(Ref::new(7));
    assert!(frames.iter().all(|frame| *thin.load(frame) == 7));
}

#[test]
fn an_open_frame_that_nobody_has_entered_sees_a_publication() {
    let manager = PoolManager::new();
    let slot: Slot<u8> = Slot::new(&manager, Ref::new(0));
    for value in 1..3 {
        publish(&manager, &slot, Ref::new(value));
        let frame = manager.enter();

        assert_eq!(*slot.load(&frame), value);

        frame.end();
    }
}

#[test]
fn a_publication_that_is_dropped_changes_nothing() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let slot = Slot::new(&manager, Ref::new(graveyard.probe(1)));

    Publication::new(&manager).store(&slot, Ref::new(graveyard.probe(2)));
    assert_eq!(slot.load_ref().id, 1);
    assert_eq!(graveyard.ids(), [2]);
}

#[test]
fn a_frame_or_publication_of_another_manager_is_refused() {
    let slot: Slot<u8> = Slot::new(&PoolManager::new(), Ref::new(0));
    let other = PoolManager::new();

    assert!(panic_message(|| *slot.load(&other.enter())).contains("Frame of another PoolManager"));
    assert!(
        panic_message(|| publish(&other, &slot, Ref::new(1)))
            .contains("Publication of another PoolManager")
    );
}

#[test]
fn once_the_manager_is_gone_a_store_releases_at_once_and_outside_the_lock() {
    let graveyard = Graveyard::default();
    let slot = Arc::new(OptionSlot::new(&PoolManager::new(), None));
    let inner = slot.clone();
    let probe = graveyard.probe(1);
    let reads_the_slot = on_drop(move || {
        drop(inner.load_ref());
        drop(probe);
    });

    slot.store(Some(Ref::new(reads_the_slot)));
    slot.store(None);

    assert_eq!(graveyard.ids(), [1]);
}

#[test]
fn a_swap_gives_back_the_old_value_which_frames_can_still_read() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let slot = OptionSlot::new(&manager, Some(Ref::new(graveyard.probe(1))));
    let frame = manager.enter();
    let seen = slot.load(&frame).unwrap();
    let mut old = slot.swap(None).unwrap();

    assert!(Ref::get_mut(&mut old).is_none());
    assert!(slot.swap(None).is_none());

    drop(old);
    assert_eq!(seen.id, 1);
    assert_eq!(graveyard.count(), 0);
    assert_eq!(frame.end().released, 1);
    assert_eq!(graveyard.count(), 1);
}

#[test]
fn compare_and_swap_goes_by_the_object_and_not_by_its_value() {
    let manager = PoolManager::new();
    let first = Ref::<str>::from("same");
    let slot = Slot::new(&manager, first.clone());
    let refused = slot.compare_and_swap(&Ref::from("same"), Ref::from("new")).unwrap_err();

    assert!(Ref::ptr_eq(&refused.current, &first));
    assert_eq!(&*refused.new, "new");
    assert_eq!(manager.end_frame().released, 0);

    let replaced = slot.compare_and_swap(slot.load(&manager.enter()), refused.new).unwrap();
    assert!(Ref::ptr_eq(&replaced, &first));
    assert_eq!(&*slot.load_ref(), "new");
}

#[test]
fn racing_updates_lose_nothing_even_once_the_manager_is_gone() {
    let manager = PoolManager::new();
    let slot = OptionSlot::new(&manager, None);
    let add = || {
        for _ in 0..size(2000, 20) {
            slot.update(|old| Some(Ref::new(old.unwrap_or(&0) + 1)));
        }
    };

    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(add);
        }
        // Drop the manager once half of the updates have been made.
        while slot.load_ref().is_none_or(|sum| *sum < size(4000, 40)) {
            manager.advance();
        }
        drop(manager);
    });
    assert_eq!(slot.load_ref().as_deref(), Some(&size(8000, 80)));
}

#[test]
fn an_update_holds_no_lock_and_starts_again_from_a_value_that_got_in_first() {
    let manager = PoolManager::new();
    let slot = Slot::new(&manager, Ref::new(1));
    let mut seen = Vec::new();
    let replaced = slot.update(|&old| {
        seen.push(old);
        if old == 1 {
            slot.store(Ref::new(10));
            manager.end_frame();
        }
        Ref::new(old + 1)
    });

    assert_eq!(seen, [1, 10]);
    assert_eq!(*replaced, 10);
    assert_eq!(*slot.load_ref(), 11);
    assert_eq!(panic_message(|| slot.update(|_| panic!("no value"))), "no value");
    assert_eq!(*slot.load_ref(), 11);
}

#[test]
fn a_frame_that_the_barriers_own_thread_has_entered_does_not_see_a_publication() {
    let manager = PoolManager::new();
    let slot = Slot::new(&manager, Ref::new(0));
    for value in 1..4 {
        manager.enter().end();
        let frame = manager.enter();

        publish(&manager, &slot, Ref::new(value));
        assert_eq!(*slot.load(&frame), value - 1);

        frame.end();
    }
}

#[test]
fn each_of_many_held_frames_sees_the_publication_that_it_began_with() {
    let manager = PoolManager::builder().max_held_frames(usize::MAX).build();
    let slot = Slot::new(&manager, Ref::new(0));
    let mut held = std::collections::VecDeque::new();

    for number in 1..size(2500, 80) as u64 {
        held.push_back(manager.enter());
        publish(&manager, &slot, Ref::new(number));
        // Letting go of old frames frees old versions, which later ones still point to.
        if number % 3 == 0 {
            held.pop_front();
        }
        manager.advance();
    }
    assert!(held.iter().all(|frame| *slot.load(frame) == frame.number()));
}
