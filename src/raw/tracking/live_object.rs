//! `LiveObject`: the public description of one object in the leak registry.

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
    /// The name of the type that the object was created as.
    pub type_name: &'static str,
    /// The size of the object's block in bytes, excluding any memory that the value owns elsewhere.
    pub bytes: usize,
    /// The object's strong count. It is 0 if a drain budget has deferred the object's destruction.
    pub strong_count: usize,
    /// How many of the strong counts are pooled or retired, on all threads.
    pub pool_entries: usize,
    /// How many of the `pool_entries` are retired.
    pub retired: usize,
    /// How many of the strong counts are in slots.
    pub in_slots: usize,
    /// How many of the strong counts belong to objects that [report what they hold](crate::leaks::Holds), excluding
    /// counts in those objects' slots.
    pub held_by_objects: usize,
    /// How many strong counts remain. These are in locals, statics, or objects that do not report what they hold.
    pub outside: usize,
    /// Up to four source lines that have retained the object, most recent first. Some of those counts may have been
    /// released since.
    pub retained_at: Vec<&'static Location<'static>>,
    /// The label that [`leaks::set_origin`](crate::leaks::set_origin) gave the object. For an asset, this is its
    /// path.
    pub label: Option<String>,
    /// The source line that created the object.
    pub location: &'static Location<'static>,
    /// The thread that created the object.
    pub thread: Thread,
    /// The frame in whose pool the object was created or, failing that, the frame that its thread had last used.
    pub frame: Option<u64>,
}

impl LiveObject {
    /// Writes everything that `Display` does, except the line that made the object.
    pub(crate) fn write_state(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.type_name)?;
        if let Some(label) = &self.label {
            write!(formatter, " {label:?}")?;
        }

        let pooled: usize = self.pool_entries.saturating_sub(self.retired);
        write!(
            formatter,
            " at {:#x}, count {}, {pooled} pooled, ",
            self.address, self.strong_count
        )?;
        let others: [(usize, &str); 4] = [
            (self.retired, "retired"),
            (self.in_slots, "in slots"),
            (self.held_by_objects, "in objects"),
            (self.outside, "outside"),
        ];
        for (count, place) in others.into_iter().filter(|(count, _)| *count > 0) {
            write!(formatter, "{count} {place}, ")?;
        }

        match self.thread.name() {
            Some(name) => write!(formatter, "thread {name:?}")?,
            None => write!(formatter, "{:?}", self.thread.id())?,
        }
        if let Some(frame) = self.frame {
            write!(formatter, ", frame {frame}")?;
        }

        if self.outside > 0 {
            for (index, line) in self.retained_at.iter().enumerate() {
                let lead_in: &str = if index == 0 { ", lately retained at" } else { " and" };
                write!(formatter, "{lead_in} {line}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for LiveObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_state(formatter)?;
        write!(formatter, ", made at {}", self.location)
    }
}
