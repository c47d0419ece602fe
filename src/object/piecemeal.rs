//! `Piecemeal`: a collection that is destroyed one item at a time.
//!
//! Dropping it turns the collection into its iterator, and hands that to `destroy::incrementally`, which treats
//! dropping each item as a separate destructor.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::raw::{IncrementalDrop, destroy};

/// A wrapper for a large collection, which lets a drain budget pause between the destructors of its items.
///
/// A [budget](crate::PoolManagerBuilder::drain_budget) never interrupts a destructor, and dropping a `Vec` of a million
/// values counts as a single destructor. If the collection is wrapped in a `Piecemeal`, as a field of anything that is
/// pooled or retired, its destruction is spread over as many barriers as the budget requires. The same is true inside a
/// value that is given to `PoolManager::dismantle`. If it is dropped anywhere else, it is destroyed immediately.
///
/// A `Piecemeal` dereferences to the collection, and can be iterated in the same ways. For a collection that is not
/// inside an object, use [`retire_each`](crate::PoolManager::retire_each).
///
/// Dropping a `Piecemeal` runs the collection's iterator to its end. The iterator must therefore be finite, and
/// must not block as a channel's does.
///
/// ```
/// use ebbpool::{Piecemeal, PoolManager, Ref};
/// use std::time::Duration;
///
/// struct Level {
///     names: Piecemeal<Vec<String>>,
/// }
///
/// let manager = PoolManager::builder().drain_budget(Duration::ZERO).build();
/// let level = Ref::new(Level { names: Piecemeal::new(vec![String::from("orc"); 1000]) });
/// assert_eq!(level.names.len(), 1000);
/// manager.retire(level);
/// assert!(manager.end_frame().backlog > 0);
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Piecemeal<C: IntoIterator<IntoIter: Send + 'static>>(Option<C>);

const PRESENT: &str = "the collection is there until its wrapper goes";

impl<C: IntoIterator<IntoIter: Send + 'static>> Piecemeal<C> {
    /// Wraps the collection.
    #[must_use]
    pub const fn new(collection: C) -> Self {
        Self(Some(collection))
    }

    /// Unwraps the collection.
    pub fn into_inner(mut this: Self) -> C {
        this.0.take().expect(PRESENT)
    }
}

impl<C: IntoIterator<IntoIter: Send + 'static> + Default> Default for Piecemeal<C> {
    fn default() -> Self {
        Self::new(C::default())
    }
}

impl<C: IntoIterator<IntoIter: Send + 'static> + fmt::Debug> fmt::Debug for Piecemeal<C> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        C::fmt(self, formatter)
    }
}

impl<C: IntoIterator<IntoIter: Send + 'static>> From<C> for Piecemeal<C> {
    fn from(collection: C) -> Self {
        Self::new(collection)
    }
}

impl<T, C: IntoIterator<IntoIter: Send + 'static> + FromIterator<T>> FromIterator<T>
    for Piecemeal<C>
{
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::new(C::from_iter(items))
    }
}

#[cfg(feature = "serde")]
impl<C: IntoIterator<IntoIter: Send + 'static> + serde::Serialize> serde::Serialize
    for Piecemeal<C>
{
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        C::serialize(self, serializer)
    }
}

#[cfg(feature = "serde")]
impl<'de, C> serde::Deserialize<'de> for Piecemeal<C>
where
    C: IntoIterator<IntoIter: Send + 'static> + serde::Deserialize<'de>,
{
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        C::deserialize(deserializer).map(Self::new)
    }
}

impl<C: IntoIterator<IntoIter: Send + 'static>> Deref for Piecemeal<C> {
    type Target = C;

    fn deref(&self) -> &C {
        self.0.as_ref().expect(PRESENT)
    }
}

impl<C: IntoIterator<IntoIter: Send + 'static>> DerefMut for Piecemeal<C> {
    fn deref_mut(&mut self) -> &mut C {
        self.0.as_mut().expect(PRESENT)
    }
}

impl<C: IntoIterator<IntoIter: Send + 'static>> IntoIterator for Piecemeal<C> {
    type Item = C::Item;
    type IntoIter = C::IntoIter;

    fn into_iter(self) -> C::IntoIter {
        Self::into_inner(self).into_iter()
    }
}

/// Implements `IntoIterator` for `&Piecemeal<C>` or `&mut Piecemeal<C>`, by forwarding to `&C` or `&mut C`.
///
/// With a plain `&C: IntoIterator` bound, the compiler would try ever more deeply nested `Piecemeal`s wherever user
/// code has a similar bound on a type that is not yet inferred. A helper trait on `C` itself makes the compiler
/// wait until that type is known.
macro_rules! loops_by_reference {
    ($trait:ident: &$($mut:ident)?) => {
        pub trait $trait<'a> {
            type Iter: Iterator;

            fn begin(&'a $($mut)? self) -> Self::Iter;
        }

        impl<'a, C: 'a> $trait<'a> for C
        where
            &'a $($mut)? C: IntoIterator,
        {
            type Iter = <&'a $($mut)? C as IntoIterator>::IntoIter;

            fn begin(&'a $($mut)? self) -> Self::Iter {
                self.into_iter()
            }
        }

        impl<'a, C> IntoIterator for &'a $($mut)? Piecemeal<C>
        where
            C: IntoIterator<IntoIter: Send + 'static> + $trait<'a>,
        {
            type Item = <C::Iter as Iterator>::Item;
            type IntoIter = C::Iter;

            fn into_iter(self) -> C::Iter {
                C::begin(self)
            }
        }
    };
}

loops_by_reference!(LoopsByRef: &);
loops_by_reference!(LoopsByMut: &mut);

impl<C: IntoIterator<IntoIter: Send + 'static>> Drop for Piecemeal<C> {
    fn drop(&mut self) {
        let Some(items) = self.0.take().map(C::into_iter) else {
            return;
        };
        if items.size_hint().1 != Some(0) {
            destroy::incrementally(Box::new(Items(items)));
        }
    }
}

struct Items<I>(I);

impl<I: Iterator + Send> IncrementalDrop for Items<I> {
    fn destroy_next(&mut self) -> bool {
        // If the iterator panics, `found` stays false and iteration ends. If an item's destructor panics, `found`
        // is already true, so iteration continues.
        let mut found = false;
        destroy::catching(|| {
            let item: Option<I::Item> = self.0.next();
            found = item.is_some();
        });
        found
    }
}
