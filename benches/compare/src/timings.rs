//! Runs the timed cases: those named as arguments, or all of them.

mod cases {
    pub mod churn;
    pub mod contacts;
    pub mod drains;
    pub mod handoff;
    pub mod hot_read;
    pub mod mixed;
    pub mod nodes;
    pub mod particles;
    pub mod programs;
    pub mod scenes;
    pub mod small;
    pub mod threads;
    pub mod trees;
    pub mod turnover;
    pub mod workers;
}
mod harness;
mod payload;
mod results;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CASES: &[(&str, fn())] = &[
    ("widgets", cases::programs::widgets),
    ("rollback", cases::programs::rollback),
    ("script", cases::programs::script),
    ("sprites", cases::programs::sprites),
    ("sprites-by-create", cases::programs::sprites_by_create),
    ("widgets-by-alloc", cases::programs::widgets_by_alloc),
    ("widgets-by-key", cases::programs::widgets_by_key),
    ("script-by-alloc", cases::programs::script_by_alloc),
    ("request", cases::programs::request::run),
    ("handoff", cases::handoff::run),
    ("plain", cases::churn::plain),
    ("destructors", cases::churn::with_a_destructor),
    ("unique", cases::churn::changed_then_shared),
    ("strings", cases::churn::strings),
    ("mixed", cases::mixed::run),
    ("contacts", cases::contacts::run),
    ("threads", cases::threads::two),
    ("trees", cases::trees::run),
    ("hot-read", cases::hot_read::run),
    ("small", cases::small::run),
    ("scaling", cases::threads::scaling),
    ("workers", cases::workers::run),
    ("parallel-drain", cases::drains::parallel_drain),
    ("particles", cases::particles::run),
    ("teardown", cases::drains::teardown),
    ("scenes", cases::scenes::run),
    ("nodes", cases::nodes::run),
    ("nodes-come-and-go", cases::nodes::come_and_go),
    ("nodes-by-z", cases::nodes::by_z_order),
];

fn main() {
    // glibc and its kin skip their atomics until a process has had a second thread. Users have one.
    rayon::join(|| (), || ());
    if cfg!(feature = "leak-detection") {
        return cases::threads::with_leak_detection();
    }
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    for (name, run) in CASES {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run();
        }
    }
}
