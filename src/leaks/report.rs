//! `LeakReport`, and its output as text and as a Graphviz graph.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::panic::Location;
use std::{fmt, io};

use petgraph::dot::{Config, Dot};
use petgraph::graph::DiGraph;

use super::graph::{self, Graph};
use super::roots::{self, LeakRoot};
use crate::raw::LiveObject;
use crate::raw::tracking::Birth;

/// How many objects the `Display` output lists for each source line, or for each group of roots.
const SHOWN_PER_SITE: usize = 3;
/// How many objects of each cycle the text shows.
const SHOWN_PER_CYCLE: usize = 12;

/// The live objects that one line of source code made.
///
/// ```
/// let checkpoint = ebbpool::LeakCheckpoint::new();
/// let _doors: Vec<_> = (0..3).map(|id| ebbpool::Ref::new(id)).collect();
/// assert_eq!(checkpoint.report().sites()[0].objects.len(), 3);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LeakSite {
    /// The source line. If several calls on the line made objects, the column is that of the first call.
    pub location: &'static Location<'static>,
    /// The objects that the line made, oldest frame first.
    pub objects: Vec<LiveObject>,
    /// The total size of those objects' own allocations, in bytes. Memory that their values own elsewhere, such as a
    /// `Vec`'s buffer, is not included.
    pub bytes: usize,
}

/// A list of live objects, grouped by the source line that made them. `Display` prints a table of the roots if any
/// object is known to hold another, and otherwise a table of the source lines.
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
    roots: Vec<LeakRoot>,
    /// The report's objects and their holders, each with a short description, for `write_dot`.
    graph: DiGraph<Caption, Unlabelled>,
}

/// The text of one node in the DOT output.
#[derive(Clone, Debug)]
struct Caption {
    type_name: &'static str,
    label: Option<String>,
    location: &'static Location<'static>,
    outside: usize,
}

impl fmt::Display for Caption {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.type_name)?;
        if let Some(label) = &self.label {
            write!(formatter, " {label:?}")?;
        }
        write!(formatter, "\n{}", self.location)?;
        if self.outside > 0 {
            write!(formatter, "\n{} outside", self.outside)?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
struct Unlabelled;

impl fmt::Display for Unlabelled {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

impl LeakReport {
    pub(super) fn of(is_covered: impl Fn(&Birth) -> bool) -> Self {
        let graph: Graph = graph::survey(is_covered);
        let roots: Vec<LeakRoot> = roots::find(&graph);

        // Move the covered objects out of the graph, and leave a caption at every node.
        let mut objects: Vec<LiveObject> = Vec::new();
        let graph: DiGraph<Caption, Unlabelled> = graph.map_owned(
            |_, node| {
                let LiveObject { type_name, location, outside, .. } = node.object;
                let caption =
                    Caption { type_name, label: node.object.label.clone(), location, outside };
                if node.is_covered {
                    objects.push(node.object);
                }
                caption
            },
            |_, ()| Unlabelled,
        );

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
        Self { sites, roots, graph }
    }

    /// Returns the roots that keep the report's objects alive. The root that keeps the most objects is first. If no
    /// object [reports what it holds](super::Holds), every object is a root.
    #[must_use]
    pub fn roots(&self) -> &[LeakRoot] {
        &self.roots
    }

    /// Writes the report's objects and their holders in Graphviz's DOT language. An arrow means "holds".
    ///
    /// ```
    /// let mut dot = Vec::new();
    /// ebbpool::LeakCheckpoint::new().report().write_dot(&mut dot)?;
    /// assert!(dot.starts_with(b"digraph"));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a write fails.
    pub fn write_dot(&self, writer: impl io::Write) -> io::Result<()> {
        use io::Write;

        let mut writer = io::BufWriter::new(writer);
        write!(writer, "{}", Dot::with_config(&self.graph, &[Config::EdgeNoLabel]))?;
        writer.flush()
    }

    /// Returns the source lines that made the objects. The line with the most objects is first. Among lines with
    /// equally many, the one with the most bytes is first.
    #[must_use]
    pub fn sites(&self) -> &[LeakSite] {
        &self.sites
    }

    /// Iterates over every object in the report, grouped by source line.
    pub fn objects(&self) -> impl Iterator<Item = &LiveObject> {
        self.sites.iter().flat_map(|site| &site.objects)
    }

    /// Returns the number of objects in the report.
    #[must_use]
    pub fn len(&self) -> usize {
        self.sites.iter().map(|site| site.objects.len()).sum()
    }

    /// Returns whether the report has no objects.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }
}

impl fmt::Display for LeakReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "live objects: {}", self.len())?;
        if self.graph.edge_count() > 0 {
            return write_roots(&self.roots, formatter);
        }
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

/// Writes the roots. Roots are grouped if they were made at the same source location and their cycles have the same
/// length.
fn write_roots(roots: &[LeakRoot], formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut alike: BTreeMap<(&Location<'_>, usize), Vec<&LeakRoot>> = BTreeMap::new();
    for root in roots {
        alike.entry((root.object.location, root.cycle.len())).or_default().push(root);
    }
    let kept = |roots: &[&LeakRoot]| -> usize { roots.iter().map(|root| root.kept_count).sum() };
    let mut groups: Vec<Vec<&LeakRoot>> = alike.into_values().collect();
    groups.sort_by_cached_key(|roots| Reverse(kept(roots)));

    for group in groups {
        let LeakRoot { cycle, .. } = group[0];
        let subject: String = match cycle.len() {
            0 => counted(group.len(), "object"),
            len => format!("{} of {}", counted(group.len(), "cycle"), counted(len, "object")),
        };
        let verb: &str = if group.len() == 1 { "keeps" } else { "keep" };
        write!(formatter, "\n{subject} {verb} {} alive", with_commas(kept(&group)))?;

        let (shown, all): (Vec<&LiveObject>, usize) = match cycle.len() {
            0 => {
                (group.iter().take(SHOWN_PER_SITE).map(|root| &root.object).collect(), group.len())
            }
            len => (cycle.iter().take(SHOWN_PER_CYCLE).collect(), len),
        };
        for (index, object) in shown.iter().enumerate() {
            let link: &str = if index > 0 && !cycle.is_empty() { "holds " } else { "" };
            write!(formatter, "\n    {link}{object}")?;
        }
        if all > shown.len() {
            write!(formatter, "\n    and {} more", with_commas(all - shown.len()))?;
        } else if !cycle.is_empty() {
            formatter.write_str("\n    holds the first")?;
        }
    }
    Ok(())
}

fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(count), if count == 1 { "" } else { "s" })
}

fn with_commas(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", with_commas(thousands), count % 1000),
    }
}
