//! `Place`: the spare bits of an object's header, from which the object finds the start of its page.

/// Where an object is stored: in a block of its own, or in a particular page.
///
/// If pages were aligned to their size, masking an object's address would give its page. But most allocators waste up
/// to the size of a large allocation to align it that way. So a page is aligned to only 256 bytes, and each of its
/// objects stores bits 8 to 14 of the page's address. The page starts less than 32 KiB before the object, and only one
/// multiple of 256 in that range has those bits.
///
/// For example, the objects of a page at `0x1_2300` store the bits of `0x2300`. An object at `0x1_8040` is then
/// `(0x1_8040 - 0x2300) % 0x8000`, or `0x5d40`, bytes into its page.
///
/// Bit 0 of a place is always clear, which distinguishes a header from the other words of a page (see `Word`). Bit 1 is
/// set if the object is in a page, and bits 2 to 8 then hold the stored bits of the page's address.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Place(pub(super) usize);

impl Place {
    pub(in crate::raw) const OWN_BLOCK: Self = Self(0);
    pub(in crate::raw) const PAGE_ALIGN: usize = 1 << 8;
    pub(in crate::raw) const LARGEST_PAGE: usize = 1 << 15;

    /// Every place is below this.
    pub(super) const LIMIT: usize = 1 << 9;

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

    /// Returns the offset of `address` from the start of this place's page. The address must be in that page.
    #[inline(always)]
    pub(in crate::raw) fn offset_in_page(self, address: usize) -> usize {
        address.wrapping_sub((self.0 & !Self::IN_PAGE) << Self::SHIFT) % Self::LARGEST_PAGE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_finds_its_page_wherever_the_page_starts() {
        for start in (0..3 * Place::LARGEST_PAGE).step_by(Place::PAGE_ALIGN) {
            let place = Place::in_page(start);
            assert!(place.is_in_page() && place.0 & 1 == 0 && place.0 < Place::LIMIT);
            for offset in [0, 8, 4096, Place::LARGEST_PAGE - 8] {
                assert_eq!(place.offset_in_page(start + offset), offset);
            }
        }
    }
}
