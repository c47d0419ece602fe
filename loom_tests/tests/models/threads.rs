//! Threads that exit, and values that must die at home.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};

use ebbpool_loom::{PoolManager, Ref, ThreadBound, collect_thread_bound, leaked_thread_bound};
use loom::sync::mpsc;
use loom::thread::{self, ThreadId};

use crate::witness::{Deaths, Witness, model};

/// Runs a closure when its thread exits.
#[derive(Default)]
struct AtExit(RefCell<Option<Box<dyn FnOnce()>>>);

impl Drop for AtExit {
    fn drop(&mut self) {
        self.0.get_mut().take().expect("a closure was set")();
    }
}

loom::thread_local! {
    static AT_EXIT: AtExit = AtExit::default();
}

#[test]
fn a_threads_exit_against_the_barrier() {
    model(|| {
        let manager = PoolManager::new();
        let deaths = Deaths::default();
        let frame = manager.enter();
        let theirs = deaths.clone();

        thread::spawn(move || {
            frame.create(theirs.witness(1));
            let last_words = move || assert_eq!(frame.create(theirs.witness(2)).read(), 2);
            AT_EXIT.with(|at_exit| at_exit.0.replace(Some(Box::new(last_words))));
        });
        assert_eq!(manager.end_frame().released, 2);
        assert_eq!(deaths.count(), 2);
    });
}

#[test]
fn the_global_manager_takes_what_a_finished_thread_autoreleased() {
    model(|| {
        let deaths = Deaths::default();
        let object = Ref::new(deaths.witness(1));
        let thread = thread::spawn(move || Ref::autorelease(object));
        let early = PoolManager::global().end_frame().released;

        thread.join().unwrap();
        assert_eq!(early + PoolManager::global().end_frame().released, 1);
        assert_eq!(deaths.count(), 1);
    });
}

struct Homebody(Witness, ThreadId);

impl Drop for Homebody {
    fn drop(&mut self) {
        assert_eq!(self.0.read(), 1);
        assert_eq!(thread::current().id(), self.1);
    }
}

#[test]
fn a_value_sent_home_against_its_collection() {
    model(|| {
        let deaths = Deaths::default();
        let bound = ThreadBound::new(Homebody(deaths.witness(1), thread::current().id()));
        let thread = thread::spawn(move || assert!(bound.get().is_none()));
        let early = collect_thread_bound();

        thread.join().unwrap();
        assert_eq!(early + collect_thread_bound(), 1);
        assert_eq!(deaths.count(), 1);
    });
}

/// It owns nothing of loom's, since it may rightly be leaked.
struct Leakable(&'static AtomicUsize);

impl Drop for Leakable {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// loom cannot join a thread's locals, so the outcomes are added up over all schedules. No other
/// model adds to the count of leaks.
#[test]
fn a_value_sent_home_against_its_threads_exit_dies_or_is_counted() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    static DEATHS: AtomicUsize = AtomicUsize::new(0);

    model(|| {
        RUNS.fetch_add(1, Ordering::Relaxed);
        let (send, receive) = mpsc::channel::<ThreadBound<Leakable>>();

        thread::spawn(move || send.send(ThreadBound::new(Leakable(&DEATHS))).unwrap());
        drop(receive.recv().unwrap());
    });
    let died = DEATHS.load(Ordering::Relaxed);
    let leaked = leaked_thread_bound();

    assert!(died > 0, "both orders must be explored");
    assert!(leaked > 0, "both orders must be explored");
    assert_eq!(died + leaked, RUNS.load(Ordering::Relaxed));
}
