//! Live objects, grouped by the line that made them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;

use crate::raw::LiveObject;

/// How many objects of each line the text shows.
const SHOWN_PER_SITE: usize = 3;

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
