//! Slices and strings, made in a pool's blocks.

use std::fmt;

use super::pool::Pool;
use crate::object::{self, Borrowed};

impl Pool {
    /// Collects the items into a slice that this pool owns.
    ///
    /// If the iterator knows its length, they go straight into the object, with no `Vec` on the way.
    ///
    /// ```
    /// let pool = ebbpool::AutoreleasePool::new();
    /// assert_eq!(*pool.create_slice((1..4).map(|n| n * n)), [1, 4, 9]);
    /// ```
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_slice<T: Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Borrowed<'_, [T]> {
        // SAFETY: `block` gives unused memory of the layout, from the global allocator.
        self.autorelease(unsafe {
            object::slice_in(items.into_iter(), self.origin, |layout| self.block(layout))
        })
    }

    /// Copies the text into a string that this pool owns.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_str(&self, text: &str) -> Borrowed<'_, str> {
        // SAFETY: as in `create_slice`.
        self.autorelease(unsafe { object::str_in(text, self.origin, |layout| self.block(layout)) })
    }

    /// Formats a string that this pool owns. Up to 288 bytes, there is no `String` on the way.
    ///
    /// ```
    /// let pool = ebbpool::AutoreleasePool::new();
    /// assert_eq!(&*pool.create_fmt(format_args!("{} fps", 60)), "60 fps");
    /// ```
    ///
    /// # Panics
    /// If a formatting trait returns an error, as `format!` does.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_fmt(&self, text: fmt::Arguments<'_>) -> Borrowed<'_, str> {
        // SAFETY: as in `create_slice`.
        self.autorelease(unsafe {
            object::format_in(text, self.origin, |layout| self.block(layout))
        })
    }
}
