//! Live objects, grouped by the line that made them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::thread::Thread;

/// How many objects of each line the text shows.
const SHOWN_PER_SITE: usize = 3;

/// One object in a [`LeakReport`].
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
    fn write_state(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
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

/// The live objects that one line made.
///
/// ```
/// let checkpoint = ebbpool::LeakCheckpoint::new();
/// let _doors: Vec<_> = (0..3).map(|id| ebbpool::Ref::new(id)).collect();
/// assert_eq!(checkpoint.report().sites()[0].objects.len(), 3);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LeakSite {
    /// The line. If it has several calls, the column is the first one's.
    pub location: &'static Location<'static>,
    /// Its objects, oldest frame first.
    pub objects: Vec<LiveObject>,
    /// The size of all their blocks.
    pub bytes: usize,
}

/// Live objects, grouped by the line that made them. It prints as a table.
///
/// Get one from [`LeakReport::all`] or from a [`LeakCheckpoint`](crate::LeakCheckpoint).
///
/// ```
/// let _door = ebbpool::Ref::new("door");
/// let report = ebbpool::LeakReport::all();
/// assert!(report.to_string().contains("&str"));
/// ```
#[derive(Clone, Debug)]
pub struct LeakReport {
    sites: Vec<LeakSite>,
}

impl LeakReport {
    pub(crate) fn group(mut objects: Vec<LiveObject>) -> Self {
        objects.sort_by_key(|object| (object.frame, object.address));
        let mut lines: BTreeMap<(&str, u32), LeakSite> = BTreeMap::new();
        for object in objects {
            let location: &'static Location<'static> = object.location;
            let site: &mut LeakSite = lines
                .entry((location.file(), location.line()))
                .or_insert(LeakSite { location, objects: Vec::new(), bytes: 0 });
            site.location = site.location.min(location);
            site.bytes += object.bytes;
            site.objects.push(object);
        }
        let mut sites: Vec<LeakSite> = lines.into_values().collect();
        sites.sort_by_key(|site| Reverse((site.objects.len(), site.bytes)));
        Self { sites }
    }

    /// The lines: the one with the most objects first, and among equals the most bytes.
    #[must_use]
    pub fn sites(&self) -> &[LeakSite] {
        &self.sites
    }

    /// Every object, line by line.
    pub fn objects(&self) -> impl Iterator<Item = &LiveObject> {
        self.sites.iter().flat_map(|site| &site.objects)
    }

    /// The number of objects.
    #[must_use]
    pub fn len(&self) -> usize {
        self.sites.iter().map(|site| site.objects.len()).sum()
    }

    /// Whether there are none.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }
}

impl fmt::Display for LeakReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "live objects: {}", self.len())?;
        for LeakSite { location, objects, bytes } in &self.sites {
            write!(formatter, "\n{location}: {} live, {bytes} bytes", objects.len())?;
            for object in objects.iter().take(SHOWN_PER_SITE) {
                formatter.write_str("\n    ")?;
                object.write_state(formatter)?;
            }
            if objects.len() > SHOWN_PER_SITE {
                write!(formatter, "\n    and {} more", objects.len() - SHOWN_PER_SITE)?;
            }
        }
        Ok(())
    }
}
