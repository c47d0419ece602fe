//! A large value that fits on the stack with `Arc` fits with every way of making an object, in a debug build too.
//! A failure here overflows a stack, and so aborts the test.
//!
//! It is the only test in its program, since glibc may give a new thread the larger stack of one that has ended.

#![cfg(not(any(miri, ebbpool_asan, ebbpool_tsan)))]

use std::sync::Arc;

use ebbpool::scene::Node;
use ebbpool::{AutoreleasePool, Deferred, PoolManager, Ref, SharedPool};

const SIZE: usize = 256 << 10;

/// Runs `make` on a stack with room for `copies` copies of the value.
fn with_room_for(copies: usize, make: fn() -> u8) {
    let thread = std::thread::Builder::new().stack_size(copies * SIZE + SIZE / 2).spawn(make);
    assert_eq!(thread.unwrap().join().unwrap(), 7);
}

#[test]
fn two_copies_on_the_stack_are_enough_as_they_are_for_arc() {
    let ways: [fn() -> u8; 14] = [
        || Arc::new([7; SIZE])[9],
        || Ref::new([7; SIZE])[9],
        || Ref::pin([7; SIZE])[9],
        || Ref::<[u8; SIZE]>::from([7; SIZE])[9],
        || Ref::new_in([7; SIZE], &AutoreleasePool::new())[9],
        || AutoreleasePool::new().create([7; SIZE])[9],
        || AutoreleasePool::new().create_mut([7; SIZE])[9],
        || AutoreleasePool::new().alloc([7; SIZE])[9],
        || PoolManager::new().enter().create([7; SIZE])[9],
        || PoolManager::new().enter().create_mut([7; SIZE])[9],
        || PoolManager::new().enter().alloc([7; SIZE])[9],
        || {
            let frame = PoolManager::new().enter();
            frame.get(frame.insert([7; SIZE])).unwrap()[9]
        },
        || SharedPool::new().create([7; SIZE])[9],
        || Deferred::new(&PoolManager::new(), [7; SIZE])[9],
    ];
    for make in ways {
        with_room_for(2, make);
    }

    // A node is a struct around the value, which costs one more copy with `Arc` too.
    with_room_for(3, || Node::new([7; SIZE]).data()[9]);
    with_room_for(3, || Node::create(&AutoreleasePool::new(), [7; SIZE]).data()[9]);
}
