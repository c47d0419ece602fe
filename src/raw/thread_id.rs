//! A thread's id, which stays the same while the thread's locals are destroyed.
//!
//! Where locals are OS keys, each is cleared in turn as the thread exits, in several rounds, and std's
//! id may go first. So two locals hand the id to each other as they are destroyed. In any other local's
//! destructor, one of them has it.

#![allow(clippy::missing_const_for_thread_local)] // Two constants cannot name each other.

use std::cell::Cell;
use std::thread::{self, LocalKey, ThreadId};

/// Enough for two whole rounds. POSIX promises four, and a local that is made in the last leaks.
const HANDOVERS: u32 = 5;

thread_local! {
    static FIRST: Relay = Relay { id: Cell::new(None), other: &SECOND };
    static SECOND: Relay = Relay { id: Cell::new(None), other: &FIRST };
}

struct Relay {
    /// With the handovers that are left.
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

pub(crate) fn find() -> ThreadId {
    let relayed = |key: &'static LocalKey<Relay>| key.try_with(|relay| relay.id.get()).ok()?;
    relayed(&FIRST).or_else(|| relayed(&SECOND)).map(|(id, _)| id).unwrap_or_else(|| {
        let id: ThreadId = thread::current().id();
        let _ = FIRST.try_with(|relay| relay.id.set(Some((id, HANDOVERS))));
        id
    })
}
