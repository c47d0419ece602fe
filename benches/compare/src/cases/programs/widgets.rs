//! A user interface that is described afresh in each frame, and compared with the last description.

use super::style::Style;
use super::{Program, mix};

/// With four children each, seven levels hold 5,461 widgets.
pub const DEPTH: u32 = 6;
pub const CHILDREN: u32 = 4;
const LABELS: [&str; 8] =
    ["OK", "Cancel", "Inventory", "Health", "Settings", "Map", "Quest log", "Save and quit"];

/// A widget's width and label. One widget in 64 changes in each frame.
#[inline(always)]
pub fn describe(frame: u32, id: u32) -> (u32, &'static str) {
    let version: u32 = id.wrapping_add(frame) / 64;
    (version % 300, LABELS[(id + version) as usize % LABELS.len()])
}

#[inline(always)]
pub fn child_ids(id: u32, depth: u32) -> std::ops::Range<u32> {
    let first: u32 = id * CHILDREN + 1;
    first..first + if depth == 0 { 0 } else { CHILDREN }
}

struct Widget<S: Style> {
    id: u32,
    width: u32,
    label: S::Pointer<str>,
    children: S::Pointer<[S::Pointer<Self>]>,
}

impl<S: Style> Widget<S> {
    fn build(context: &S::Context, frame: u32, id: u32, depth: u32) -> S::Pointer<Self> {
        let (width, label) = describe(frame, id);
        let label = S::text(label);
        let children = child_ids(id, depth).map(|id| Self::build(context, frame, id, depth - 1));
        S::object(context, Self { id, width, label, children: S::slice(children) })
    }

    /// A checksum of the widgets that differ from those of the `old` tree.
    fn compare(&self, old: &Self) -> u64 {
        let has_changed: bool = self.width != old.width || *self.label != *old.label;
        let own: u64 = if has_changed { u64::from(self.id + self.width) } else { 0 };
        let pairs = self.children.iter().zip(old.children.iter());
        pairs.fold(own, |checksum, (new, old)| mix(checksum, new.compare(old)))
    }
}

pub struct Widgets<S: Style> {
    frame: u32,
    tree: S::Pointer<Widget<S>>,
}

impl<S: Style> Program<S> for Widgets<S> {
    fn new(context: &S::Context) -> Self {
        Self { frame: 0, tree: Widget::<S>::build(context, 0, 0, DEPTH) }
    }

    fn frame(&mut self, context: &S::Context) -> u64 {
        self.frame += 1;
        let tree = Widget::<S>::build(context, self.frame, 0, DEPTH);
        let checksum: u64 = tree.compare(&self.tree);
        self.tree = tree;
        checksum
    }
}
