//! The header of an object, a pointer to that header, and the table that describes the object's type.

use std::any::TypeId;
use std::ptr::NonNull;

use super::counts::Counts;
use super::layout::{HEADER_SIZE, ObjectLayout, WORD};
use super::place::Place;

const _: () =
    assert!(size_of::<Header>() == HEADER_SIZE && align_of::<TypeTable>() == Place::LIMIT);

/// The two words before a value. The table pointer comes first, because a drain reads the first word of each item in a
/// page to learn what the item is. See `Word`.
#[repr(C, align(8))]
pub(in crate::raw) struct Header {
    pub(in crate::raw) table_and_place: TableAndPlace,
    counts: Counts,
}

impl Header {
    #[inline(always)]
    pub(in crate::raw) fn new(table: &'static TypeTable, place: Place, counts: Counts) -> Self {
        Self { table_and_place: TableAndPlace::new(table, place), counts }
    }
}

/// A pointer to a header, with provenance over the whole object.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(in crate::raw) struct HeaderPtr(pub(in crate::raw) NonNull<Header>);

// SAFETY: every object's value is Send and Sync. The counts are atomic, and the table pointer does not change while the
// object is shared.
unsafe impl Send for HeaderPtr {}

impl HeaderPtr {
    /// # Safety
    /// A strong or weak count must keep the header allocated for `'a`.
    #[inline(always)]
    pub(in crate::raw) unsafe fn counts<'a>(self) -> &'a Counts {
        // SAFETY: the header is allocated. Only the atomic is borrowed, so the last release may free the header.
        unsafe { &(*self.0.as_ptr()).counts }
    }

    /// # Safety
    /// The header must not have been freed.
    #[inline(always)]
    pub(in crate::raw) unsafe fn table(self) -> &'static TypeTable {
        // SAFETY: the header is allocated, and this field changes only while the object's count is unique.
        unsafe { (*self.0.as_ptr()).table_and_place }.table()
    }

    /// # Safety
    /// The header must not have been freed.
    #[inline(always)]
    pub(in crate::raw) unsafe fn place(self) -> Place {
        // SAFETY: as in `table`.
        unsafe { (*self.0.as_ptr()).table_and_place }.place()
    }

    /// # Safety
    /// The header must not have been freed.
    #[inline]
    pub(in crate::raw) unsafe fn layout(self) -> ObjectLayout {
        // SAFETY: the header is allocated, and the `layout` function comes from the object's own table.
        unsafe {
            self.table().fixed.map_or_else(|| (self.table().layout)(self), |(layout, _)| layout)
        }
    }

    /// Returns the object's [`ObjectLayout::size`]. For a sized type, it is read from the table with no indirect
    /// call.
    ///
    /// # Safety
    /// The header must not have been freed.
    #[inline]
    pub(in crate::raw) unsafe fn size(self) -> usize {
        // SAFETY: the header is allocated.
        unsafe { self.table().fixed.map_or_else(|| self.layout().size(), |(_, size)| size) }
    }

    #[inline(always)]
    pub(in crate::raw) fn start(self) -> *mut u8 {
        self.0.as_ptr().cast()
    }

    #[inline(always)]
    pub(in crate::raw) fn value(self) -> *mut u8 {
        self.start().wrapping_add(size_of::<Header>())
    }

    /// The address of the length word of a slice or a string. Other objects have no length word.
    #[inline(always)]
    pub(in crate::raw) fn length(self) -> *mut u8 {
        self.start().wrapping_sub(WORD)
    }
}

/// Describes a value's type after the type has been erased. The table's alignment leaves the nine low bits of its
/// address free for a [`Place`].
#[repr(align(512))]
pub(in crate::raw) struct TypeTable {
    /// Whether the value has no destructor. A drain can skip such an object unless it is marked as shared. This is
    /// always false with the `leak-detection` feature, since the leak registry must be told of each object that dies.
    pub(in crate::raw) is_plain: bool,
    /// The object's layout and [size](ObjectLayout::size), or `None` for a slice or a string.
    pub(in crate::raw) fixed: Option<(ObjectLayout, usize)>,
    /// Returns the object's layout. For a slice or a string, it reads the length word.
    pub(in crate::raw) layout: unsafe fn(HeaderPtr) -> ObjectLayout,
    /// Drops the value of an object whose last strong count has been released. Then frees the object's memory, unless a
    /// `Weak` still points to it.
    pub(in crate::raw) destroy: unsafe fn(HeaderPtr),
    /// Destroys a unique object in a span, and the unique objects of the same type that directly follow it. The
    /// arguments are the first object, the end of the span, and the most objects to destroy.
    pub(in crate::raw) destroy_run: unsafe fn(HeaderPtr, *mut u8, usize) -> DestroyedRun,
    pub(in crate::raw) type_id: fn() -> TypeId,
    pub(in crate::raw) type_name: fn() -> &'static str,
}

/// Consecutive objects of one type in a page, which `destroy_run` destroyed together.
pub(in crate::raw) struct DestroyedRun {
    pub(in crate::raw) objects: usize,
    /// The address of the first word after the objects.
    pub(in crate::raw) end: *mut u8,
}

/// A table's address, with a place in its low bits.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(in crate::raw) struct TableAndPlace(*const TypeTable);

impl TableAndPlace {
    const PLACE_BITS: usize = Place::LIMIT - 1;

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
