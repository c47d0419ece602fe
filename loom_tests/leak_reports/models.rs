//! A report reads a value while another thread changes it, moves it out or destroys it.

use ebbpool_loom_leaks::leaks::{self, Holdings, Holds, LeakReport};
use ebbpool_loom_leaks::{AutoreleasePool, Ref, Unique};
use loom::cell::UnsafeCell;
use loom::thread;

/// loom fails the model if a write to it races a read.
#[derive(Default)]
struct Witness(UnsafeCell<()>);

// SAFETY: it has no data.
unsafe impl Sync for Witness {}

impl Witness {
    fn change(&mut self) {
        self.0.with_mut(|_| ());
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.change();
    }
}

impl Holds for Witness {
    fn visit_holdings(&self, _: &mut Holdings) {
        self.0.with(|_| ());
    }
}

fn beside_a_report(work: fn()) {
    leaks::register::<Witness>();
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let reporter = thread::spawn(|| LeakReport::all().len());
        work();
        assert!(reporter.join().unwrap() <= 1);
        assert!(LeakReport::all().is_empty());
    });
}

#[test]
fn a_report_races_get_mut_and_the_last_release() {
    beside_a_report(|| {
        let mut object = Ref::new(Witness::default());
        Ref::get_mut(&mut object).unwrap().change();
        drop(object.clone());
    });
}

#[test]
fn a_report_races_a_value_that_is_moved_out() {
    beside_a_report(|| Ref::into_inner(Ref::new(Witness::default())).unwrap().change());
}

#[test]
fn a_report_races_a_unique_and_its_drain() {
    beside_a_report(|| {
        let pool = AutoreleasePool::new();
        let mut object = pool.create_mut(Witness::default());
        object.change();
        _ = Unique::share(object);
    });
}
