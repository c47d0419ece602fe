//! Objects in a pool's pages whose counts are the caller's.

use std::ptr::NonNull;

use super::pool::{Pool, room_for};
use crate::raw::header::{HeaderPtr, ObjectLayout, TypeTable, Word};
use crate::raw::heap::{Claim, Weight, fits_in_page};
use crate::raw::object::{Object, Ref, Shape, Weak};

impl Pool {
    /// Room for a `T`, which walks pass by and which is pinned already, and the table that says where
    /// it is. If no object is made there, it leaks.
    #[inline(always)]
    fn room_apart<T: Send + Sync + 'static>(&self) -> (HeaderPtr, &'static TypeTable) {
        let layout: ObjectLayout = ObjectLayout::of::<T>();
        if const { !fits_in_page(ObjectLayout::of::<T>()) } {
            return (layout.allocate(), T::IN_OWN_BLOCK);
        }
        let room: &Claim = &const {
            let skipped: ObjectLayout =
                ObjectLayout { prefix: Word::SIZE, ..ObjectLayout::of::<T>() };
            Claim { weight: Weight::UNCOUNTED, ..room_for::<T>(skipped) }
        };
        // SAFETY: the room is filled at once with a skip, which hides the object after it from walks.
        unsafe {
            let at: NonNull<u8> = self.arena.claim(room);
            Word::write_skip(at.as_ptr(), room.size);
            let header: HeaderPtr = HeaderPtr(at.add(Word::SIZE).cast());
            self.arena.pin(header, layout);
            (header, T::IN_PAGE)
        }
    }
}

impl<T: Send + Sync> Ref<T> {
    /// [`Ref::new`], in the pool's pages. The count is the caller's, not the pool's.
    ///
    /// It is for a part of something that is pooled: unlike `pool.create(value).retain()` it makes no
    /// atomic write of its own. Its memory is reused once it has died and the pool has drained.
    ///
    /// ```
    /// use ebbpool::{AutoreleasePool, Ref};
    ///
    /// let pool = AutoreleasePool::new();
    /// let cart = pool.create([Ref::new_in("wheel", &pool), Ref::new_in("axle", &pool)]);
    /// assert_eq!((pool.len(), Ref::strong_count(&cart[0])), (1, 1));
    /// ```
    #[inline(always)]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new_in(value: T, pool: &Pool) -> Self {
        let (header, table): (HeaderPtr, &'static TypeTable) = pool.room_apart::<T>();
        // SAFETY: the room is unused and pinned, and the `Ref` owns the first count.
        unsafe { Self::from_object(Object::emplace(header, table, value, pool.origin)) }
    }

    /// [`Ref::new_cyclic`], in the pool's pages, as [`Ref::new_in`] is.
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
        let (header, table): (HeaderPtr, &'static TypeTable) = pool.room_apart::<T>();
        // SAFETY: the room is unused and pinned.
        unsafe { Self::build_at(header, table, build, pool.origin) }
    }
}
