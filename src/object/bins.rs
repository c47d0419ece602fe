//! Lists of unused blocks, one for each class. How many to keep is the pools' business.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;

use super::layout::{self, BlockLayout, Class};
use crate::sync::{self, UnsafeCell};

/// An array of pointers, rather than a chain through the blocks: taking one needs no load from the
/// block, and a drain need not write to it.
struct Bin {
    blocks: Vec<NonNull<u8>>,
    /// `give` frees a block rather than keep more than this.
    limit: usize,
}

pub(crate) struct Bins {
    bins: UnsafeCell<[Bin; Class::COUNT]>,
    /// The classes that have blocks or a limit, so that a sweep skips the others.
    in_use: Cell<u64>,
}

// SAFETY: the blocks are owned, unused memory of the global allocator.
unsafe impl Send for Bins {}

impl Bins {
    pub(crate) fn new() -> Self {
        Self {
            bins: UnsafeCell::new([const { Bin { blocks: Vec::new(), limit: 0 } }; Class::COUNT]),
            in_use: Cell::new(0),
        }
    }

    /// No `change` in this file runs user code or returns to the same `Bins`.
    #[inline(always)]
    fn bin<R>(&self, class: Class, change: impl FnOnce(&mut Bin) -> R) -> R {
        // SAFETY: `Bins` is not Sync, and by the rule above no other borrow is live.
        self.bins.with_mut(|bins| change(unsafe { &mut (*bins)[class.index()] }))
    }

    fn mark(&self, class: Class) {
        self.in_use.set(self.in_use.get() | class.bit());
    }

    #[inline]
    pub(crate) fn classes(&self) -> impl Iterator<Item = Class> + use<> {
        Class::each_of(self.in_use.get())
    }

    pub(crate) fn len(&self, class: Class) -> usize {
        self.bin(class, |bin| bin.blocks.len())
    }

    pub(crate) fn limit(&self, class: Class) -> usize {
        self.bin(class, |bin| bin.limit)
    }

    pub(crate) fn set_limit(&self, class: Class, limit: usize) {
        self.mark(class);
        self.bin(class, |bin| bin.limit = limit);
    }

    /// An unused block of this class, which the caller now owns.
    #[inline(always)]
    pub(crate) fn take(&self, class: Class) -> Option<NonNull<u8>> {
        self.bin(class, |bin| bin.blocks.pop())
    }

    /// Keeps the block if its class is under its limit, and frees it otherwise.
    ///
    /// # Safety
    /// The caller must own the block, which must be from the global allocator, of `layout`.
    #[inline(always)]
    pub(super) unsafe fn give(&self, block: NonNull<u8>, layout: BlockLayout) {
        let keep = |bin: &mut Bin| -> bool {
            let has_room: bool = bin.blocks.len() < bin.limit;
            if has_room {
                bin.blocks.push(block);
            }
            has_room
        };
        if !layout.class().is_some_and(|class| self.bin(class, keep)) {
            // SAFETY: the caller's.
            unsafe { sync::dealloc(block.as_ptr(), layout.whole) };
        }
    }

    /// Allocates until the class has `len` blocks.
    pub(crate) fn fill(&self, class: Class, len: usize) {
        let layout: Layout = class.layout();
        self.mark(class);
        self.bin(class, |bin| {
            let missing: usize = len.saturating_sub(bin.blocks.len());
            bin.blocks.extend((0..missing).map(|_| layout::allocate(layout)));
        });
    }

    /// Moves up to `most` blocks here from `other`, the most recently used first.
    pub(crate) fn take_from(&self, other: &Self, class: Class, most: usize) {
        let mut source: Vec<NonNull<u8>> = other.bin(class, |bin| std::mem::take(&mut bin.blocks));
        let left: usize = source.len().saturating_sub(most);
        self.mark(class);
        self.bin(class, |bin| bin.blocks.extend_from_slice(&source[left..]));
        source.truncate(left);
        other.bin(class, |bin| bin.blocks = source);
    }

    /// Frees up to `most` blocks.
    pub(crate) fn free(&self, class: Class, most: usize) {
        let layout: Layout = class.layout();
        self.bin(class, |bin| {
            for block in bin.blocks.drain(bin.blocks.len().saturating_sub(most)..) {
                // SAFETY: a bin owns its blocks, which are all of its class's layout.
                unsafe { sync::dealloc(block.as_ptr(), layout) };
            }
        });
    }

    /// Shrinks a list that is far larger than the `expected` number of blocks needs.
    pub(crate) fn tidy(&self, class: Class, expected: usize) {
        let unused: bool = self.bin(class, |bin| {
            let needed: usize = expected.max(bin.blocks.len());
            if bin.blocks.capacity() / 4 >= needed {
                bin.blocks.shrink_to(needed);
            }
            needed == 0 && bin.limit == 0
        });
        if unused {
            self.in_use.set(self.in_use.get() & !class.bit());
        }
    }
}

impl Drop for Bins {
    fn drop(&mut self) {
        for class in self.classes() {
            self.free(class, usize::MAX);
        }
    }
}
