//! A node's list of children.
//!
//! A traversal retains all of it with one count, and a change made meanwhile goes to a copy. A removal
//! leaves a gap and each child knows its index, so removing takes constant time. Gaps are closed once
//! they are half of the list, and sorting waits for a reader. An only child needs no list at all.

use std::ops::Range;
use std::sync::atomic::AtomicI32;
use std::{mem, ptr};

use super::places::Places;
use crate::Ref;
use crate::plumbing::sync::{AtomicU32, Ordering};

/// What is read of a node without its lock. Each is a hint or is written under a lock, so every access
/// is Relaxed.
#[derive(Default)]
pub(super) struct Links {
    /// Goes up whenever the node gains or loses a parent.
    pub(super) version: AtomicU32,
    /// Its index in its parent's list. The parent's lock guards it.
    place: AtomicU32,
    /// Lets a traversal pass a leaf without locking it.
    pub(super) child_count: AtomicU32,
    /// It is written under its own lock and its parent's.
    pub(super) z_order: AtomicI32,
}

impl Links {
    #[inline]
    fn version_and_z_order(&self) -> (u32, i32) {
        (self.version.load(Ordering::Relaxed), self.z_order.load(Ordering::Relaxed))
    }
}

pub(super) trait Member: Send + Sync + 'static {
    fn links(&self) -> &Links;
}

pub(super) struct Child<N: Send + Sync + 'static> {
    pub(super) node: Ref<N>,
    pub(super) z_order: i32,
    /// The node's version when it was added. If that has moved on, it has been removed.
    version: u32,
}

impl<N: Member> Child<N> {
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

/// The places, and those of them that may be filled.
pub(super) type Snapshot<N> = (Places<Child<N>>, Range<u32>);

pub(super) struct Several<N: Send + Sync + 'static> {
    places: Places<Child<N>>,
    /// Outside this there are only gaps, and its ends are filled.
    filled: Range<u32>,
    len: u32,
    /// No child has a higher z-order. `None` if the list is out of order.
    sorted_up_to: Option<i32>,
}

impl<N: Member> Several<N> {
    fn of(children: impl IntoIterator<Item = Child<N>>) -> Self {
        let mut list: Self =
            Self { places: Places::EMPTY, filled: 0..0, len: 0, sorted_up_to: Some(i32::MIN) };
        children.into_iter().for_each(|child| list.push(child));
        list
    }

    #[inline(always)]
    fn push(&mut self, child: Child<N>) {
        self.sorted_up_to =
            self.sorted_up_to.and_then(|last| (last <= child.z_order).then_some(child.z_order));
        child.node.links().place.store(self.filled.end, Ordering::Relaxed);
        *self.places.get_mut(self.filled.end as usize) = Some(child);
        self.filled.end += 1;
        self.len += 1;
    }

    fn take_all(&mut self) -> impl Iterator<Item = Child<N>> {
        self.filled.clone().filter_map(|place| self.places.get_mut(place as usize).take())
    }

    fn remove(&mut self, node: &N) -> Ref<N> {
        let holds_it = |place: &u32| -> bool {
            self.filled.contains(place)
                && self.places.get(*place as usize).is_some_and(|child| ptr::eq(&*child.node, node))
        };
        // A former parent that was moved out of its `Ref` still lists it, and may have renumbered it.
        let mut guesses =
            [node.links().place.load(Ordering::Relaxed)].into_iter().chain(self.filled.clone());
        let place: u32 = guesses.find(holds_it).expect("a child is in its parent's list");
        let child: Child<N> =
            self.places.get_mut(place as usize).take().expect("it was just found");
        self.len -= 1;
        if self.len < self.filled.end / 2 {
            *self = Self::of(self.take_all());
        }
        while self.len > 0 && self.places.get(self.filled.start as usize).is_none() {
            self.filled.start += 1;
        }
        while self.len > 0 && self.places.get(self.filled.end as usize - 1).is_none() {
            self.filled.end -= 1;
        }
        child.node
    }

    #[cold]
    fn sort(&mut self) {
        let mut children: Vec<Child<N>> = self.take_all().collect();
        children.sort_by_key(|child| child.z_order);
        *self = Self::of(children);
    }
}

pub(super) enum ChildList<N: Send + Sync + 'static> {
    Empty,
    One(Ref<N>),
    Several(Box<Several<N>>),
}

impl<N: Member> ChildList<N> {
    #[inline]
    pub(super) fn len(&self) -> u32 {
        match self {
            Self::Empty => 0,
            Self::One(_) => 1,
            Self::Several(list) => list.len,
        }
    }

    /// Puts it last among those of its z-order.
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

    /// `node` must be in this list. The caller must drop the result only once it holds no lock.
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

    #[inline(always)]
    pub(super) fn only_child_in_front(&self) -> Option<Child<N>> {
        let Self::One(only) = self else { return None };
        let (version, z_order): (u32, i32) = only.links().version_and_z_order();
        (z_order >= 0).then(|| Child { node: only.clone(), z_order, version })
    }

    /// Sorts them, if need be.
    #[inline(always)]
    pub(super) fn snapshot(&mut self) -> Snapshot<N> {
        match self {
            Self::Empty => (Places::EMPTY, 0..0),
            Self::One(only) => (Places::One(Some(Child::new(only.clone()))), 0..1),
            Self::Several(list) => {
                if list.sorted_up_to.is_none() {
                    list.sort();
                }
                (list.places.clone(), list.filled.clone())
            }
        }
    }

    /// Each child, in no particular order and with no count.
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
