//! Models of every handshake in ebbpool, run on its own source.
//!
//! Each explores every schedule with up to three preemptions. None sets a limit on time or on
//! permutations, since loom counts reaching one as a pass.

mod barrier;
mod blocks;
mod counts;
mod drains;
mod nodes;
mod pages;
mod seats;
mod shared_pools;
mod slots;
mod threads;
mod witness;
