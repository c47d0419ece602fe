//! The places in which a program can put values that borrow from each other.

use bumpalo::Bump;
use ebbpool::{Pool, SharedPool};

pub trait Arena {
    fn value<T>(&self, value: T) -> &T;

    fn text(&self, text: &str) -> &str;

    fn slice<T>(&self, items: impl ExactSizeIterator<Item = T>) -> &[T];
}

macro_rules! arena {
    ($type:ty, $slice:ident) => {
        impl Arena for $type {
            #[inline(always)]
            fn value<T>(&self, value: T) -> &T {
                self.alloc(value)
            }

            #[inline(always)]
            fn text(&self, text: &str) -> &str {
                self.alloc_str(text)
            }

            #[inline(always)]
            fn slice<T>(&self, items: impl ExactSizeIterator<Item = T>) -> &[T] {
                self.$slice(items)
            }
        }
    };
}

arena!(Pool, alloc_slice);
arena!(SharedPool, alloc_slice);
arena!(Bump, alloc_slice_fill_iter);
