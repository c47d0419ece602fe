//! Objects in pages: those that outlive their pools, and those with no destructor.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use ebbpool::{AutoreleasePool, Borrowed, Pool, PoolManager, Ref, Weak, unsize};

use crate::support::{Graveyard, budgeted, on_drop, size};

/// An object of any shape that can tell whether it is still as it was made.
trait Pattern: Send + Sync {
    fn is_all(&self, byte: u8) -> bool;
}

impl<T: AsRef<[u8]> + ?Sized + Send + Sync> Pattern for T {
    fn is_all(&self, byte: u8) -> bool {
        self.as_ref().iter().all(|&each| each == byte)
    }
}

macro_rules! aligned {
    ($($name:ident $align:literal $len:literal),*) => {$(
        #[repr(align($align))]
        struct $name([u8; $len]);

        impl AsRef<[u8]> for $name {
            fn as_ref(&self) -> &[u8] {
                assert!(std::ptr::from_ref(self).is_aligned());
                &self.0
            }
        }
    )*};
}
aligned!(By16 16 20, By64 64 512, By256 256 1, By512 512 1, Nothing 128 0);

enum Kept {
    Sized(Ref<dyn Pattern>),
    Bytes(Ref<[u8]>),
    Weak(Weak<dyn Pattern>),
}

/// Makes an object of a random shape, by a random route, and returns a count of it if `keeps`.
fn make(pool: &Pool, random: &mut fastrand::Rng, byte: u8, keeps: bool) -> Option<Kept> {
    fn sized<T: Pattern + 'static>(pool: &Pool, value: T, route: u8, keeps: bool) -> Option<Kept> {
        if route == 0 {
            let object = unsize!(Ref::new_in(value, pool) => dyn Pattern);
            return keeps.then_some(Kept::Sized(object));
        }
        let object = unsize!(pool.create(value) => dyn Pattern);
        keeps.then(|| match route {
            1 => Kept::Weak(Borrowed::downgrade(object)),
            _ => Kept::Sized(object.retain()),
        })
    }
    // Walks are needed only where there are destructors, so some pools must have none. An even byte leaves out
    // route 0, which is `Ref::new_in`, and the first three shapes.
    let (first_route, first_shape) = if byte.is_multiple_of(2) { (1, 3) } else { (0, 0) };
    let route = random.u8(first_route..12);
    match random.u8(first_shape..40) {
        0 => sized(pool, vec![byte; 3], route, keeps),
        1 => sized(pool, [byte; 5000], route, keeps),
        2 => sized(pool, By512([byte]), route, keeps),
        3 => sized(pool, [byte; 4096], route, keeps),
        4 => sized(pool, By64([byte; 512]), route, keeps),
        5 => sized(pool, By256([byte]), route, keeps),
        6 => sized(pool, Nothing([]), route, keeps),
        7..10 => sized(pool, By16([byte; 20]), route, keeps),
        10..14 => sized(pool, [byte; 0], route, keeps),
        14..24 => {
            let bytes = pool.create_slice((0..random.usize(..400)).map(|_| byte));
            keeps.then(|| Kept::Bytes(bytes.retain()))
        }
        _ => sized(pool, [byte; 41], route, keeps),
    }
}

#[test]
fn survivors_of_every_shape_stay_whole_while_their_pages_are_filled_again() {
    let mut random = fastrand::Rng::with_seed(7);
    let managers = [PoolManager::new(), budgeted(Duration::ZERO)];
    let mut kept: Vec<(Kept, u8)> = Vec::new();

    for round in 0..size(600, 14) {
        let byte = round as u8;
        let rarity = random.choice([2, 10, 100, 10_000]).unwrap();
        let mut fill = |pool: &Pool| {
            for _ in 0..random.usize(..size(400, 30)) {
                let keeps = random.u32(..rarity) == 0;
                if let Some(object) = make(pool, &mut random, byte, keeps) {
                    kept.push((object, byte));
                }
            }
        };
        match round % 7 {
            0 => fill(PoolManager::new().enter().pool()),
            1 | 2 => AutoreleasePool::scope(fill),
            turn => {
                let frame = managers[turn % 2].enter();
                fill(frame.pool());
                frame.end();
            }
        }
        // Check and drop about one survivor in twelve.
        for (object, byte) in kept.extract_if(.., |_| random.u8(..12) == 0) {
            match object {
                Kept::Sized(object) => {
                    assert!(object.is_all(byte));
                    assert_eq!(Ref::weak_count(&object), 0);
                }
                Kept::Bytes(bytes) => {
                    assert!(bytes.is_all(byte));
                    assert!(Ref::strong_count(&bytes) <= 2);
                }
                Kept::Weak(weak) => {
                    assert!(weak.upgrade().is_none_or(|object| object.is_all(byte)))
                }
            }
        }
    }
    for manager in &managers {
        manager.flush();
    }
    for (object, _) in kept {
        match object {
            Kept::Sized(object) => assert_eq!(Ref::strong_count(&object), 1),
            Kept::Bytes(bytes) => assert_eq!(Ref::strong_count(&bytes), 1),
            Kept::Weak(weak) => assert_eq!(weak.strong_count(), 0),
        }
    }
}

#[test]
fn a_plain_value_dies_in_its_turn() {
    // With the fillers, each plain value is in a page that has no destructor.
    for fillers in [0, size(3000, 40)] {
        let pool = AutoreleasePool::new();
        let (sender, seen) = mpsc::channel();
        let fill = || {
            for n in 0..fillers {
                pool.create([n; 4]);
            }
        };
        let (tell, told) = mpsc::channel::<[Weak<u8>; 2]>();
        let before = Borrowed::downgrade(pool.create(1));

        fill();
        pool.create(on_drop(move || {
            sender.send(told.recv().unwrap().map(|weak| weak.strong_count())).unwrap();
        }));
        fill();
        let after = Borrowed::downgrade(pool.create(2));
        tell.send([before, after.clone()]).unwrap();
        drop(pool);

        assert_eq!(seen.recv().unwrap(), [0, 1], "the destructor runs between the two deaths");
        assert_eq!(after.strong_count(), 0);
    }
}

#[test]
fn a_survivor_that_is_shared_again_leaves_no_mark_on_what_takes_its_place() {
    let mut pool = AutoreleasePool::new();
    pool.create(());
    let survivor = pool.create(()).retain();
    pool.clear();
    drop(Ref::borrowed(&survivor).retain());
    drop(survivor);
    for _ in 0..20 {
        // A drain that took any of these words for a header would follow a null table.
        let kept = pool.create([0_u64; 100]).retain();
        pool.clear();
        assert_eq!(*kept, [0; 100]);
        assert_eq!(Ref::strong_count(&kept), 1);
    }
}

#[test]
fn counts_and_sizes_are_the_same_whether_or_not_a_pool_is_walked() {
    const ROUNDS: usize = size(500, 20);
    // The sizes of the objects, with their headers and padding.
    const BYTE_SIZE: usize = 24;
    const BY_64_SIZE: usize = 576;
    const SLICE_SIZE: usize = 64;
    const EMPTY_STRING_SIZE: usize = 24;
    const UNIT_SIZE: usize = 16;

    let string_bytes: usize =
        (0..ROUNDS).map(|len| EMPTY_STRING_SIZE + len.next_multiple_of(8)).sum();
    let created_bytes = ROUNDS * (BYTE_SIZE + BY_64_SIZE + SLICE_SIZE) + string_bytes;
    let unit = Ref::new(());

    for is_walked in [false, true] {
        let frame = PoolManager::new().enter();
        for len in 0..ROUNDS {
            frame.create(1_u8);
            frame.create(By64([0; 512]));
            frame.create_str(&"x".repeat(len));
            frame.create_slice([By16([0; 20])]);
            if is_walked {
                frame.autorelease(unit.clone());
            } else {
                // A slice whose iterator panics leaves a gap, which counts for nothing.
                _ = std::panic::catch_unwind(|| {
                    frame.create_slice((0..1).map(|_| -> u8 { resume_unwind(Box::new(())) }))
                });
            }
        }
        assert_eq!(frame.pool().dump().lines().count(), frame.pool().len() + 1);

        let report = frame.end();
        let autoreleased = if is_walked { ROUNDS } else { 0 };
        assert_eq!(report.released, 4 * ROUNDS + autoreleased);
        assert_eq!(report.released_bytes, created_bytes + autoreleased * UNIT_SIZE);
    }
}

#[test]
fn a_slice_is_released_after_what_its_iterator_pooled() {
    let pool = AutoreleasePool::new();
    let graveyard = Graveyard::default();

    pool.create_slice((0..2).map(|id| {
        let pooled = pool.create(graveyard.probe(id));
        graveyard.probe(pooled.id + 2)
    }));
    drop(pool);

    assert_eq!(graveyard.ids(), [0, 1, 2, 3]);
}

#[test]
fn a_destructor_finds_its_own_strong_count_at_zero_by_every_route() {
    /// It is told its own address, since `&mut self` gives no right to read the header before the value.
    struct Watcher(mpsc::Sender<usize>, AtomicPtr<Watcher>);

    impl Drop for Watcher {
        fn drop(&mut self) {
            // SAFETY: a `Borrowed` is one pointer to the value, and only the count is read.
            let this =
                unsafe { std::mem::transmute::<*mut Self, Borrowed<'_, Self>>(*self.1.get_mut()) };
            self.0.send(Borrowed::strong_count(this)).unwrap();
        }
    }

    fn locate(object: Borrowed<'_, Watcher>) {
        object.1.store(Borrowed::as_ptr(object).cast_mut(), Ordering::Relaxed);
    }

    fn located(value: Watcher) -> Ref<Watcher> {
        let object = Ref::new(value);
        locate(Ref::borrowed(&object));
        object
    }

    let routes: [fn(Watcher); 5] = [
        |value| drop(located(value)),
        |value| locate(AutoreleasePool::new().create(value)),
        |value| _ = AutoreleasePool::new().autorelease(located(value)),
        |value| _ = AutoreleasePool::new().create(located(value)),
        |value| PoolManager::new().retire(located(value)),
    ];
    let (sender, counts) = mpsc::channel();

    for route in &routes {
        route(Watcher(sender.clone(), AtomicPtr::default()));
    }
    assert_eq!(Vec::from_iter(counts.try_iter()), [0; 5]);
}

#[test]
#[deny(improper_ctypes_definitions)]
fn a_ref_crosses_a_c_boundary_as_one_pointer() {
    extern "C" fn sum(owned: Ref<u32>, lent: Borrowed<'_, u32>, more: Option<Ref<u32>>) -> u32 {
        *owned + *lent + more.map_or(0, |more| *more)
    }
    assert_eq!(sum(Ref::new(1), AutoreleasePool::new().create(2), Some(Ref::new(4))), 7);
}

#[test]
fn objects_that_fit_no_hole_are_still_the_pools_and_die_in_order() {
    const LARGE: usize = size(3000, 230);

    let mut pool = AutoreleasePool::new();
    let graveyard = Graveyard::default();
    // A survivor in every few lines leaves no hole that the later objects fit.
    let mut survivors = Vec::new();
    for _ in 0..4 {
        for _ in 0..size(200, 10) {
            survivors.push(pool.create(1_u8).retain());
            pool.create([0_u8; size(1000, 200)]);
        }
        pool.clear();
    }

    let objects =
        Vec::from_iter((0..50).map(|id| pool.create((graveyard.probe(id), [9_u8; LARGE]))));
    let kept = objects[20].retain();
    let text = pool.create_str(&"x".repeat(LARGE)).retain();
    assert_eq!(pool.len(), 51);
    assert!(objects.iter().all(|&object| pool.contains(object)));
    pool.clear();
    assert!(graveyard.ids().into_iter().eq((0..50).filter(|&id| id != 20)));
    assert_eq!(kept.1, [9; LARGE]);
    assert_eq!(Ref::strong_count(&text), 1);
    assert!(survivors.iter().all(|survivor| **survivor == 1));
}
