//! Constructors for objects that leak reports attribute to a pool's frame, but that the caller owns.

use super::pool::Pool;
use crate::raw::object::shape::is_bulky;
use crate::raw::object::{Ref, Weak};

impl<T: Send + Sync> Ref<T> {
    /// Creates an object as [`Ref::new`] does, except that leak reports name the pool's frame as the object's
    /// origin.
    ///
    /// The caller owns the reference, not the pool. The object has its own allocation, which can be reused as soon
    /// as the object dies.
    ///
    /// ```
    /// use ebbpool::{AutoreleasePool, Ref};
    ///
    /// let pool = AutoreleasePool::new();
    /// let cart = pool.create([Ref::new_in("wheel", &pool), Ref::new_in("axle", &pool)]);
    /// assert_eq!((pool.len(), Ref::strong_count(&cart[0])), (1, 1));
    /// ```
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new_in(value: T, pool: &Pool) -> Self {
        if const { is_bulky::<T>() } {
            return Self::from_box_with_origin(Box::new(value), pool.origin);
        }
        Self::in_own_block(value, pool.origin)
    }

    /// Creates an object as [`Ref::new_cyclic`] does, and records its origin as [`Ref::new_in`] does.
    ///
    /// ```
    /// use ebbpool::{AutoreleasePool, Ref, Weak};
    ///
    /// struct Widget(Weak<Widget>);
    /// let widget = Ref::new_cyclic_in(|me| Widget(me.clone()), &AutoreleasePool::new());
    /// assert!(Ref::ptr_eq(&widget, &widget.0.upgrade().unwrap()));
    /// ```
    #[inline]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new_cyclic_in(build: impl FnOnce(&Weak<T>) -> T, pool: &Pool) -> Self {
        Self::build_cyclic(build, pool.origin)
    }
}
