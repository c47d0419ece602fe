//! The first word of a header: the table of the value's type, and the place of the object.

use std::any::TypeId;

use super::layout::{HeaderPtr, ObjectLayout};

/// What is known of a value once its type is erased. Its alignment leaves the nine low bits of its
/// address free for a [`Place`].
#[repr(align(512))]
pub(in crate::raw) struct TypeTable {
    /// Whether the value has no destructor, so that a drain passes it by unless it is marked.
    pub(in crate::raw) is_plain: bool,
    /// Its layout and [size](ObjectLayout::size), unless it is a slice or a string.
    pub(in crate::raw) fixed: Option<(ObjectLayout, usize)>,
    pub(in crate::raw) layout: unsafe fn(HeaderPtr) -> ObjectLayout,
    pub(in crate::raw) destroy: unsafe fn(HeaderPtr),
    pub(in crate::raw) destroy_run: unsafe fn(HeaderPtr, *mut u8, usize) -> Run,
    pub(in crate::raw) type_id: fn() -> TypeId,
    pub(in crate::raw) type_name: fn() -> &'static str,
}

/// Neighbours of one type that died together in a page.
pub(in crate::raw) struct Run {
    pub(in crate::raw) objects: usize,
    /// The first word after them.
    pub(in crate::raw) end: *mut u8,
}

/// Where an object is: in a block of its own, or in which page.
///
/// A page could be found by masking an address, if pages were aligned to their size. But most allocators
/// waste as much again to align a large block. So a page is aligned to only 256 bytes, and each of its
/// objects records bits 8 to 14 of the page's address. An object is less than 32 KiB past the start of
/// its page, and only one aligned address in that range has those bits.
///
/// Bit 0 is clear, which tells a header from the other words of a page. Bit 1 is set for a page, and
/// bits 2 to 8 hold the part of its address.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Place(usize);

impl Place {
    pub(in crate::raw) const OWN_BLOCK: Self = Self(0);
    pub(in crate::raw) const PAGE_ALIGN: usize = 1 << 8;
    pub(in crate::raw) const LARGEST_PAGE: usize = 1 << 15;

    const IN_PAGE: usize = 0b10;
    const SHIFT: u32 = 6;

    /// The place of every object in the page that starts at this aligned address.
    #[inline(always)]
    pub(in crate::raw) fn in_page(start: usize) -> Self {
        Self((start % Self::LARGEST_PAGE) >> Self::SHIFT | Self::IN_PAGE)
    }

    #[inline(always)]
    pub(in crate::raw) fn is_in_page(self) -> bool {
        self.0 & Self::IN_PAGE != 0
    }

    /// How far an address within this place's page is from the start of that page.
    #[inline(always)]
    pub(in crate::raw) fn offset_in_page(self, address: usize) -> usize {
        address.wrapping_sub((self.0 & !Self::IN_PAGE) << Self::SHIFT) % Self::LARGEST_PAGE
    }
}

/// A table's address, with a place in its low bits.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(in crate::raw) struct TableAndPlace(*const TypeTable);

impl TableAndPlace {
    const PLACE_BITS: usize = align_of::<TypeTable>() - 1;

    #[inline(always)]
    pub(in crate::raw) fn new(table: &'static TypeTable, place: Place) -> Self {
        Self(std::ptr::from_ref(table).wrapping_byte_add(place.0))
    }

    #[inline(always)]
    pub(in crate::raw) fn table(self) -> &'static TypeTable {
        // SAFETY: a place fits in the bits that are masked off, so this is the reference given to `new`.
        unsafe { &*self.0.map_addr(|address| address & !Self::PLACE_BITS) }
    }

    #[inline(always)]
    pub(in crate::raw) fn place(self) -> Place {
        Place(self.0.addr() & Self::PLACE_BITS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_finds_its_page_wherever_the_page_starts() {
        for start in (0..3 * Place::LARGEST_PAGE).step_by(Place::PAGE_ALIGN) {
            let place = Place::in_page(start);
            assert!(place.is_in_page() && place.0 & 1 == 0 && place.0 <= TableAndPlace::PLACE_BITS);
            for offset in [0, 8, 4096, Place::LARGEST_PAGE - 8] {
                assert_eq!(place.offset_in_page(start + offset), offset);
            }
        }
    }
}
