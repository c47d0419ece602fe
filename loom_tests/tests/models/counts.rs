//! Strong and weak counts.

use ebbpool_loom::{AutoreleasePool, Ref};
use loom::thread::{self, JoinHandle};

use crate::witness::{Deaths, Witness, model};

/// Runs `here` and `there` on two threads, each with a count of one object, which must die once.
fn race_owners(here: fn(Ref<Witness>), there: fn(Ref<Witness>)) {
    model(move || {
        let deaths = Deaths::default();
        let object = Ref::new(deaths.witness(1));
        let other = object.clone();
        let thread = thread::spawn(move || there(other));
        here(object);
        thread.join().unwrap();
        assert_eq!(deaths.count(), 1);
    });
}

/// Runs `here` with an object's only strong count, while another thread upgrades and reads.
fn race_upgrade(here: fn(Ref<Witness>)) {
    model(move || {
        let deaths = Deaths::default();
        let object = Ref::new(deaths.witness(1));
        let weak = Ref::downgrade(&object);
        let thread = thread::spawn(move || {
            if let Some(object) = weak.upgrade() {
                assert_eq!(object.read(), 1);
            }
        });
        here(object);
        thread.join().unwrap();
        assert_eq!(deaths.count(), 1);
    });
}

fn read(object: Ref<Witness>) {
    assert_eq!(object.read(), 1);
}

fn drain(object: Ref<Witness>) {
    AutoreleasePool::scope(|pool| assert_eq!(pool.autorelease(object).read(), 1));
}

fn write_if_unique(mut object: Ref<Witness>) {
    if let Some(value) = Ref::get_mut(&mut object) {
        value.write(2);
    }
}

fn write_if_unwrapped(object: Ref<Witness>) {
    if let Ok(mut value) = Ref::try_unwrap(object) {
        value.write(2);
    }
}

#[test]
fn retain_against_release() {
    race_owners(read, |object| read(Ref::retain(&object)));
}

#[test]
fn a_drain_against_a_release_on_another_thread() {
    race_owners(drain, read);
}

#[test]
fn two_drains_of_one_object() {
    race_owners(drain, drain);
}

#[test]
fn get_mut_against_a_release() {
    race_owners(write_if_unique, read);
}

#[test]
fn try_unwrap_against_a_release() {
    race_owners(write_if_unwrapped, read);
}

#[test]
fn get_mut_against_a_count_that_turns_weak_and_back() {
    race_owners(write_if_unique, |object| {
        let weak = Ref::downgrade(&object);
        drop(object);
        if let Some(object) = weak.upgrade() {
            drop(weak);
            read(object);
        }
    });
}

#[test]
fn the_last_release_against_upgrade() {
    race_upgrade(read);
}

#[test]
fn into_inner_against_upgrade() {
    race_upgrade(|object| {
        if let Some(mut value) = Ref::into_inner(object) {
            value.write(2);
        }
    });
}

#[test]
fn try_unwrap_against_upgrade() {
    race_upgrade(write_if_unwrapped);
}

#[test]
fn get_mut_against_upgrade() {
    race_upgrade(write_if_unique);
}

#[test]
fn a_drain_against_upgrade() {
    race_upgrade(drain);
}

#[test]
fn exactly_one_of_two_into_inners_gets_the_value() {
    model(|| {
        let object = Ref::new(Deaths::default().witness(1));
        let other = object.clone();
        let thread = thread::spawn(move || Ref::into_inner(other).is_some());

        assert_ne!(Ref::into_inner(object).is_some(), thread.join().unwrap());
    });
}

#[test]
fn a_cyclic_object_is_whole_when_it_first_upgrades() {
    model(|| {
        let deaths = Deaths::default();
        let mut reader: Option<JoinHandle<()>> = None;
        let object = Ref::new_cyclic(|weak| {
            let weak = weak.clone();
            reader = Some(thread::spawn(move || weak.upgrade().map_or((), read)));
            deaths.witness(1)
        });

        drop(object);
        reader.unwrap().join().unwrap();

        assert_eq!(deaths.count(), 1);
    });
}
