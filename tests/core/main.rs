//! The rules of objects, pools and frames, through the public API.

mod alloc;
mod barrier;
mod budget;
mod destruction;
// The sanitizers would have to be told of each switch of stacks, and Miri cannot switch them.
#[cfg(not(any(miri, ebbpool_asan, ebbpool_tsan)))]
mod fibers;
mod guards;
#[cfg(feature = "leak-detection")]
mod holders;
mod keys;
#[cfg(feature = "leak-detection")]
mod leaks;
mod objects;
mod pages;
mod parallel;
mod parts;
#[cfg(feature = "allocator-api2")]
mod scratch;
mod shared_pool;
mod slots;
#[path = "../support/mod.rs"]
mod support;
mod thread_bound;
mod unique;
mod unsized_values;
mod workers;
