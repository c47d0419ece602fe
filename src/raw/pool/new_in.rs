//! Objects that are made for a pool's frame, but whose counts are the caller's.

use super::pool::Pool;
use crate::raw::object::shape::is_bulky;
use crate::raw::object::{Ref, Weak};

impl<T: Send + Sync> Ref<T> {
    /// The same as [`Ref::new`], except that leak reports name the pool's frame as the object's origin.
    ///
    /// The count is the caller's, not the pool's. The object has a block of its own, which is reused as
    /// soon as the object dies.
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

    /// The same as [`Ref::new_cyclic`], with the origin that [`Ref::new_in`] gives.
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
