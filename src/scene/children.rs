//! A node's list of children, and snapshots of it.
//!
//! The list is copied on write: a traversal retains all of it with one count, and a change made
//! meanwhile goes to a copy. A removal leaves a gap and each child knows its index, so removing takes
//! constant time. Gaps are closed once they are half of the list, and sorting waits for a reader.

use std::ops::Range;
use std::{fmt, iter, ptr};

use super::node::Node;
use crate::raw::sync::Ordering;
use crate::{Piecemeal, Ref};

/// A list this short is released in one go, and a longer one this many places at a time.
const RELEASE_STRIDE: usize = 16;

pub(super) struct Child<T: Send + Sync + 'static> {
    pub(super) node: Ref<Node<T>>,
    pub(super) z_order: i32,
    /// The node's `link_version` when it was added. If that has moved on, it has been removed.
    link_version: u32,
}

impl<T: Send + Sync> Child<T> {
    pub(super) fn new(node: Ref<Node<T>>, z_order: i32) -> Self {
        Self { link_version: node.link_version.load(Ordering::Relaxed), node, z_order }
    }

    #[inline]
    fn is_current(&self) -> bool {
        self.node.link_version.load(Ordering::Relaxed) == self.link_version
    }
}

impl<T: Send + Sync> Clone for Child<T> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), ..*self }
    }
}

type Places<T> = Ref<[Option<Child<T>>]>;

pub(super) struct ChildList<T: Send + Sync + 'static> {
    places: Option<Places<T>>,
    /// The places before this are gaps.
    first: u32,
    /// The places from here on have never been filled.
    used: u32,
    len: u32,
    /// The last z-order, or `None` if the list is out of order.
    sorted_up_to: Option<i32>,
}

impl<T: Send + Sync> ChildList<T> {
    pub(super) const fn new() -> Self {
        Self { places: None, first: 0, used: 0, len: 0, sorted_up_to: Some(i32::MIN) }
    }

    pub(super) fn len(&self) -> u32 {
        self.len
    }

    /// No node dies here, since a copy retains all that the original had.
    fn places_mut(&mut self) -> &mut [Option<Child<T>>] {
        let Some(places) = &mut self.places else { return &mut [] };
        if Ref::get_mut(places).is_none() {
            *places = Ref::from(&**places);
        }
        Ref::get_mut(places).expect("only a snapshot, taken under the lock, shares the list")
    }

    /// Moves the children to a list of this many places, with no gaps.
    fn rebuild(&mut self, capacity: usize) {
        let mut children = self.places_mut().iter_mut().filter_map(Option::take);
        let fill = |place: usize| {
            children.next().inspect(|child| child.node.place.store(place as u32, Ordering::Relaxed))
        };
        let places: Places<T> = (0..capacity).map(fill).collect();
        self.places = Some(places);
        (self.first, self.used) = (0, self.len);
    }

    pub(super) fn push(&mut self, child: Child<T>) {
        if self.used as usize == self.places.as_ref().map_or(0, |places| places.len()) {
            self.rebuild((self.len as usize * 2).max(1));
        }
        self.sorted_up_to =
            self.sorted_up_to.and_then(|last| (last <= child.z_order).then_some(child.z_order));
        let place: u32 = self.used;
        child.node.place.store(place, Ordering::Relaxed);
        self.places_mut()[place as usize] = Some(child);
        self.used += 1;
        self.len += 1;
    }

    /// `node` must be in this list. The caller must drop the result only once it holds no lock.
    pub(super) fn remove(&mut self, node: &Node<T>) -> Ref<Node<T>> {
        let places: &mut [Option<Child<T>>] = self.places_mut();
        let holds_it = |place: &Option<Child<T>>| -> bool {
            place.as_ref().is_some_and(|child| ptr::eq(&*child.node, node))
        };
        let mut place: usize = node.place.load(Ordering::Relaxed) as usize;
        if !places.get(place).is_some_and(holds_it) {
            // A former parent that was moved out of its `Ref` still lists it, and has renumbered it.
            place = places.iter().position(holds_it).expect("a child is in its parent's list");
        }
        let child: Child<T> = places[place].take().expect("that place is filled");
        self.len -= 1;
        if self.len == 0 {
            *self = Self::new();
        } else if self.len < self.used / 2 {
            self.rebuild(self.len as usize * 2);
        } else if place == self.first as usize {
            let gaps = self.places_mut()[place..].iter().take_while(|place| place.is_none());
            self.first += gaps.count() as u32;
        }
        child.node
    }

    #[inline]
    pub(super) fn snapshot(&mut self) -> Children<T> {
        if self.sorted_up_to.is_none() {
            self.sort();
        }
        // The locked instructions that follow would hold up this load, which is the traversal's next.
        let first: Option<&Child<T>> =
            self.places.as_ref().and_then(|places| places.get(self.first as usize)?.as_ref());
        std::hint::black_box(first.map(|child| child.node.child_count()));
        Children { places: self.places.clone(), range: self.first as usize..self.used as usize }
    }

    #[cold]
    fn sort(&mut self) {
        let (used, mut last): (usize, i32) = (self.used as usize, i32::MIN);
        let places: &mut [Option<Child<T>>] = &mut self.places_mut()[..used];
        places.sort_by_key(|place| place.as_ref().map_or(i64::MAX, |child| child.z_order.into()));
        for (child, place) in places.iter().flatten().zip(0..) {
            child.node.place.store(place, Ordering::Relaxed);
            last = child.z_order;
        }
        (self.first, self.used, self.sorted_up_to) = (0, self.len, Some(last));
    }
}

impl<T: Send + Sync> Drop for ChildList<T> {
    /// Lets a budget interrupt the release of a wide node's children.
    fn drop(&mut self) {
        if self.len as usize <= RELEASE_STRIDE {
            return;
        }
        let (mut places, mut strides) = (self.places.take(), 0..);
        drop(Piecemeal::new(iter::from_fn(move || -> Option<()> {
            let stride: &mut [Option<Child<T>>] =
                Ref::get_mut(places.as_mut()?)?.chunks_mut(RELEASE_STRIDE).nth(strides.next()?)?;
            stride.fill_with(|| None);
            Some(())
        })));
    }
}

/// The children that a node had when [`Node::children`] was called, less those removed since.
///
/// It shares the node's list, so the first change while it lives copies that, and a child that is
/// removed meanwhile lives as long as it does. To remove children in a loop, use one `Children` for
/// the whole loop, or [`Node::first_child`]: `while let Some(child) = node.children().next()` would
/// copy the list each time round.
///
/// ```
/// use ebbpool::scene::Node;
///
/// let layer = Node::new(0);
/// (1..=4).try_for_each(|id| layer.add_child(&Node::new(id)))?;
/// for child in layer.children().filter(|child| child.data() % 2 == 0) {
///     child.remove_from_parent();
/// }
/// assert_eq!(Vec::from_iter(layer.children().map(|child| *child.data())), [1, 3]);
/// # Ok::<(), ebbpool::scene::AddChildError>(())
/// ```
#[must_use]
pub struct Children<T: Send + Sync + 'static> {
    places: Option<Places<T>>,
    range: Range<usize>,
}

impl<T: Send + Sync> Children<T> {
    #[inline]
    pub(super) const fn none() -> Self {
        Self { places: None, range: 0..0 }
    }

    /// How many places are left to look at.
    #[inline]
    pub(super) fn remaining(&self) -> usize {
        self.range.len()
    }

    /// The next child, with no count of its own, unless its z-order is `limit` or more.
    #[inline]
    pub(super) fn next_below(&mut self, limit: i64) -> Option<&Node<T>> {
        let places: &[Option<Child<T>>] = self.places.as_ref()?;
        while !self.range.is_empty() {
            let place: Option<&Child<T>> = places[self.range.start].as_ref();
            if place.is_some_and(|child| i64::from(child.z_order) >= limit) {
                break;
            }
            self.range.start += 1;
            if let Some(child) = place.filter(|child| child.is_current()) {
                return Some(&child.node);
            }
        }
        None
    }

    #[inline]
    pub(super) fn next_node(&mut self) -> Option<&Node<T>> {
        self.next_below(i64::MAX)
    }

    #[inline]
    pub(super) fn starts_below(&self, limit: i32) -> bool {
        let first: Option<&Child<T>> = self
            .places
            .as_ref()
            .and_then(|places| places[self.range.clone()].iter().flatten().next());
        first.is_some_and(|child| child.z_order < limit)
    }

    /// The child that `next_below` returned last.
    pub(super) fn last_node(&self) -> Option<&Node<T>> {
        Some(&self.places.as_ref()?[self.range.start.checked_sub(1)?].as_ref()?.node)
    }

    /// Gives away the later half of what is left.
    pub(super) fn split(&mut self) -> Self {
        let middle: usize = self.range.start + self.range.len() / 2;
        Self {
            places: self.places.clone(),
            range: middle..std::mem::replace(&mut self.range.end, middle),
        }
    }
}

impl<T: Send + Sync> Iterator for Children<T> {
    type Item = Ref<Node<T>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_node().map(Node::to_ref)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.remaining()))
    }
}

/// From the back, the child that is drawn last comes first, as a hit test wants.
impl<T: Send + Sync> DoubleEndedIterator for Children<T> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let places: &[Option<Child<T>>] = self.places.as_ref()?;
        let mut children = self.range.by_ref().rev().filter_map(|place| places[place].as_ref());
        children.find(|child| child.is_current()).map(|child| child.node.to_ref())
    }
}

impl<T: Send + Sync> Clone for Children<T> {
    fn clone(&self) -> Self {
        Self { places: self.places.clone(), range: self.range.clone() }
    }
}

impl<T: Send + Sync> iter::FusedIterator for Children<T> {}

impl<T: Send + Sync> fmt::Debug for Children<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Children").finish_non_exhaustive()
    }
}
