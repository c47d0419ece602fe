//! What the registry tells of one object.

use std::fmt;
use std::panic::Location;
use std::thread::Thread;

/// One object in a [`LeakReport`](crate::LeakReport).
///
/// ```
/// let checkpoint = ebbpool::LeakCheckpoint::new();
/// let _door = ebbpool::Ref::new(7_u8);
/// let report = checkpoint.report();
/// let door = report.objects().next().unwrap();
/// assert_eq!((door.type_name, door.strong_count), ("u8", 1));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LiveObject {
    /// The value's address.
    pub address: usize,
    /// The type that it was made as.
    pub type_name: &'static str,
    /// The size of its block, without what the value owns elsewhere.
    pub bytes: usize,
    /// Its strong count. It is 0 if a budget has put off its destruction.
    pub strong_count: usize,
    /// How many of those counts are pooled or retired, on all threads.
    pub pool_entries: usize,
    /// The line that made it.
    pub location: &'static Location<'static>,
    /// The thread that made it.
    pub thread: Thread,
    /// The frame whose pool made it, or else the one that its thread had last used.
    pub frame: Option<u64>,
}

impl LiveObject {
    pub(crate) fn write_state(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { type_name, address, strong_count, pool_entries, .. } = self;
        write!(
            formatter,
            "{type_name} at {address:#x}, count {strong_count}, {pool_entries} pooled, "
        )?;
        match self.thread.name() {
            Some(name) => write!(formatter, "thread {name:?}")?,
            None => write!(formatter, "{:?}", self.thread.id())?,
        }
        self.frame.map_or(Ok(()), |frame| write!(formatter, ", frame {frame}"))
    }
}

impl fmt::Display for LiveObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_state(formatter)?;
        write!(formatter, ", made at {}", self.location)
    }
}
