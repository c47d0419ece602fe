//! What each case must reach, and what it aims for.

use crate::results::Row;
use crate::{ALLOCATORS, find, three_digits};

/// A case, its peer, and the least advantage with each allocator: first the musts, then the aims.
const TARGETS: &[(&str, &str, [f64; 2], [f64; 2])] = &[
    ("Widgets", "Arc", [1.5, 1.1], [2.5, 1.7]),
    ("Rollback", "Arc", [1.05, 1.0], [1.3, 1.2]),
    ("Script", "Arc", [1.8, 1.15], [4.0, 2.4]),
    ("Sprites", "Arc", [1.1, 1.05], [2.0, 1.4]),
    ("Sprites by create and retain", "Arc", [0.9, 0.57], [1.3, 1.0]),
    ("Widgets by alloc", "bumpalo", [0.8; 2], [1.0; 2]),
    ("Widgets by alloc", "Arc", [5.0, 3.5], [7.0, 4.6]),
    ("Widgets by alloc, on two threads", "ebbpool on one thread", [1.4; 2], [2.0; 2]),
    ("Script by alloc", "Arc", [8.0, 5.0], [10.0, 6.0]),
    ("Widgets by Key", "Arc", [2.8, 1.9], [4.0, 2.7]),
    ("A pool for each request", "Arc", [3.0, 2.0], [6.0, 4.0]),
    ("A pool for each request", "a new Bump", [1.0; 2], [1.5; 2]),
    ("Made on one thread, dropped on another", "Arc", [0.9; 2], [1.0; 2]),
    ("No destructor", "Arc", [9.0, 4.5], [15.0, 7.0]),
    ("No destructor", "bumpalo", [0.6; 2], [0.9; 2]),
    ("No destructor", "multitude", [3.0; 2], [5.0; 2]),
    ("100 a frame", "Arc", [5.0, 2.5], [10.0, 5.0]),
    ("A million a frame", "Arc", [5.0, 2.5], [7.0, 4.0]),
    ("512 bytes, aligned to 64", "bumpalo", [0.65; 2], [0.95; 2]),
    ("With a destructor", "bumpalo::boxed", [0.7; 2], [1.0; 2]),
    ("Strings", "Arc", [6.0, 3.2], [10.0, 5.0]),
    ("One in 16 kept", "Arc", [3.3, 1.6], [5.0, 2.5]),
    ("One in 16 kept, with a destructor", "Arc", [2.5, 1.4], [4.0, 2.5]),
    ("Tree by Key", "Arc", [3.2, 2.0], [6.0, 3.0]),
    ("Two threads", "ebbpool on one thread", [1.6; 2], [2.0; 2]),
    ("Two threads", "Arc, dropped in parallel", [10.0, 3.8], [15.0, 6.0]),
    ("Two threads, with a destructor", "Arc, dropped in parallel", [4.5, 1.8], [10.0, 4.0]),
    ("The barrier of 100,000 plain values", "making them", [30.0; 2], [150.0; 2]),
    // Two threads do 1.5 times the work of one if a call of either takes a third longer.
    ("Retain and autorelease", "one thread", [0.75; 2], [1.0; 2]),
    ("Retain and autorelease", "crossbeam-epoch", [1.0; 2], [1.0; 2]),
    ("Retain and retire", "one thread", [0.75; 2], [1.0; 2]),
    ("Retain and retire", "crossbeam-epoch", [1.0; 2], [1.0; 2]),
    ("Enter and drop", "one thread", [0.75; 2], [1.0; 2]),
    ("load_ref", "one thread", [0.75; 2], [1.0; 2]),
    ("load_ref", "arc-swap", [0.7; 2], [1.0; 2]),
    ("Spatial hash", "bumpalo", [1.0 / 1.15; 2], [1.0; 2]),
    ("Spatial hash", "std", [1.0; 2], [1.0; 2]),
    ("Spatial hash, one on each of two threads", "bumpalo-herd", [1.0 / 1.15; 2], [1.0; 2]),
    ("Spatial hash, one on each of two threads", "std", [1.0; 2], [1.0; 2]),
    ("create_mut and share", "create", [1.0 / 1.05; 2], [1.0; 2]),
    ("Tree by Ref", "Arc", [1.3; 2], [3.0; 2]),
    ("Hot read", "arc-swap", [8.0; 2], [8.0; 2]),
    ("Hot read", "seize", [1.0 / 1.5; 2], [1.0; 2]),
    ("Hot read", "crossbeam-epoch", [1.0 / 1.5; 2], [1.0; 2]),
    ("Retain and release", "Arc", [0.85; 2], [1.0; 2]),
    ("New and drop", "Arc", [1.0 / 1.1; 2], [1.0; 2]),
    ("Empty guard", "Arc", [1.0; 2], [2.0; 2]),
    ("Empty frame after 64 threads", "after 1 thread", [0.5; 2], [1.0; 2]),
    ("Teardown, worst frame", "Arc", [15.0; 2], [15.0; 2]),
    ("parallel_drain, large and costly", "one thread", [1.5; 2], [1.5; 2]),
    ("Two threads, with leak detection", "Arc", [0.2; 2], [0.2; 2]),
    ("Wide tree of 100,000, build", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Wide tree of 1,000,000, build", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Wide tree of 100,000, traverse", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Wide tree of 1,000,000, traverse", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Wide tree of 100,000, clear", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Wide tree of 1,000,000, clear", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Deep tree of 100,000, build", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Deep tree of 1,000,000, build", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Deep tree of 100,000, traverse", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Deep tree of 1,000,000, traverse", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Deep tree of 100,000, clear", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Deep tree of 1,000,000, clear", "Arc<RwLock>", [1.0 / 1.5; 2], [1.0; 2]),
    ("Nodes come and go", "Arc<RwLock>", [0.5; 2], [1.0; 2]),
    ("Nodes come and go, allocated", "Arc<RwLock>", [1.0 / 3.0; 2], [1.0; 2]),
    ("Nodes come and go, resident", "Arc<RwLock>", [1.0 / 3.0; 2], [1.0; 2]),
    ("Add by z-order and read, among 10,000", "among 1,000", [1.0 / 3.0; 2], [1.0; 2]),
    ("A run with 100,000 timers waiting", "with 10", [0.5; 2], [1.0; 2]),
    ("Load a folder, per file", "bare rayon", [1.0 / 1.05; 2], [1.0; 2]),
    ("Load a folder, per file", "bare rayon, with Image::decode", [1.0 / 1.05; 2], [1.0; 2]),
    ("Load a zip, per file", "bare rayon", [1.0 / 1.15; 2], [1.0; 2]),
    ("Load a zip, per file", "bare rayon, with Image::decode", [1.0 / 1.15; 2], [1.0; 2]),
    ("Load a folder, per file", "ebbpool on one thread", [1.7; 2], [2.0; 2]),
    ("50,000 small files, per file", "5,000 files", [1.0 / 1.5; 2], [1.0; 2]),
];

pub fn print(rows: &[Row]) {
    println!(
        "| Case | Beside | System allocator | Must, aim | mimalloc | Must, aim |\n|---|---|--:|--:|--:|--:|"
    );
    for (case, peer, musts, aims) in TARGETS {
        let cells = |index: usize| -> Option<String> {
            let ratio: f64 = find(rows, case, ALLOCATORS[index])?.advantage(peer)?;
            let verdict: &str = if ratio < musts[index] { " **missed**" } else { "" };
            Some(format!(
                "{}×{verdict} | {:.2}, {:.2}",
                three_digits(ratio),
                musts[index],
                aims[index]
            ))
        };
        if let Some(system) = cells(0) {
            println!(
                "| {case} | {} | {system} | {} |",
                peer.replace('<', "&lt;"),
                cells(1).unwrap_or(" | ".into())
            );
        }
    }
}
