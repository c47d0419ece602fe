//! Implementations of `Holds` for this crate's pointers and for std's containers.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::ops::Deref;
use std::sync::{Mutex, OnceLock, RwLock, TryLockError, TryLockResult};

use super::holds::{HeldBy, Holdings, Holds};
use crate::frame::{OptionSlot, Slot};
use crate::raw::{MappedRef, Ref, Weak, inspect, panic};

impl<T: ?Sized> Holds for Ref<T> {
    fn visit_holdings(&self, holdings: &mut Holdings) {
        holdings.add(self);
    }
}

impl<U: ?Sized> Holds for MappedRef<U> {
    fn visit_holdings(&self, holdings: &mut Holdings) {
        holdings.found.push((inspect::note_whole_shared(self), HeldBy::Count));
    }
}

/// Reports nothing, since a `Weak` does not keep its object alive.
impl<T: ?Sized> Holds for Weak<T> {
    fn visit_holdings(&self, _: &mut Holdings) {}
}

macro_rules! slots {
    ($($slot:ident),*) => {$(
        impl<T: ?Sized> Holds for $slot<T> {
            fn visit_holdings(&self, holdings: &mut Holdings) {
                holdings.found.push((self.newest_address(), HeldBy::Slot(std::ptr::from_ref(self).addr())));
            }
        }
    )*};
}

slots!(Slot, OptionSlot);

/// Implements `Holds` for each `$type`, by visiting every `T` that the expression `$items` yields.
macro_rules! containers {
    ($($(#[$doc:meta])* [$($parameters:tt)*] $type:ty => |$this:ident| $items:expr;)*) => {$(
        $(#[$doc])*
        impl<T: Holds, $($parameters)*> Holds for $type {
            fn visit_holdings(&self, holdings: &mut Holdings) {
                let $this: &Self = self;
                $items.into_iter().for_each(|item| item.visit_holdings(holdings));
            }
        }
    )*};
}

/// Visits the value if the lock was acquired. A panic is caught here, so that it does not poison the user's lock.
fn visit_unless_locked<T: Holds, G: Deref<Target = T>>(
    attempt: TryLockResult<G>,
    holdings: &mut Holdings,
) {
    let guard: G = match attempt {
        Ok(guard) => guard,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => return,
    };
    _ = panic::catch(|| guard.visit_holdings(holdings));
}

/// Reports nothing while the mutex is locked.
impl<T: Holds> Holds for Mutex<T> {
    fn visit_holdings(&self, holdings: &mut Holdings) {
        visit_unless_locked(self.try_lock(), holdings);
    }
}

/// Reports nothing while the lock is held for writing.
impl<T: Holds> Holds for RwLock<T> {
    fn visit_holdings(&self, holdings: &mut Holdings) {
        visit_unless_locked(self.try_read(), holdings);
    }
}

containers! {
    [] [T] => |it| it;
    [const N: usize] [T; N] => |it| it;
    [] Option<T> => |it| it;
    [] Vec<T> => |it| it;
    [] VecDeque<T> => |it| it;
    [] LinkedList<T> => |it| it;
    [] BinaryHeap<T> => |it| it;
    [] BTreeSet<T> => |it| it;
    [S] HashSet<T, S> => |it| it;
    /// Visits only the values. To report the keys too, call `visit_holdings` on each key.
    [K] BTreeMap<K, T> => |it| it.values();
    /// Visits only the values. To report the keys too, call `visit_holdings` on each key.
    [K, S] HashMap<K, T, S> => |it| it.values();
    [] OnceLock<T> => |it| it.get();
}

impl<T: Holds + ?Sized> Holds for Box<T> {
    fn visit_holdings(&self, holdings: &mut Holdings) {
        T::visit_holdings(self, holdings);
    }
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),+))*) => {$(
        impl<$($name: Holds),+> Holds for ($($name,)+) {
            fn visit_holdings(&self, holdings: &mut Holdings) {
                $(self.$index.visit_holdings(holdings);)+
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
