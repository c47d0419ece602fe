//! Lists of unused blocks, one for each class. How many to keep is the pools' business.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;

use super::header::HeaderPtr;
use super::layout::{self, BlockLayout, Class};
use super::list::List;
use super::stitch::stitch;
use crate::sync::{self, UnsafeCell};

/// More blocks than a pool ever draws at once.
const LONG_LIST: usize = 2048;

/// An array of pointers, rather than a chain through the blocks: taking one needs no load from the
/// block, and a drain need not write to it.
struct Bin {
    blocks: List<NonNull<u8>>,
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
            bins: UnsafeCell::new([const { Bin { blocks: List::new(), limit: 0 } }; Class::COUNT]),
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

    /// [`Self::give`] for the block of each header, in one copy if they all fit.
    ///
    /// # Safety
    /// As for `give`, for each.
    #[inline(always)]
    pub(super) unsafe fn give_all(&self, dead: &[HeaderPtr], layout: BlockLayout) {
        // SAFETY: the caller's.
        unsafe {
            match dead {
                [only] => self.give(only.block(layout), layout),
                _ => self.give_many(dead, layout),
            }
        }
    }

    #[inline(never)]
    unsafe fn give_many(&self, dead: &[HeaderPtr], layout: BlockLayout) {
        // SAFETY: the caller's.
        let block = |header: &HeaderPtr| -> NonNull<u8> { unsafe { header.block(layout) } };
        let keep = |bin: &mut Bin| -> usize {
            let kept: usize = bin.limit.saturating_sub(bin.blocks.len()).min(dead.len());
            bin.blocks.edit(|blocks| blocks.extend(dead[..kept].iter().map(block)));
            kept
        };
        for header in &dead[layout.class().map_or(0, |class| self.bin(class, keep))..] {
            // SAFETY: the caller's.
            unsafe { sync::dealloc(block(header).as_ptr(), layout.whole) };
        }
    }

    /// Allocates until the class has `len` blocks.
    pub(crate) fn fill(&self, class: Class, len: usize) {
        let layout: Layout = class.layout();
        self.mark(class);
        self.bin(class, |bin| {
            let missing: usize = len.saturating_sub(bin.blocks.len());
            bin.blocks.edit(|blocks| blocks.extend((0..missing).map(|_| layout::allocate(layout))));
        });
    }

    /// Moves up to `most` blocks here from `other`, the most recently used first.
    pub(crate) fn take_from(&self, other: &Self, class: Class, mut most: usize) {
        let mut source: List<NonNull<u8>> = other.bin(class, |bin| std::mem::take(&mut bin.blocks));
        self.mark(class);
        self.bin(class, |bin| {
            // A long list that moves whole changes hands, and the short one is copied instead.
            if (LONG_LIST.max(bin.blocks.len())..=most).contains(&source.len()) {
                std::mem::swap(&mut source, &mut bin.blocks);
                most = usize::MAX;
            }
            let left: usize = source.len().saturating_sub(most);
            bin.blocks.edit(|blocks| blocks.extend_from_slice(&source.as_slice()[left..]));
            source.edit(|blocks| blocks.truncate(left));
        });
        other.bin(class, |bin| bin.blocks = source);
    }

    /// Restores the order of the `most` blocks that will be taken next.
    pub(crate) fn stitch(&self, class: Class, most: usize) {
        self.bin(class, |bin| {
            let start: usize = bin.blocks.len().saturating_sub(most);
            bin.blocks.edit(|blocks| stitch(&mut blocks[start..]));
        });
    }

    /// Frees up to `most` blocks.
    pub(crate) fn free(&self, class: Class, most: usize) {
        let layout: Layout = class.layout();
        self.bin(class, |bin| {
            for block in std::iter::from_fn(|| bin.blocks.pop()).take(most) {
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
                bin.blocks.edit(|blocks| blocks.shrink_to(needed));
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
