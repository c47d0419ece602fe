//! A copy-on-write array of *places*, each of which holds an item or is empty.
//!
//! The array is stored as a shallow tree of *pieces*, each with up to 64 entries. A leaf's entries are places, and a
//! branch's entries, its *parts*, are the pieces beneath it. A clone retains only the root, and a change to a shared
//! array copies only the pieces on the path to that place. Each piece is a separate object, so a drain budget can
//! interrupt the release of a long array.

use std::mem;

use crate::Ref;

const BITS: u32 = 6;
const WIDTH: usize = 1 << BITS;

#[derive(Clone)]
pub(super) enum Places<E: Send + Sync + 'static> {
    One(Option<E>),
    Leaf(Ref<[Option<E>]>),
    /// The number is how far to shift an index right to select one of the parts.
    Branch(u32, Ref<Vec<Self>>),
}

impl<E: Clone + Send + Sync> Places<E> {
    pub(super) const EMPTY: Self = Self::One(None);

    /// `index` must be within the array.
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&E> {
        let mut part: &Self = self;
        loop {
            match part {
                Self::One(place) => return place.as_ref(),
                Self::Leaf(places) => return places[index % WIDTH].as_ref(),
                Self::Branch(shift, parts) => part = &parts[(index >> shift) % WIDTH],
            }
        }
    }

    /// `index` must be within the array, or be the first index past its end. This never destroys an item, because a
    /// copied piece retains everything that the original held.
    #[inline(always)]
    pub(super) fn get_mut(&mut self, index: usize) -> &mut Option<E> {
        if index == self.reach() {
            self.widen();
        }
        let mut part: &mut Self = self;
        loop {
            match part {
                Self::One(place) => return place,
                Self::Leaf(places) => return &mut Ref::make_mut(places)[index % WIDTH],
                Self::Branch(shift, parts) => {
                    let parts: &mut Vec<Self> = Ref::make_mut(parts);
                    let at: usize = (index >> *shift) % WIDTH;
                    if at == parts.len() {
                        parts.push(Self::blank(*shift));
                    }
                    part = &mut parts[at];
                }
            }
        }
    }

    /// Shrinks the array to little more than its first `len` places. Every place from `len` on must be empty.
    pub(super) fn truncate(&mut self, len: usize) {
        match self {
            Self::Leaf(places) if len * 4 <= places.len() && places.len() > 4 => {
                let kept: usize = places.len() / 4;
                *self = Self::Leaf(Ref::from_iter(
                    Ref::make_mut(places)[..kept].iter_mut().map(Option::take),
                ));
            }
            Self::Branch(shift, parts) => {
                let count: usize = len.div_ceil(1 << *shift).max(1);
                let parts: &mut Vec<Self> = Ref::make_mut(parts);
                parts.truncate(count);
                if count == 1 {
                    *self = parts.pop().expect("a branch has a part");
                    self.truncate(len);
                }
            }
            Self::One(_) | Self::Leaf(_) => {}
        }
    }

    /// How many places the array can have before it needs a wider root.
    #[inline]
    fn reach(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Leaf(places) => places.len(),
            Self::Branch(shift, _) => WIDTH.saturating_mul(1 << shift),
        }
    }

    /// Makes an empty part for a branch that has this shift.
    #[cold]
    fn blank(shift: u32) -> Self {
        match shift {
            BITS => Self::Leaf(Ref::from_iter((0..WIDTH).map(|_| None))),
            _ => Self::Branch(shift - BITS, Ref::new(Vec::new())),
        }
    }

    #[cold]
    fn widen(&mut self) {
        let reach: usize = self.reach();
        let mut old: Self = mem::replace(self, Self::EMPTY);
        *self = if reach < WIDTH {
            let moved = |index: usize| if index < reach { old.get_mut(index).take() } else { None };
            Self::Leaf(Ref::from_iter((0..reach * 4).map(moved)))
        } else {
            Self::Branch(reach.ilog2(), Ref::new(vec![old]))
        };
    }
}
