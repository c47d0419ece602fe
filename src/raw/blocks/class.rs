//! The size classes of the blocks that are reused.
//!
//! Up to 512 bytes there is a class for every multiple of 8, so nothing is rounded. Above that there are
//! eight classes for each doubling, so a block is at most an eighth larger than its object.

use std::alloc::Layout;

use crate::raw::sync;

const EXACT_STEP: usize = 8;
const LARGEST_EXACT: usize = 512;
const CLASSES_PER_DOUBLING: usize = 8;
/// The size of the largest class, which holds a 4 KiB value with its header. That is the largest value that
/// `Pool::create` promises to make with no allocator call, and such a value needs a block if it overflows from a page.
const LARGEST_BLOCK: usize = 4608;
/// The smallest size that is reused. Under loom, only the largest class is reused, and each of its bundles is a
/// single block. So a model that tests the depot can reach it in a few steps, and the depot's lock does not order
/// the threads of any other model.
const SMALLEST_BLOCK: usize = if sync::MODELLED { 4096 + EXACT_STEP } else { EXACT_STEP };
/// The alignment that common allocators provide at no extra cost.
const NATURAL_ALIGN: usize = 2 * size_of::<usize>();
/// A full free list holds as many blocks as fit in this size, and at least one.
const BUNDLE_BYTES: usize = if sync::SMALL { 256 } else { 4096 };

/// A size class. The field numbers the classes from the 8-byte class upwards. `index` numbers them from `FIRST`, the
/// smallest class that is reused, and so differs from the field only under loom.
#[derive(Clone, Copy)]
pub(super) struct Class(usize);

impl Class {
    pub(super) const COUNT: usize = Self::holding(LARGEST_BLOCK).index() + 1;
    const FIRST: usize = Self::holding(SMALLEST_BLOCK).0;

    /// The class whose blocks can hold this layout, or `None` if such blocks are not reused.
    #[inline(always)]
    pub(super) const fn of(size: usize, align: usize) -> Option<Self> {
        if SMALLEST_BLOCK <= size && size <= LARGEST_BLOCK && align <= Self::align_of(size) {
            Some(Self::holding(size))
        } else {
            None
        }
    }

    /// The smallest class whose blocks have at least `size` bytes.
    #[inline(always)]
    const fn holding(size: usize) -> Self {
        if size <= LARGEST_EXACT {
            return Self((size - 1) / EXACT_STEP);
        }
        let doublings: u32 = ((size - 1) / LARGEST_EXACT).ilog2();
        let step: usize = (LARGEST_EXACT / CLASSES_PER_DOUBLING) << doublings;
        let within_doubling: usize = (size - 1) / step - CLASSES_PER_DOUBLING;
        Self(
            LARGEST_EXACT / EXACT_STEP
                + doublings as usize * CLASSES_PER_DOUBLING
                + within_doubling,
        )
    }

    /// The alignment of a block of `size` bytes. Rounding a size up to its class never lowers the result.
    #[inline(always)]
    const fn align_of(size: usize) -> usize {
        if size.is_multiple_of(NATURAL_ALIGN) { NATURAL_ALIGN } else { EXACT_STEP }
    }

    pub(super) const fn at(index: usize) -> Self {
        assert!(index < Self::COUNT);
        Self(Self::FIRST + index)
    }

    #[inline(always)]
    pub(super) const fn index(self) -> usize {
        self.0 - Self::FIRST
    }

    #[inline(always)]
    pub(super) const fn size(self) -> usize {
        let Some(rounded) = self.0.checked_sub(LARGEST_EXACT / EXACT_STEP) else {
            return (self.0 + 1) * EXACT_STEP;
        };
        let step: usize =
            (LARGEST_EXACT / CLASSES_PER_DOUBLING) << (rounded / CLASSES_PER_DOUBLING);
        (CLASSES_PER_DOUBLING + rounded % CLASSES_PER_DOUBLING + 1) * step
    }

    /// The layout with which every block of this class is allocated and freed.
    #[inline(always)]
    pub(super) fn layout(self) -> Layout {
        // SAFETY: the alignment is a power of two, and no class is larger than `LARGEST_BLOCK`.
        unsafe { Layout::from_size_align_unchecked(self.size(), Self::align_of(self.size())) }
    }

    /// How many blocks a full free list holds.
    pub(super) const fn bundle_len(self) -> u32 {
        if self.size() > BUNDLE_BYTES { 1 } else { (BUNDLE_BYTES / self.size()) as u32 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_fits_its_layouts_and_wastes_under_an_eighth() {
        for size in (EXACT_STEP..2 * LARGEST_BLOCK).step_by(EXACT_STEP) {
            for align in [8, 16, 32].into_iter().filter(|&align| size.is_multiple_of(align)) {
                let block = Class::of(size, align).map(Class::layout);
                assert_eq!(block.is_some(), size <= LARGEST_BLOCK && align <= NATURAL_ALIGN);
                let Some(block) = block else { continue };
                let waste = if size <= LARGEST_EXACT { 0 } else { size / 8 };
                assert!((size..=size + waste).contains(&block.size()), "{size} in {block:?}");
                assert!(block.align() >= align, "{align} in {block:?}");
            }
        }
    }
}
