//! Keeps large values from overflowing the stack in a debug build.
//!
//! Without optimisation, each function that passes a value on copies it into its own stack frame, and so does each
//! forced inlining. `Arc::new` makes one such copy. To make no more than that, a public function that takes a
//! [bulky](super::shape::is_bulky) value (one too large for a page) boxes it immediately and passes the box on.
//! Such a function is also not forced inline in a debug build.

use super::pointer::Object;
use super::shape::Shape;
use super::strong::Ref;
use crate::raw::header::{Counts, Header, HeaderPtr, ObjectLayout, Place};
use crate::raw::tracking::{self, Origin};

/// Moves the value out of its box, with no copy on the stack.
///
/// # Safety
/// `place` must be valid for writing a `T`.
pub(in crate::raw) unsafe fn unbox_into<T>(value: Box<T>, place: *mut T) {
    let value: *mut T = Box::into_raw(value);
    // SAFETY: the value moves to `place`. Its box is then freed as a `MaybeUninit`, which runs no destructor.
    unsafe {
        place.copy_from_nonoverlapping(value, 1);
        drop(Box::from_raw(value.cast::<std::mem::MaybeUninit<T>>()));
    }
}

impl<T: Send + Sync> Ref<T> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn from_box(value: Box<T>) -> Self {
        Self::from_box_with_origin(value, Origin::NONE)
    }

    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(in crate::raw) fn from_box_with_origin(value: Box<T>, origin: Origin) -> Self {
        let header: HeaderPtr = ObjectLayout::of::<T>().allocate();
        // SAFETY: the block is new and of this layout. Every path that destroys or moves the value tells the leak
        // registry, as `born` requires.
        unsafe {
            header.0.write(Header::new(T::TABLE, Place::OWN_BLOCK, Counts::unique()));
            unbox_into(value, header.value().cast());
            tracking::born(header, origin);
            Self::from_object(Object::of(header))
        }
    }
}
