//! Memory for objects that outlive their frames, through a spike of a hundred times the usual load, in a
//! scene whose nodes come and go, and under more garbage than a budget clears.
//!
//! Each spike and each scene runs in a process of its own, so that resident memory is its alone.

#[path = "../harness.rs"]
#[allow(dead_code)]
mod harness;
#[path = "../payload.rs"]
#[allow(dead_code)]
mod payload;
#[path = "../results.rs"]
mod results;
#[path = "../cases/turnover.rs"]
mod turnover;
#[path = "../../../../tests/support/workloads.rs"]
mod workloads;

use std::alloc::{GlobalAlloc, Layout};
use std::process::{Command, Output};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use ebbpool::{Frame, FrameReport, PoolManager};
use harness::emit;
use payload::{Payload, Value};
use workloads::{Place, WORKLOADS, Workload};

#[cfg(feature = "mimalloc")]
use mimalloc::MiMalloc as Inner;
#[cfg(not(feature = "mimalloc"))]
use std::alloc::System as Inner;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's.
        unsafe { Inner.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's.
        unsafe { Inner.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const USUAL: u64 = 10_000;
const MIB: f64 = (1 << 20) as f64;
const STAGES: [&str; 5] = [
    "before, allocated",
    "peak, allocated",
    "100 frames later, allocated",
    "peak, resident",
    "100 frames later, resident",
];

fn resident() -> usize {
    memory_stats::memory_stats().expect("this system tells a process its size").physical_mem
}

/// `frame` makes that many objects, and calls its second argument while they all live.
fn spike(mut frame: impl FnMut(u64, &mut dyn FnMut())) -> [usize; 5] {
    (0..20).for_each(|_| frame(USUAL, &mut || ()));
    let (before, mut peak_resident): (usize, usize) = (LIVE.load(Relaxed), 0);
    frame(USUAL * 100, &mut || peak_resident = resident());
    peak_resident = peak_resident.max(resident());
    (0..100).for_each(|_| frame(USUAL, &mut || ()));
    [before, PEAK.load(Relaxed), LIVE.load(Relaxed), peak_resident, resident()]
}

fn fill(manager: &PoolManager, objects: u64) -> Frame {
    let frame: Frame = manager.enter();
    (0..objects).for_each(|n| _ = frame.create(<Payload>::new(n)).read());
    frame
}

/// Finds how much 0.1 ms clears, feeds five times that, and reports the backlog as it goes on.
fn overload() {
    let manager = PoolManager::builder().drain_budget(Duration::from_micros(100)).build();
    let cleared: usize =
        (0..5).map(|_| (fill(&manager, 200_000).end().released, manager.flush()).0).max().unwrap();
    let frames: usize = harness::rounds(1000).max(4);
    let reports: Vec<FrameReport> =
        (0..frames).map(|_| fill(&manager, 5 * cleared as u64).end()).collect();
    for (half, reports) in ["first", "second"].iter().zip(reports.chunks(frames / 2)) {
        let most: usize = reports.iter().map(|report| report.backlog).max().unwrap();
        let case = format!("Overload, largest backlog in the {half} half");
        emit(
            &case,
            "frames of garbage",
            [("ebbpool", most as f64 / (5 * cleared) as f64)],
            Vec::new(),
        );
    }
}

/// The allocator is asked for the same bytes whichever it is, so only one build measures this.
fn survivors() {
    for workload in WORKLOADS {
        let workload = Workload { frames: harness::rounds(workload.frames), ..workload };
        let places =
            [("ebbpool", Place::Frames), ("in guards", Place::Guards), ("Arc", Place::Arcs)];
        let in_use = || LIVE.load(Relaxed) as isize;
        let figures =
            places.map(|(name, place)| (name, workload.bytes_per_survivor(place, in_use) as f64));
        emit(workload.name, "bytes", figures, Vec::new());
    }
}

/// The bytes that a scene adds to the process: the most that were allocated, and those resident at the end.
fn scene_bytes<F: FnMut()>(build: fn() -> F) -> [usize; 2] {
    let (allocated_before, resident_before) = (LIVE.load(Relaxed), resident());
    let mut frame = build();
    (0..harness::rounds(4 * turnover::WARM_UP_FRAMES)).for_each(|_| frame());
    [PEAK.load(Relaxed) - allocated_before, resident().saturating_sub(resident_before)]
}

fn nodes_come_and_go() {
    let measure = |argument: &str| -> [usize; 2] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg(argument).args(harness::ONCE.then_some("--once"));
        serde_json::from_slice(&command.output().unwrap().stdout).unwrap()
    };
    let both = [("ebbpool", measure("scene-of-nodes")), ("Arc<RwLock>", measure("scene-of-arcs"))];
    for (index, kind) in ["allocated", "resident"].into_iter().enumerate() {
        let figures = both.map(|(name, bytes)| (name, bytes[index] as f64 / MIB));
        emit(&format!("Nodes come and go, {kind}"), "MiB", figures, Vec::new());
    }
}

fn main() {
    let (manager, mut list): (PoolManager, Vec<Arc<Payload>>) = Default::default();
    let bytes: [usize; 5] = match std::env::args().nth(1).as_deref() {
        Some("ebbpool") => spike(|objects, look| {
            let frame: Frame = fill(&manager, objects);
            look();
            frame.end();
        }),
        Some("Arc") => spike(|objects, look| {
            list.extend((0..objects).map(|n| Arc::new(Payload::new(n))));
            look();
            list.clear();
            list.shrink_to(USUAL as usize);
        }),
        Some("scene-of-nodes") => return println!("{:?}", scene_bytes(turnover::with_nodes)),
        Some("scene-of-arcs") => return println!("{:?}", scene_bytes(turnover::with_arcs)),
        Some("nodes-come-and-go") => return nodes_come_and_go(),
        _ => {
            let measure = |name: &'static str| -> (&'static str, [usize; 5]) {
                let child: Output =
                    Command::new(std::env::current_exe().unwrap()).arg(name).output().unwrap();
                (name, serde_json::from_slice(&child.stdout).unwrap())
            };
            let both: [(&'static str, [usize; 5]); 2] = ["ebbpool", "Arc"].map(measure);
            for (index, stage) in STAGES.iter().enumerate() {
                let figures = both.map(|(name, bytes)| (name, bytes[index] as f64 / MIB));
                emit(&format!("Spike: {stage}"), "MiB", figures, Vec::new());
            }
            if !cfg!(feature = "mimalloc") {
                survivors();
            }
            nodes_come_and_go();
            return overload();
        }
    };
    println!("{bytes:?}");
}
