//! Pointers to a part of an object.

use ebbpool::{AutoreleasePool, Borrowed, MappedRef, Ref};

use crate::support::{Graveyard, on_small_stack, panic_message, size};

#[test]
fn a_part_keeps_its_whole_until_the_last_clone_goes_on_any_thread() {
    let graveyard = Graveyard::default();
    let mut whole = Ref::new((graveyard.probe(1), String::from("grass")));
    let name = Ref::map(whole.clone(), |whole| &*whole.1);
    let end = MappedRef::map(name.clone(), |name| &name[3..]);

    assert!(Ref::get_mut(&mut whole).is_none());
    assert_eq!(MappedRef::strong_count(&end), 3);

    drop((whole, name));
    assert_eq!(graveyard.count(), 0);

    std::thread::spawn(move || assert_eq!(&*end, "ss")).join().unwrap();
    assert_eq!(graveyard.ids(), [1]);
}

#[test]
fn a_retained_part_of_a_plain_object_outlives_its_pool() {
    let mut pool = AutoreleasePool::new();
    let whole = pool.create([1_u64, 2, 3]);

    assert!(Borrowed::filter_map(whole, |whole| whole.get(3)).is_none());

    let part = Borrowed::map(whole, |whole| &whole[1..]);
    assert_eq!(Borrowed::strong_count(whole), 1);

    let part = part.retain();
    for _ in 0..20 {
        pool.clear();
        for _ in 0..size(1000, 40) {
            pool.create([9_u64; 3]);
        }
    }
    assert_eq!(&*part, &[2, 3][..]);
    assert_eq!(MappedRef::strong_count(&part), 1);
}

#[test]
fn a_closure_that_refuses_or_panics_loses_no_count() {
    let graveyard = Graveyard::default();
    let whole = Ref::new([graveyard.probe(1)]);
    let whole = Ref::filter_map(whole, |whole| whole.get(1)).unwrap_err();
    let part = Ref::filter_map(whole.clone(), |whole| whole.first()).unwrap();
    let part = MappedRef::filter_map(part, |_| None::<&u8>).unwrap_err();
    let part = MappedRef::filter_map(part, |probe| Some(&probe.id)).unwrap();

    assert_eq!(*part, 1);
    assert_eq!(Ref::strong_count(&whole), 2);

    // The index, 1, is out of bounds.
    panic_message(|| Ref::map(whole, |whole| &whole[*part as usize]));
    panic_message(|| MappedRef::map(part, |_| -> &u8 { panic!() }));
    assert_eq!(graveyard.ids(), [1]);
}

#[test]
fn a_long_chain_of_parts_dies_on_a_small_stack() {
    on_small_stack(|| {
        let graveyard = Graveyard::default();
        let mut head = Ref::map(Ref::new(graveyard.probe(1)), |probe| &probe.id);
        for n in 0..size(100_000, 60) {
            head = Ref::map(Ref::new((n, head)), |link| &link.0);
        }

        drop(head);
        assert_eq!(graveyard.ids(), [1]);
    });
}
