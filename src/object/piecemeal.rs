//! A collection that dies one item at a time.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::raw::{Pieces, destroy};

/// A wide collection whose items each count as a destructor of their own.
///
/// A [budget](crate::PoolManagerBuilder::drain_budget) never interrupts a destructor, and dropping a
/// `Vec` of a million values is one. Wrapped in this, as a field of anything that is pooled or
/// retired, it dies over as many barriers as the budget needs. Dropped anywhere else, it dies at
/// once. It derefs to the collection, and loops as that does. For a loose collection there is
/// [`retire_each`](crate::PoolManager::retire_each).
///
/// Dropping it runs the collection's iterator to its end, so that must be finite, and must not block
/// as a channel's does.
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

/// Gives `&Piecemeal<C>` and `&mut Piecemeal<C>` the loops of `&C` and `&mut C`.
///
/// A plain `&C: IntoIterator` bound would make the compiler try ever deeper `Piecemeal`s wherever a
/// user's own such bound has a type still to infer. A trait on `C` itself waits for that type.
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
            destroy::pieces(Box::new(Items(items)));
        }
    }
}

struct Items<I>(I);

impl<I: Iterator + Send> Pieces for Items<I> {
    fn destroy_next(&mut self) -> bool {
        // An iterator that panics has ended; an item that panics has not ended it.
        let mut found: bool = false;
        destroy::catching(|| {
            let item: Option<I::Item> = self.0.next();
            found = item.is_some();
        });
        found
    }
}
