//! A pool as the allocator of collections.

use std::alloc::Layout;
use std::ptr::NonNull;

use ebbpool::allocator_api2::alloc::Allocator;
use ebbpool::allocator_api2::vec::Vec as List;
use ebbpool::{AutoreleasePool, Pool, PoolManager};
use rayon::prelude::*;

use crate::support::{Graveyard, size};

#[test]
fn lists_and_maps_work_on_every_thread_and_are_no_objects() {
    let manager = PoolManager::new();
    for round in 0..size(20_u64, 2) {
        let frame = manager.enter();
        (0..size(16_u64, 3)).into_par_iter().for_each(|task| {
            let mut map = hashbrown::HashMap::new_in(frame.pool());
            let len = size(3000, 100);
            for n in 0..len {
                map.entry(n % 70)
                    .or_insert_with(|| List::new_in(frame.pool()))
                    .push(n + task + round);
            }
            assert_eq!(
                map.values().flatten().sum::<u64>(),
                len * (task + round) + (len - 1) * len / 2
            );
            assert_eq!(frame.pool().len(), 0);
        });
        assert_eq!(frame.end().released, 0);
    }
}

#[test]
fn the_newest_block_grows_and_shrinks_in_place_though_objects_are_made_meanwhile() {
    let mut pool = AutoreleasePool::new();
    drop(List::<u8, _>::with_capacity_in(size(128 << 10, 4 << 10), &*pool));
    pool.clear();
    let mut list = List::with_capacity_in(1, &*pool);
    let start = list.as_ptr();
    for n in 0..size(16_000_u64, 200) {
        list.push(*pool.create(n));
    }
    assert_eq!(list.as_ptr(), start);

    list.truncate(3);
    list.shrink_to_fit();
    let next = List::<u64, _>::with_capacity_in(1, &*pool);
    assert_eq!(list.as_ptr(), start);
    assert_eq!(next.as_ptr(), start.wrapping_add(3));
    assert_eq!(*list, [0, 1, 2]);
}

#[test]
fn a_clear_or_a_barrier_takes_back_even_what_was_forgotten() {
    // The list is small enough for its pool to keep the chunk, so the addresses do not depend on the allocator.
    let capacity = size(100_000, 3000);
    let leak = |pool: &Pool| List::<u8, _>::with_capacity_in(capacity, pool).leak().as_ptr();
    let mut pool = AutoreleasePool::new();
    let manager = PoolManager::new();
    let in_guard = leak(&pool);
    let in_frame = leak(manager.enter().pool());

    pool.clear();
    manager.end_frame();

    assert_eq!(leak(&pool), in_guard);
    assert_eq!(leak(manager.enter().pool()), in_frame);
}

#[test]
fn a_held_frame_keeps_its_scratch_while_later_frames_use_theirs() {
    let manager = crate::support::impatient();
    let held = manager.enter();
    let list = ebbpool::allocator_api2::vec![in held.pool(); 7_u8; size(50_000, 600)];

    for _ in 0..size(40, 4) {
        manager.end_frame();
        drop(ebbpool::allocator_api2::vec![in manager.enter().pool(); 9_u8; size(50_000, 600)]);
    }
    assert!(list.iter().all(|&byte| byte == 7));
}

#[test]
fn the_items_of_a_list_move_into_a_shared_slice_and_die_once() {
    for len in [0, 3, size(3000, 40)] {
        let pool = AutoreleasePool::new();
        let graveyard = Graveyard::default();
        let mut list = List::new_in(&*pool);

        list.extend((0..len).map(|id| graveyard.probe(id)));
        let kept = pool.create_slice(list).retain();
        drop(pool);
        assert_eq!(graveyard.count(), 0);
        assert!(kept.iter().map(|probe| probe.id).eq(0..len));

        drop(kept);
        assert!(graveyard.ids().into_iter().eq(0..len));
    }
}

#[test]
#[cfg(not(any(miri, ebbpool_asan, ebbpool_tsan)))] // They abort at a request like this.
fn a_request_that_cannot_be_met_is_an_error_that_loses_nothing() {
    let pool = AutoreleasePool::new();
    let mut list = ebbpool::allocator_api2::vec::Vec::new_in(&*pool);

    list.extend([1_u8, 2]);
    for more in [isize::MAX as usize - 2, isize::MAX as usize - 5000, 1 << 60] {
        assert!(list.try_reserve_exact(more).is_err());
    }

    list.push(3);
    assert_eq!(list, [1, 2, 3]);
}

#[test]
fn random_blocks_are_aligned_keep_their_bytes_and_never_overlap() {
    let mut random = fastrand::Rng::with_seed(12);
    let mut guard = AutoreleasePool::new();
    for _ in 0..size(200, 3) {
        let pool: &Pool = &guard;
        let mut blocks: Vec<(NonNull<u8>, Layout, u8)> = Vec::new();

        for byte in 1..=random.u8(1..size(200, 40)) {
            // The random shifts make small lengths and alignments the most common.
            let len = random.usize(0..size(1 << 17, 1 << 12)) >> random.u32(0..18);
            let align_log2 = random.u32(0..14) >> random.u32(0..4);
            let new = Layout::from_size_align(len, 1 << align_log2).unwrap();

            // Half of the time, free or resize one of the three newest blocks instead of allocating.
            let place = match blocks.len().checked_sub(random.usize(1..4)) {
                Some(recent) if random.bool() => Some(recent),
                _ => None,
            };

            // SAFETY: each block is the pool's, and is used with its own layout until it is given up.
            unsafe {
                let bytes = |block, len| NonNull::<[u8]>::slice_from_raw_parts(block, len).as_mut();
                let block: NonNull<u8> = if let Some(place) = place {
                    let (block, old, old_byte) = blocks.remove(place);
                    if random.u8(0..3) == 0 {
                        pool.deallocate(block, old);
                        continue;
                    }
                    let resize =
                        if len >= old.size() { <&Pool>::grow_zeroed } else { <&Pool>::shrink };
                    let block = resize(&pool, block, old, new).unwrap().cast();
                    let (kept, added) = bytes(block, len).split_at(old.size().min(len));
                    assert!(*kept == vec![old_byte; kept.len()]);
                    assert!(*added == vec![0; added.len()]);
                    block
                } else {
                    pool.allocate(new).unwrap().cast()
                };
                assert_eq!(block.addr().get() % new.align(), 0);
                bytes(block, len).fill(byte);
                blocks.push((block, new, byte));
            }
        }
        for (block, layout, byte) in blocks {
            // SAFETY: the block is still allocated, and was filled.
            let bytes = unsafe { NonNull::slice_from_raw_parts(block, layout.size()).as_ref() };
            assert!(*bytes == vec![byte; layout.size()]);
        }
        guard.clear();
    }
}
