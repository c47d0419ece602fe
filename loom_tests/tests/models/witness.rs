//! A payload that makes a model fail on a use after free, a second destruction or a leak.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use loom::alloc::Track;
use loom::cell::UnsafeCell;
use loom::model::Builder;

pub fn model(run: impl Fn() + Send + Sync + 'static) {
    let mut builder = Builder::new();
    builder.preemption_bound = Some(3);
    builder.max_branches = 10_000;
    builder.check(run);
}

/// Counts destructions. It is std's atomic, so that it orders nothing in the model.
#[derive(Clone, Default)]
pub struct Deaths(Arc<AtomicUsize>);

impl Deaths {
    pub fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    pub fn witness(&self, number: u32) -> Witness {
        Witness {
            number: UnsafeCell::new(Some(number)),
            deaths: self.clone(),
            _leak: Track::new(()),
        }
    }
}

pub struct Witness {
    /// The destructor writes to this, so loom checks that every read comes before it.
    number: UnsafeCell<Option<u32>>,
    deaths: Deaths,
    _leak: Track<()>,
}

// SAFETY: loom checks each access to the cell, and fails the model on a race.
unsafe impl Sync for Witness {}

impl Witness {
    pub fn read(&self) -> u32 {
        // SAFETY: loom checks it.
        self.number.with(|number| unsafe { *number }).expect("used after its destruction")
    }

    pub fn write(&mut self, value: u32) {
        // SAFETY: loom checks it.
        self.number.with_mut(|number| unsafe { *number = Some(value) });
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: loom checks it.
        self.number.with_mut(|number| unsafe { (*number).take() }).expect("destroyed twice");
        self.deaths.0.fetch_add(1, Ordering::Relaxed);
    }
}
