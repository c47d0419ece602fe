//! A snapshot of a node's children, and the ways to find one.

use std::ops::Range;
use std::{fmt, iter};

use super::child_list::{Child, Snapshot};
use super::node::Node;
use super::places::Places;
use crate::Ref;

/// An iterator over the children that a node had when [`Node::children`] was called, except any removed since.
///
/// The iterator shares the node's list instead of copying it. If the children change while it lives, a small part of
/// the list is copied. A child that is removed meanwhile stays alive until the iterator is dropped.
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
    places: Places<Child<Node<T>>>,
    range: Range<u32>,
}

impl<T: Send + Sync> Children<T> {
    /// How many places of the child list are left to look at. A place may be empty, so there may be fewer children than
    /// this.
    #[inline]
    pub(super) fn remaining(&self) -> usize {
        self.range.len()
    }

    /// Advances to the next child and borrows it. Returns `None`, without advancing, if that child's z-order is `limit`
    /// or more.
    #[inline]
    pub(super) fn next_below(&mut self, limit: i64) -> Option<&Ref<Node<T>>> {
        while !self.range.is_empty() {
            let place: Option<&Child<Node<T>>> = self.places.get(self.range.start as usize);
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
        self.next_below(i64::MAX).map(|node| &**node)
    }

    /// Whether the first child's z-order is below `limit`. Call it only before iterating, when the first place holds a
    /// child.
    #[inline]
    pub(super) fn starts_below(&self, limit: i32) -> bool {
        self.places.get(self.range.start as usize).is_some_and(|child| child.z_order < limit)
    }

    /// The child that `next_below` returned last.
    pub(super) fn last_node(&self) -> Option<&Node<T>> {
        Some(&self.places.get(self.range.start.checked_sub(1)? as usize)?.node)
    }

    /// Moves this iterator down one level, in a chain of nodes that each have one child. This saves making a new
    /// iterator.
    ///
    /// It applies when this iterator has returned its only child, and that child has exactly one child, whose z-order
    /// is not negative. The iterator then starts again over that grandchild, and the child is returned.
    #[inline(always)]
    pub(super) fn follow_chain(&mut self) -> Option<Ref<Node<T>>> {
        let Places::One(Some(upper)) = &mut self.places else { return None };
        let lower: Child<Node<T>> = upper.node.state.lock().children.only_child_in_front()?;
        self.range = 0..1;
        Some(std::mem::replace(upper, lower).node)
    }

    /// Splits off the later half of the remaining children.
    pub(super) fn split(&mut self) -> Self {
        let middle = self.range.start + self.remaining() as u32 / 2;
        let later = Self { places: self.places.clone(), range: middle..self.range.end };
        self.range.end = middle;
        later
    }
}

impl<T: Send + Sync> Iterator for Children<T> {
    type Item = Ref<Node<T>>;

    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn next(&mut self) -> Option<Self::Item> {
        Some(Ref::retain(self.next_below(i64::MAX)?))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.remaining()))
    }
}

/// In reverse, the child that is drawn last comes first, which is the order that a hit test needs.
impl<T: Send + Sync> DoubleEndedIterator for Children<T> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn next_back(&mut self) -> Option<Self::Item> {
        let mut children =
            self.range.by_ref().rev().filter_map(|place| self.places.get(place as usize));
        Some(Ref::retain(&children.find(|child| child.is_current())?.node))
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

impl<T: Send + Sync> Node<T> {
    /// Iterates over this node's children, by z-order and then in the order that they were added. The iterator skips a
    /// child that is removed before its turn, and does not see children that are added later.
    ///
    /// Children that were added out of order, or whose z-order changed, are put in order by the next read. That
    /// takes O(log² n) time for each such child, amortised.
    #[inline(always)]
    pub fn children(&self) -> Children<T> {
        let (places, range): Snapshot<Self> = match self.child_count() {
            0 => (Places::EMPTY, 0..0),
            _ => self.state.lock().children.snapshot(),
        };
        Children { places, range }
    }

    /// The first of this node's [`children`](Self::children).
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn first_child(&self) -> Option<Ref<Self>> {
        self.children().next()
    }

    /// The first child with this name, found by a linear search. To search all descendants, use [`find`](Self::find).
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn child_by_name(&self, name: &str) -> Option<Ref<Self>> {
        self.find_child(|child| child.extras(|extras| extras.name.as_deref() == Some(name)))
    }

    /// The first child with this tag, found by a linear search.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn child_by_tag(&self, tag: i64) -> Option<Ref<Self>> {
        self.find_child(|child| child.tag() == Some(tag))
    }

    /// Unlike `Iterator::find`, this retains only the child that it returns, and leak reports get the caller's line.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn find_child(&self, matches: impl Fn(&Self) -> bool) -> Option<Ref<Self>> {
        let mut children: Children<T> = self.children();
        loop {
            let child: &Ref<Self> = children.next_below(i64::MAX)?;
            if matches(child) {
                return Some(Ref::retain(child));
            }
        }
    }
}
