//! A node's list of children.
//!
//! The children are kept in a copy-on-write array of *places*, each of which holds a child or is a *gap*. A
//! traversal retains the whole array with one count, and a change made meanwhile goes to a copy. A node with one
//! child stores it directly, with no array.
//!
//! Each child knows its index, and a removal leaves a gap, so removing takes constant time. The gaps are closed
//! once they make up half of the array.
//!
//! A new child is appended, and sorting waits until the list is read. If many children are out of order by then,
//! the whole list is sorted. If few are, each is inserted as in a packed-memory array: it takes a gap at the right
//! place, or its neighbours are spread out to make one. That moves O(log² n) children, amortised.

use std::ops::Range;
use std::sync::atomic::AtomicI32;
use std::{mem, ptr};

use super::places::Places;
use crate::Ref;
use crate::plumbing::sync::{AtomicU32, Ordering};

/// The fields of a node that are read without its lock. Each is either only a hint or is written under a lock, so every
/// access is Relaxed.
#[derive(Default)]
pub(super) struct NodeLinks {
    /// Goes up whenever the node gains or loses a parent.
    pub(super) version: AtomicU32,
    /// The node's index in its parent's list. The parent's lock guards it.
    place: AtomicU32,
    /// Lets a traversal pass a leaf without locking it.
    pub(super) child_count: AtomicU32,
    /// Writing it takes the node's lock and its parent's.
    pub(super) z_order: AtomicI32,
}

impl NodeLinks {
    #[inline]
    fn version_and_z_order(&self) -> (u32, i32) {
        (self.version.load(Ordering::Relaxed), self.z_order.load(Ordering::Relaxed))
    }
}

/// The whole list is sorted if one child in this many is out of order. It is roughly the number of children that
/// one insertion reads or moves, and has not been tuned.
const INSERTION_COST: u32 = 32;
/// The fewest consecutive places over which an insertion spreads out children. Also the most consecutive gaps that a
/// binary search steps over without adding to `Several::wasted_steps`.
const SHORT_RUN: u32 = 8;

/// A node, as far as its parent's list needs to know it.
pub(super) trait HasLinks: Send + Sync + 'static {
    fn links(&self) -> &NodeLinks;
}

pub(super) struct Child<N: Send + Sync + 'static> {
    pub(super) node: Ref<N>,
    pub(super) z_order: i32,
    /// The node's version when it was added. If the node's version differs now, the node has since been removed.
    version: u32,
}

impl<N: HasLinks> Child<N> {
    #[inline]
    fn new(node: Ref<N>) -> Self {
        let (version, z_order): (u32, i32) = node.links().version_and_z_order();
        Self { node, z_order, version }
    }

    #[inline]
    pub(super) fn is_current(&self) -> bool {
        self.node.links().version.load(Ordering::Relaxed) == self.version
    }
}

impl<N: Send + Sync> Clone for Child<N> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), ..*self }
    }
}

/// A retained copy of the array, and the range of it that may hold children.
pub(super) type Snapshot<N> = (Places<Child<N>>, Range<u32>);

/// The list of a node that has, or has had, more than one child.
pub(super) struct Several<N: Send + Sync + 'static> {
    places: Places<Child<N>>,
    /// Every child is within this range, and its first and last places hold children.
    filled: Range<u32>,
    len: u32,
    /// The children before this index are in order. The rest are in order of arrival.
    sorted_end: u32,
    /// No child before `sorted_end` has a higher z-order.
    highest_z_order: i32,
    /// The number of gaps that `place_after` has stepped over since the list was last rebuilt, leaving out the first
    /// `SHORT_RUN` of each run of gaps.
    wasted_steps: u32,
}

impl<N: HasLinks> Several<N> {
    fn of(children: impl IntoIterator<Item = Child<N>>) -> Self {
        let mut list = Self {
            places: Places::EMPTY,
            filled: 0..0,
            len: 0,
            sorted_end: 0,
            highest_z_order: i32::MIN,
            wasted_steps: 0,
        };
        for child in children {
            list.push(child);
        }
        list
    }

    #[inline]
    fn get(&self, place: u32) -> Option<&Child<N>> {
        self.places.get(place as usize)
    }

    #[inline(always)]
    fn put(&mut self, place: u32, child: Child<N>) {
        child.node.links().place.store(place, Ordering::Relaxed);
        *self.places.get_mut(place as usize) = Some(child);
    }

    #[inline(always)]
    fn push(&mut self, child: Child<N>) {
        if self.sorted_end == self.filled.end && self.highest_z_order <= child.z_order {
            self.sorted_end += 1;
            self.highest_z_order = child.z_order;
        }
        self.put(self.filled.end, child);
        self.filled.end += 1;
        self.len += 1;
    }

    fn take(&mut self, places: Range<u32>) -> impl Iterator<Item = Child<N>> {
        places.filter_map(|place| self.places.get_mut(place as usize).take())
    }

    /// Narrows `filled` until both of its ends hold children.
    #[inline]
    fn trim(&mut self) {
        while !self.filled.is_empty() && self.get(self.filled.start).is_none() {
            self.filled.start += 1;
        }
        while !self.filled.is_empty() && self.get(self.filled.end - 1).is_none() {
            self.filled.end -= 1;
        }
        self.sorted_end = self.sorted_end.clamp(self.filled.start, self.filled.end);
    }

    fn remove(&mut self, node: &N) -> Ref<N> {
        let holds_it = |place: &u32| -> bool {
            self.filled.contains(place)
                && self.places.get(*place as usize).is_some_and(|child| ptr::eq(&*child.node, node))
        };
        // The stored index is usually right. But a former parent that was moved out of its `Ref` still lists the node,
        // and may have overwritten the index. The list is then searched.
        let mut guesses =
            [node.links().place.load(Ordering::Relaxed)].into_iter().chain(self.filled.clone());
        let place: u32 = guesses.find(holds_it).expect("a child is in its parent's list");
        let child: Child<N> =
            self.places.get_mut(place as usize).take().expect("it was just found");
        self.len -= 1;
        if self.len < self.filled.end / 2 {
            self.close_gaps();
        } else if place == self.filled.start || place + 1 == self.filled.end {
            self.trim();
        }
        child.node
    }

    /// Moves the children to the front of the array, and frees the part that is left empty.
    #[inline(never)]
    fn close_gaps(&mut self) {
        let mut next: u32 = 0;
        let mut sorted_end: u32 = 0;
        for place in self.filled.clone() {
            if let Some(child) = self.places.get_mut(place as usize).take() {
                self.put(next, child);
                next += 1;
                sorted_end += u32::from(place < self.sorted_end);
            }
        }
        self.places.truncate(next as usize);
        self.filled = 0..next;
        self.sorted_end = sorted_end;
        self.wasted_steps = 0;
    }

    #[cold]
    fn sort(&mut self) {
        let unsorted: Range<u32> = self.sorted_end..self.filled.end;
        if unsorted.len() as u32 >= self.len / INSERTION_COST {
            let mut children: Vec<Child<N>> = self.take(self.filled.clone()).collect();
            children.sort_by_key(|child| child.z_order);
            *self = Self::of(children);
            return;
        }

        let arrivals: Vec<Child<N>> = self.take(unsorted).collect();
        self.len -= arrivals.len() as u32;
        self.trim();
        for child in arrivals {
            self.highest_z_order = self.highest_z_order.max(child.z_order);
            self.len += 1;
            self.insert(child);
        }
        self.sorted_end = self.filled.end;
    }

    /// Puts `child` last among those of its z-order. The list must be in order, and `len` must count `child`.
    fn insert(&mut self, child: Child<N>) {
        let place: u32 = self.place_after(child.z_order);
        // Once long runs of gaps have cost as much as a rebuild, a rebuild removes them.
        let is_wasteful = self.wasted_steps > self.len;
        if !is_wasteful && (place == self.filled.end || self.get(place).is_none()) {
            self.filled.end = self.filled.end.max(place + 1);
            self.put(place, child);
            return;
        }

        let nearby = if is_wasteful { None } else { self.window_with_room(place) };
        let mut window: Range<u32> = nearby.clone().unwrap_or(self.filled.clone());
        let mut children: Vec<Child<N>> = self.take(window.clone()).collect();
        children.insert(children.partition_point(|other| other.z_order <= child.z_order), child);
        if nearby.is_none() {
            // The list is rebuilt two thirds full. `Places` can grow by only one place at a time, so the loop below
            // touches each place in order.
            window = 0..self.len + self.len / 2;
            *self = Self { len: self.len, highest_z_order: self.highest_z_order, ..Self::of([]) };
            for place in window.clone() {
                self.places.get_mut(place as usize);
            }
        }

        // Spread the children evenly over the window.
        let width = window.len() as u64;
        let count = children.len() as u64;
        for (index, child) in (0..).zip(children) {
            self.put(window.start + (index * width / count) as u32, child);
        }
        self.filled = self.filled.start.min(window.start)..self.filled.end.max(window.end);
        self.trim();
    }

    /// Finds the index after the last child whose z-order is at most `z_order`, by binary search.
    fn place_after(&mut self, z_order: i32) -> u32 {
        let Range { start: mut low, end: mut high } = self.filled;
        while low < high {
            let middle: u32 = low.midpoint(high);
            let next: u32 = (middle..high).find(|&place| self.get(place).is_some()).unwrap_or(high);
            self.wasted_steps += (next - middle).saturating_sub(SHORT_RUN);
            if next < high && self.get(next).is_some_and(|child| child.z_order <= z_order) {
                low = next + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// The narrowest aligned run of places around `place` that has room for one more child.
    ///
    /// The narrowest run may become full, and the widest only three quarters full. So spreading out a run leaves
    /// each of its halves with room for many insertions, which pay for the work.
    fn window_with_room(&self, place: u32) -> Option<Range<u32>> {
        let levels: u32 = (self.filled.end / SHORT_RUN).max(2).ilog2();
        (0..=levels).find_map(|level| {
            let width: u32 = SHORT_RUN << level;
            let start: u32 = place - place % width;
            let window: Range<u32> = start..start.saturating_add(width).min(self.filled.end);
            let gaps = window.clone().filter(|&place| self.get(place).is_none()).count();
            (gaps > window.len() / 4 * level as usize / levels as usize).then_some(window)
        })
    }
}

pub(super) enum ChildList<N: Send + Sync + 'static> {
    Empty,
    One(Ref<N>),
    Several(Box<Several<N>>),
}

impl<N: HasLinks> ChildList<N> {
    #[inline]
    pub(super) fn len(&self) -> u32 {
        match self {
            Self::Empty => 0,
            Self::One(_) => 1,
            Self::Several(list) => list.len,
        }
    }

    /// Adds `node`, which will be read last among the children that have its z-order.
    #[inline(always)]
    pub(super) fn push(&mut self, node: Ref<N>) {
        if let Self::Several(list) = self {
            return list.push(Child::new(node));
        }
        *self = match mem::replace(self, Self::Empty) {
            Self::One(first) => Self::Several(Box::new(Several::of([first, node].map(Child::new)))),
            _ => Self::One(node),
        };
    }

    /// Removes `node`, which must be in this list. The caller must release its locks before it drops the result, since
    /// that may run a destructor.
    pub(super) fn remove(&mut self, node: &N) -> Ref<N> {
        match mem::replace(self, Self::Empty) {
            Self::Empty => unreachable!("a child is in its parent's list"),
            Self::One(only) => only,
            Self::Several(mut list) => {
                let count: Ref<N> = list.remove(node);
                if list.len > 0 {
                    *self = Self::Several(list);
                }
                count
            }
        }
    }

    /// Returns the only child, if there is exactly one and its z-order is not negative.
    #[inline(always)]
    pub(super) fn only_child_in_front(&self) -> Option<Child<N>> {
        let Self::One(only) = self else { return None };
        let (version, z_order): (u32, i32) = only.links().version_and_z_order();
        (z_order >= 0).then(|| Child { node: only.clone(), z_order, version })
    }

    /// Sorts the children if they are out of order, and retains the array.
    #[inline(always)]
    pub(super) fn snapshot(&mut self) -> Snapshot<N> {
        match self {
            Self::Empty => (Places::EMPTY, 0..0),
            Self::One(only) => (Places::One(Some(Child::new(only.clone()))), 0..1),
            Self::Several(list) => {
                if list.sorted_end < list.filled.end {
                    list.sort();
                }
                (list.places.clone(), list.filled.clone())
            }
        }
    }

    /// Visits each child, in no particular order, without retaining it.
    #[cfg(feature = "leak-detection")]
    pub(super) fn each(&self, mut visit: impl FnMut(&Ref<N>)) {
        match self {
            Self::Empty => {}
            Self::One(only) => visit(only),
            Self::Several(list) => {
                let children =
                    list.filled.clone().filter_map(|place| list.places.get(place as usize));
                children.for_each(|child| visit(&child.node));
            }
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::cell::Cell;

    use super::*;

    thread_local!(static VISITS: Cell<u32> = const { Cell::new(0) });

    /// Counts the uses of its links. Each move of a child is one.
    struct Counted(NodeLinks);

    impl HasLinks for Counted {
        fn links(&self) -> &NodeLinks {
            VISITS.set(VISITS.get() + 1);
            &self.0
        }
    }

    #[test]
    #[cfg_attr(miri, ignore = "it needs a long list")]
    fn reading_after_each_insertion_moves_few_children() {
        let z_orders: [fn(i32) -> i32; 4] =
            [|n| -n, |n| n % 3, |n| n * 7919 % 10_007, |n| n % 2 * -n];
        for z_order in z_orders {
            let mut list = ChildList::Empty;
            VISITS.set(0);
            for n in 0..10_000 {
                let links = NodeLinks { z_order: z_order(n).into(), ..NodeLinks::default() };
                list.push(Ref::new(Counted(links)));
                list.snapshot();
            }
            // Sorting the whole list each time would move 5,000 children for each one added.
            assert!(VISITS.get() / 10_000 < 200, "{} for each child", VISITS.get() / 10_000);
        }
    }
}
