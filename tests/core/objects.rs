//! `Ref` and `Weak` by themselves.

use std::collections::HashSet;
use std::error::Error;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::thread;

use ebbpool::{
    AutoreleasePool, Borrowed, Deferred, Frame, Key, OptionSlot, PoolManager, Ref, Slot, Weak,
};

use crate::support::{Graveyard, OnDrop, Probe, on_drop, panic_message, size};

#[test]
fn pointers_to_sized_values_are_one_word_with_a_niche() {
    assert_eq!(size_of::<Option<Ref<String>>>(), size_of::<usize>());
    assert_eq!(size_of::<Option<Weak<String>>>(), size_of::<usize>());
    assert_eq!(size_of::<Option<Borrowed<'_, String>>>(), size_of::<usize>());
}

#[test]
fn a_release_that_races_a_retain_gives_one_destruction_that_sees_both_threads_writes() {
    /// Has a number for each thread to write, and sends their sum as it dies.
    struct Sum([AtomicU32; 2], mpsc::Sender<u32>);

    impl Drop for Sum {
        fn drop(&mut self) {
            self.1.send(*self.0[0].get_mut() + *self.0[1].get_mut()).unwrap();
        }
    }

    let (sender, sums) = mpsc::channel::<u32>();

    for _ in 0..size(200, 5) {
        let object = Ref::new(Sum(Default::default(), sender.clone()));
        let other = Ref::retain(&object);
        thread::scope(|scope| {
            scope.spawn(move || Ref::retain(&other).0[0].store(1, Ordering::Relaxed));
            object.0[1].store(2, Ordering::Relaxed);
            Ref::release(object);
        });
        assert_eq!(sums.try_iter().collect::<Vec<u32>>(), [3]);
    }
}

#[test]
fn a_weak_pointer_expires_before_the_destructor_runs() {
    for is_pooled in [false, true] {
        let (sender, seen) = mpsc::channel::<bool>();
        let object = Ref::new_cyclic(|me: &Weak<OnDrop>| {
            assert!(me.upgrade().is_none());
            let me = me.clone();
            on_drop(move || sender.send(me.upgrade().is_some()).unwrap())
        });

        assert_eq!(Ref::strong_count(&object), 1);
        assert_eq!(Ref::weak_count(&object), 1);

        if is_pooled {
            AutoreleasePool::new().autorelease(object);
        } else {
            drop(object);
        }
        assert_eq!(seen.try_recv(), Ok(false));
    }
}

#[test]
fn a_cyclic_object_whose_builder_panics_never_upgrades() {
    let mut escaped: Weak<String> = Weak::new();
    let build = |me: &Weak<String>| -> String {
        escaped = me.clone();
        panic!("no parts")
    };

    assert_eq!(panic_message(|| Ref::new_cyclic(build)), "no parts");
    assert!(escaped.upgrade().is_none());
    assert!(!escaped.ptr_eq(&Weak::new()));
}

#[test]
fn a_weak_pointer_to_nothing_has_no_counts() {
    let weak: Weak<[u64; 4]> = Weak::default().clone();
    assert!(weak.upgrade().is_none());
    assert_eq!(weak.strong_count(), 0);
    assert_eq!(weak.weak_count(), 0);
}

#[test]
fn only_the_last_count_gets_the_value_out() {
    let graveyard = Graveyard::default();
    let object = Ref::new(graveyard.probe(1));
    let weak = Ref::downgrade(&object);
    let other = Ref::try_unwrap(object.clone()).unwrap_err();

    assert!(Ref::into_inner(other).is_none());

    let value = Ref::try_unwrap(object).unwrap();
    assert!(weak.upgrade().is_none());
    assert_eq!(value.id, 1);
    assert_eq!(graveyard.count(), 0);
    assert_eq!(Ref::unwrap_or_clone(Ref::new(value)).id, 1);
    assert_eq!(graveyard.ids(), [1]);
}

#[test]
fn get_mut_is_refused_while_a_pool_or_a_weak_pointer_shares_the_object() {
    let mut pool = AutoreleasePool::new();
    let mut object: Ref<u32> = pool.create(1).retain();

    assert!(Ref::get_mut(&mut object).is_none());

    pool.clear();
    let weak = Ref::downgrade(&object);
    assert!(Ref::get_mut(&mut object).is_none());

    drop(weak);
    assert_eq!(Ref::get_mut(&mut object), Some(&mut 1));
}

#[test]
fn make_mut_clones_for_other_owners_and_moves_away_from_weak_pointers() {
    let graveyard = Graveyard::default();
    let first = Ref::new(graveyard.probe(1));
    let mut second = first.clone();

    Ref::make_mut(&mut second).id = 2;
    let weak = Ref::downgrade(&second);
    Ref::make_mut(&mut second).id = 3;
    assert!(weak.upgrade().is_none());

    let address: *const Probe = Ref::as_ptr(&second);
    Ref::make_mut(&mut second).id = 4;
    assert_eq!(address, Ref::as_ptr(&second));

    drop((first, second));
    assert_eq!(graveyard.ids(), [1, 4]);
}

#[test]
fn values_of_every_size_and_alignment_are_aligned_and_intact() {
    #[derive(Clone, Copy, PartialEq, Debug)]
    #[repr(align(4096))]
    struct Page(u8);
    fn check<T: Copy + PartialEq + std::fmt::Debug + Send + Sync + 'static>(value: T) {
        for _ in 0..3 {
            let pool = AutoreleasePool::new();
            let one = pool.create(value);
            let many = pool.create_slice([value; 3]);
            let weak = Ref::downgrade(&Ref::new(value));
            assert!(Borrowed::as_ptr(one).is_aligned());
            assert!(many.as_ptr().is_aligned());
            assert!(weak.as_ptr().is_aligned());
            assert_eq!(*one, value);
            assert_eq!(&*many, &[value; 3][..]);
        }
    }

    check(());
    check(7_u8);
    check([7_u8; 9]);
    check(7_u128);
    check([7_u64; 36]);
    check([7_u64; 500]);
    check(Page(7));
}

#[test]
fn counts_held_as_raw_pointers_keep_the_object() {
    let graveyard = Graveyard::default();
    let pointer: *const Probe = Ref::into_raw(Ref::new(graveyard.probe(1)));

    // SAFETY: two counts are made, and two are given up.
    unsafe {
        Ref::retain_raw(pointer);
        Ref::release_raw(pointer);
        assert_eq!((*pointer).id, 1);
        assert_eq!(graveyard.count(), 0);
        assert_eq!(Ref::strong_count(&Ref::from_raw(pointer)), 1);
    }
    assert_eq!(graveyard.ids(), [1]);
}

#[test]
fn a_ref_hashes_and_compares_as_its_value() {
    let names: HashSet<Ref<str>> = ["orc", "orc", "elf"].into_iter().map(Ref::from).collect();

    assert_eq!(names.len(), 2);
    assert!(names.contains("elf"));
    assert!(Ref::new(1) < Ref::from(2));
    assert_ne!(Ref::new(f32::NAN), Ref::new(f32::NAN));
}

#[test]
fn a_ref_prints_as_its_value() {
    let name: Ref<String> = Ref::from(Box::new(String::from("orc")));

    assert_eq!(format!("{name:>4}"), " orc");
    assert_eq!(format!("{name:?}"), "\"orc\"");
    assert_eq!(format!("{name:p}"), format!("{:p}", Ref::as_ptr(&name)));
}

#[test]
fn a_ref_to_an_error_is_an_error() {
    let error: Box<dyn Error> = Box::new(Ref::new(std::fmt::Error));

    assert_eq!(error.to_string(), std::fmt::Error.to_string());
}

#[test]
fn a_default_ref_has_the_default_value() {
    assert_eq!(*Ref::<u8>::default(), 0);
    assert_eq!(&*Ref::<str>::default(), "");
    assert_eq!(Ref::<[u8]>::default().len(), 0);
}

const _: () = {
    const fn shareable<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    shareable::<Ref<std::marker::PhantomPinned>>();
    shareable::<(Ref<str>, Weak<[u8]>, Borrowed<'_, u8>, Key<u8>)>();
    shareable::<(PoolManager, Frame, Slot<u8>, OptionSlot<str>, Deferred<u8>)>();
};

/// This test is for ThreadSanitizer, which sees the copy that moves the value out. loom does not.
#[test]
fn try_unwrap_sees_what_the_other_owner_wrote() {
    let mut object = Ref::new(AtomicU32::new(0));
    let other = object.clone();

    thread::spawn(move || other.store(7, Ordering::Relaxed));
    let value = loop {
        match Ref::try_unwrap(object) {
            Ok(value) => break value,
            Err(shared) => object = shared,
        }
        thread::yield_now();
    };

    assert_eq!(value.into_inner(), 7);
}

#[cfg(feature = "serde")]
#[test]
fn serde_reads_and_writes_the_value_and_does_not_restore_sharing() {
    type Saved = ([Ref<u8>; 2], Ref<str>, Ref<[u8]>);

    let shared: Ref<u8> = Ref::new(7);
    let saved: Saved = ([shared.clone(), shared], "é".into(), [1, 2].into());
    let text = serde_json::to_string(&saved).unwrap();
    assert_eq!(text, r#"[[7,7],"é",[1,2]]"#);
    assert_eq!(serde_json::to_string(&Ref::borrowed(&saved.2)).unwrap(), "[1,2]");

    let read: Saved = serde_json::from_str(&text).unwrap();
    assert_eq!(read, saved);
    assert!(!Ref::ptr_eq(&read.0[0], &read.0[1]));
}

#[cfg(feature = "serde")]
#[test]
fn a_generic_struct_with_a_weak_pointer_and_a_piecemeal_keeps_its_derives() {
    #[derive(Debug, serde::Serialize, serde::Deserialize)]
    struct Level<T: Send + Sync + 'static>(Ref<T>, Weak<T>, ebbpool::Piecemeal<Vec<T>>);

    let boss: Ref<u8> = Ref::new(7);
    let level: Level<u8> = Level(boss.clone(), Ref::downgrade(&boss), (1..3).collect());
    let text = serde_json::to_string(&level).unwrap();
    assert_eq!(text, "[7,7,[1,2]]");

    let read: Level<u8> = serde_json::from_str(&text).unwrap();
    assert_eq!(serde_json::to_string(&read).unwrap(), "[7,null,[1,2]]");
    assert_eq!(format!("{:?}", read.2), "[1, 2]");
    assert_eq!(read.2, vec![1, 2].into());
}
