//! Where a value sits in its block, and which blocks are interchangeable.

use std::alloc::{Layout, handle_alloc_error};
use std::ptr::NonNull;

use super::header::Header;
use crate::sync;

/// The largest block that is reused: a value of 288 bytes fits, with any header.
const MAX_REUSED: usize = 320;

/// A size and alignment whose dead blocks are kept for reuse.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Class(u8);

impl Class {
    /// Blocks aligned to 8 come in steps of 8. Those aligned to 16 follow, in steps of 16.
    const NARROW: usize = MAX_REUSED / 8;
    pub(crate) const COUNT: usize = Self::NARROW + MAX_REUSED / 16;

    #[inline(always)]
    pub(crate) const fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) const fn bit(self) -> u64 {
        1 << self.0
    }

    /// The classes whose [`bit`](Self::bit)s are set.
    pub(super) fn each_of(mut bits: u64) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let lowest: u32 = std::num::NonZero::new(bits)?.trailing_zeros();
            bits &= bits - 1;
            Some(Self(lowest as u8))
        })
    }

    #[inline]
    pub(crate) fn layout(self) -> Layout {
        let (steps, step): (usize, usize) = match self.index().checked_sub(Self::NARROW) {
            None => (self.index() + 1, 8),
            Some(index) => (index + 1, 16),
        };
        Layout::from_size_align(steps * step, step).expect("a class is small and well aligned")
    }
}

/// A block is padding, a slice's length if it is one, the header, and then the value.
#[derive(Clone, Copy)]
pub(crate) struct BlockLayout {
    pub(super) whole: Layout,
    pub(super) value_offset: usize,
}

impl BlockLayout {
    #[inline(always)]
    pub(crate) const fn of<T>() -> Self {
        const { Self::around(Layout::new::<T>(), 0) }
    }

    #[inline]
    pub(super) fn of_slice<T>(len: usize) -> Self {
        let value: Layout = Layout::array::<T>(len).expect("the slice is too large for memory");
        Self::around(value, size_of::<u64>())
    }

    #[inline(always)]
    pub(super) const fn around(value: Layout, length_prefix: usize) -> Self {
        let align: usize = if value.align() > 8 { value.align() } else { 8 };
        let value_offset: usize = (length_prefix + size_of::<Header>()).next_multiple_of(align);
        let Some(size) = value_offset.checked_add(value.size()) else {
            panic!("the value is too large for memory");
        };
        let Ok(whole) = Layout::from_size_align(size, align) else {
            panic!("the value is too large for memory");
        };
        Self { whole: whole.pad_to_align(), value_offset }
    }

    /// `None` if such blocks are not reused. `ebbpool_no_reuse` lets a sanitizer see every free.
    #[inline(always)]
    pub(crate) const fn class(self) -> Option<Class> {
        let size: usize = self.whole.size();
        if cfg!(ebbpool_no_reuse) || size > MAX_REUSED {
            return None;
        }
        match self.whole.align() {
            8 => Some(Class((size / 8 - 1) as u8)),
            16 => Some(Class((Class::NARROW + size / 16 - 1) as u8)),
            _ => None,
        }
    }

    #[inline(always)]
    pub(crate) fn allocate(self) -> NonNull<u8> {
        allocate(self.whole)
    }
}

#[inline(always)]
pub(super) fn allocate(layout: Layout) -> NonNull<u8> {
    // SAFETY: the layout of a block or of a class is never of size zero.
    NonNull::new(unsafe { sync::alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}

#[cfg(all(test, not(ebbpool_no_reuse)))]
mod tests {
    use super::*;

    #[test]
    fn every_value_within_the_documented_limit_has_a_class_of_its_exact_layout() {
        for align in [1, 2, 4, 8, 16] {
            for size in (0..=288).step_by(align) {
                for prefix in [0, 8] {
                    let value: Layout = Layout::from_size_align(size, align).unwrap();
                    let block: BlockLayout = BlockLayout::around(value, prefix);
                    let class: Class = block.class().unwrap();
                    assert_eq!(class.layout(), block.whole);
                    assert_eq!(Class::each_of(class.bit()).collect::<Vec<Class>>(), [class]);
                    assert!(class.index() < Class::COUNT);
                }
            }
        }
    }
}
