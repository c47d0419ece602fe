//! Trait objects, slices and strings.

use std::fmt::{self, Debug};

use ebbpool::{AutoreleasePool, Borrowed, Key, PoolManager, Ref, Slot, Weak, unsize};

use crate::support::{Graveyard, Probe, panic_message, size};

trait Sprite: Debug {
    fn id(&self) -> u32;
}

impl Sprite for Probe {
    fn id(&self) -> u32 {
        self.id
    }
}

#[test]
fn a_trait_object_is_pooled_keyed_and_stored_like_any_other() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let sprite =
        |id: u32| -> Ref<dyn Sprite> { unsize!(Ref::new(graveyard.probe(id)) => dyn Sprite) };
    let slot: Slot<dyn Sprite> = Slot::new(&manager, sprite(3));
    let frame = manager.enter();
    let pooled: Borrowed<'_, dyn Sprite> = frame.autorelease(sprite(1));
    let key: Key<dyn Sprite> = unsize!(frame.insert(graveyard.probe(2)) => dyn Sprite);
    let weak: Weak<dyn Debug> = unsize!(Borrowed::downgrade(pooled) => dyn Debug);

    assert_eq!(
        [pooled, frame.get(key).unwrap(), slot.load(&frame)].map(|sprite| sprite.id()),
        [1, 2, 3]
    );

    frame.end();
    drop(slot);
    assert!(weak.upgrade().is_none());
    assert_eq!(graveyard.ids(), [1, 2, 3]);
}

#[test]
fn a_downcast_finds_only_the_type_that_the_object_was_made_as() {
    let graveyard = Graveyard::default();
    let sprite: Ref<dyn Sprite> = unsize!(Ref::new(graveyard.probe(1)) => dyn Sprite);

    assert!(Borrowed::downcast::<u32>(Ref::borrowed(&sprite)).is_none());
    assert_eq!(Borrowed::downcast::<Probe>(Ref::borrowed(&sprite)).unwrap().id, 1);

    let probe: Ref<Probe> = Ref::downcast(Ref::downcast::<u32>(sprite).unwrap_err()).unwrap();
    assert_eq!(Ref::strong_count(&probe), 1);
    assert_eq!(graveyard.count(), 0);
    assert!(Ref::downcast::<[u8; 2]>(Ref::<[u8]>::from([1, 2])).is_err());
}

#[test]
fn an_array_coerced_to_a_slice_dies_as_it_was_made() {
    let graveyard = Graveyard::default();
    let slice = unsize!(Ref::new([1, 2].map(|id| graveyard.probe(id))) => [Probe]);
    let weak = Ref::downgrade(&slice);

    drop(slice);
    assert_eq!(graveyard.ids(), [1, 2]);
    assert_eq!(weak.strong_count(), 0);
}

/// Claims a length that may be wrong.
struct Claiming<I>(usize, I);

impl<I: Iterator> Iterator for Claiming<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.1.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0, Some(self.0))
    }
}

#[test]
fn a_slice_has_every_item_whatever_length_its_iterator_claimed() {
    for claimed in [0, 2, 3, 4, 100] {
        let graveyard = Graveyard::default();
        AutoreleasePool::scope(|pool| {
            let slice = pool.create_slice(Claiming(claimed, (0..3).map(|id| graveyard.probe(id))));
            assert_eq!(slice.iter().map(Sprite::id).collect::<Vec<u32>>(), [0, 1, 2]);
            assert_eq!(graveyard.count(), 0);
            assert_eq!(pool.len(), 1);
        });
        assert_eq!(graveyard.ids(), [0, 1, 2]);
    }
}

#[test]
fn an_iterator_of_unknown_length_collects_into_a_slice() {
    let evens: Ref<[u8]> = (0..5).filter(|n| n % 2 == 0).collect();

    assert_eq!(*evens, [0, 2, 4]);
}

#[test]
fn an_iterator_that_panics_pools_nothing_and_loses_no_item() {
    let pool = AutoreleasePool::new();
    let graveyard = Graveyard::default();
    let items = (0..5).map(|id| if id < 2 { graveyard.probe(id) } else { panic!("out of parts") });

    assert_eq!(panic_message(|| pool.create_slice(items).len()), "out of parts");
    assert_eq!(graveyard.ids(), [0, 1]);
    assert_eq!(pool.len(), 0);
}

#[test]
fn an_iterator_or_a_formatter_may_use_the_pool_that_it_is_filling() {
    struct Busy<'a>(&'a AutoreleasePool);

    impl fmt::Display for Busy<'_> {
        fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str(&self.0.create_str("inner"))
        }
    }

    let pool = AutoreleasePool::new();
    let squares =
        pool.create_slice((0..400_u32).map(|n| pool.create_slice([n, n]).iter().product::<u32>()));

    assert_eq!(squares[399], 399 * 399);
    assert_eq!(pool.len(), 401);
    assert_eq!(&*pool.create_fmt(format_args!("<{}>", Busy(&pool))), "<inner>");
}

#[test]
fn formatted_text_of_any_length_is_whole() {
    let pool = AutoreleasePool::new();
    for len in (0..150).step_by(size(1, 37)) {
        let wide = "é".repeat(len);
        let narrow = "x".repeat(len % 7);
        assert_eq!(
            *pool.create_fmt(format_args!("{narrow}{wide}{narrow}")),
            format!("{narrow}{wide}{narrow}")
        );
    }
}

#[test]
fn a_failed_init_pools_nothing() {
    let pool = AutoreleasePool::new();
    let graveyard = Graveyard::default();
    let init = |name: &str| name.parse::<u32>().map(|id| graveyard.probe(id));

    assert!(pool.try_create(|| init("orc")).is_err());
    assert!(pool.is_empty());
    assert_eq!(pool.try_create(|| init("7")).unwrap().id, 7);
    assert_eq!(pool.len(), 1);
}

#[test]
fn a_vec_moves_in_whole_rather_than_item_by_item() {
    let units: Box<[()]> = Box::new([(); usize::MAX]);
    assert_eq!(Ref::<[()]>::from(units).len(), usize::MAX);
}

#[test]
fn an_iterator_that_ends_short_and_then_panics_as_it_is_dropped_leaks_nothing() {
    struct Short(Option<Probe>, #[expect(dead_code)] crate::support::OnDrop);

    impl Iterator for Short {
        type Item = Probe;
        fn next(&mut self) -> Option<Probe> {
            self.0.take()
        }
        fn size_hint(&self) -> (usize, Option<usize>) {
            (2, Some(2))
        }
    }

    let pool = AutoreleasePool::new();
    let graveyard = Graveyard::default();
    let items = Short(Some(graveyard.probe(1)), graveyard.bomb(2));

    assert_eq!(panic_message(|| pool.create_slice(items).len()), "bomb 2");
    assert_eq!(graveyard.sorted_ids(), [1, 2]);
}

#[test]
fn paths_and_c_strings_keep_their_bytes() {
    use std::ffi::{CStr, OsStr};
    use std::path::{Path, PathBuf};

    let path: Ref<Path> = Ref::from(PathBuf::from("art/héros 1.png"));
    assert_eq!(path.extension(), Some(OsStr::new("png")));
    assert_eq!(Ref::<CStr>::from(c"door").to_bytes(), b"door");
    assert_eq!(&*Ref::<CStr>::default(), c"");
    assert_eq!(&*Ref::<Path>::from(Path::new("")), Path::new(""));

    let weak = Ref::downgrade(&path);
    drop(path);
    assert!(weak.upgrade().is_none());
}

#[test]
fn make_mut_copies_an_os_string_that_is_shared() {
    use std::ffi::OsStr;

    let mut name = Ref::<OsStr>::from(OsStr::new("orc"));
    let other = name.clone();

    Ref::make_mut(&mut name).make_ascii_uppercase();

    assert_eq!(&*name, OsStr::new("ORC"));
    assert_eq!(&*other, OsStr::new("orc"));
}

#[test]
fn make_mut_copies_a_slice_only_if_it_is_shared() {
    let mut items: Ref<[String]> = Ref::from([String::from("a")]);
    let address = Ref::as_ptr(&items);

    Ref::make_mut(&mut items)[0].push('b');
    assert_eq!(Ref::as_ptr(&items), address);

    let other = items.clone();
    Ref::make_mut(&mut items)[0].push('c');
    assert_eq!(&*items[0], "abc");
    assert_eq!(&*other[0], "ab");
}

#[test]
fn make_mut_moves_a_string_away_from_weak_pointers() {
    let mut text: Ref<str> = Ref::from("orc");
    let weak = Ref::downgrade(&text);

    Ref::make_mut(&mut text).make_ascii_uppercase();
    assert_eq!(&*text, "ORC");
    assert_eq!(weak.strong_count(), 0);
}

#[test]
fn a_value_that_was_written_in_place_dies_as_its_own_type_by_any_route() {
    use std::mem::MaybeUninit;

    let pool = AutoreleasePool::new();
    let graveyard = Graveyard::default();
    let mut one = Ref::<Probe>::new_uninit();
    let mut two = Ref::<[Probe]>::new_uninit_slice(1);

    Ref::get_mut(&mut one).unwrap().write(graveyard.probe(1));
    Ref::get_mut(&mut two).unwrap()[0].write(graveyard.probe(2));
    let array = Ref::new([MaybeUninit::new(graveyard.probe(3))]);
    let survivor = AutoreleasePool::new().create(MaybeUninit::new(graveyard.probe(4))).retain();
    // SAFETY: each has been written.
    unsafe {
        pool.autorelease(Ref::assume_init(one));
        pool.autorelease(Ref::assume_init_slice(two));
        pool.autorelease(Ref::assume_init_slice(ebbpool::unsize!(array => [MaybeUninit<Probe>])));
        pool.autorelease(Ref::assume_init(survivor));
    }
    assert_eq!(graveyard.count(), 0);

    drop(pool);
    assert_eq!(graveyard.ids(), [1, 2, 3, 4]);
}

#[test]
fn zeroed_objects_are_zero_and_assume_init_refuses_a_shared_one() {
    let number = Ref::<u64>::new_zeroed();
    let numbers = Ref::<[u64]>::new_zeroed_slice(999);
    // SAFETY: zeros are numbers.
    unsafe {
        assert!(panic_message(|| Ref::assume_init(number.clone())).contains("shared"));
        assert_eq!(*Ref::assume_init(number), 0);
        assert_eq!(Ref::assume_init_slice(numbers).iter().sum::<u64>(), 0);
    }
}
