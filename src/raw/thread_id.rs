//! Finds a thread's id, and keeps it the same while the thread's thread-locals are being destroyed.
//!
//! On platforms where thread-locals are OS keys, an exiting thread clears each key in turn, over several rounds,
//! and std's thread id may be cleared first. Two thread-locals therefore pass the id to each other as they are
//! destroyed. Whenever another thread-local's destructor runs, one of the two holds the id.

#![allow(clippy::missing_const_for_thread_local)] // Two constants cannot name each other.

use std::cell::Cell;
use std::thread::{self, LocalKey, ThreadId};

/// How many times the id is passed on: enough for two whole rounds of destructors. POSIX promises four rounds, and
/// a thread-local that is created in the last round leaks.
const HANDOVERS: u32 = 5;

thread_local! {
    static FIRST: Relay = Relay { id: Cell::new(None), other: &SECOND };
    static SECOND: Relay = Relay { id: Cell::new(None), other: &FIRST };
}

struct Relay {
    /// The thread's id, and the number of handovers that remain.
    id: Cell<Option<(ThreadId, u32)>>,
    other: &'static LocalKey<Self>,
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some((id, left @ 1..)) = self.id.get() {
            let _ = self.other.try_with(|other| other.id.set(Some((id, left - 1))));
        }
    }
}

/// Returns this thread's id: from a relay if one has it, and otherwise from std.
pub(crate) fn find() -> ThreadId {
    let relayed = |key: &'static LocalKey<Relay>| key.try_with(|relay| relay.id.get()).ok()?;
    if let Some((id, _)) = relayed(&FIRST).or_else(|| relayed(&SECOND)) {
        return id;
    }

    let id: ThreadId = thread::current().id();
    let _ = FIRST.try_with(|relay| relay.id.set(Some((id, HANDOVERS))));
    id
}
