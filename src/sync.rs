//! The one shim over std and loom. Every handshake that safety rests on uses these types.

use std::sync::PoisonError;
use std::time::Duration;

pub(crate) use std::sync::atomic::Ordering;

#[cfg(all(loom, feature = "loom"))]
pub(crate) use self::modelled::*;
#[cfg(not(all(loom, feature = "loom")))]
pub(crate) use self::native::*;

#[cfg(not(all(loom, feature = "loom")))]
mod native {
    pub(super) use std::sync as locks;
    pub(crate) use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
    pub(crate) use std::sync::{Arc, MutexGuard};
    pub(crate) use std::thread_local as dropped_local;

    pub(crate) use once_cell::sync::OnceCell;
    pub(crate) use rayon::{current_num_threads as worker_count, spawn};

    /// Under loom, thresholds shrink so that small models reach the rare paths.
    pub(crate) const MODELLED: bool = false;

    /// std's cell behind loom's interface.
    pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(std::cell::UnsafeCell::new(value))
        }

        #[inline(always)]
        pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        #[inline(always)]
        pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }

    pub(crate) use std::alloc::{alloc, dealloc};

    /// A `Copy` thread-local. It has no destructor, so other locals' destructors can use it.
    ///
    /// `try_with` cannot fail here. It is used because `with` is not `#[inline]`, and so left a call
    /// on the hot paths of a user's crate, depending on how that was split into codegen units.
    macro_rules! lasting_local {
        ($(#[$doc:meta])* $name:ident: $type:ty = $initial:expr) => {
            $(#[$doc])*
            struct $name;

            impl $name {
                std::thread_local! {
                    static CELL: std::cell::Cell<$type> = const { std::cell::Cell::new($initial) };
                }

                #[inline(always)]
                fn get() -> $type {
                    Self::CELL.try_with(std::cell::Cell::get).unwrap_or($initial)
                }

                #[inline(always)]
                fn set(value: $type) {
                    let _ = Self::CELL.try_with(|cell| cell.set(value));
                }
            }
        };
    }
    pub(crate) use lasting_local;

    /// A `OnceCell` for the whole process, or under loom for one run of a model.
    macro_rules! global_cell {
        ($name:ident: $type:ty) => {
            pub(super) static $name: $crate::sync::OnceCell<$type> = $crate::sync::OnceCell::new();
        };
    }
    pub(crate) use global_cell;
}

#[cfg(all(loom, feature = "loom"))]
mod modelled {
    pub(crate) use loom::alloc::{alloc, dealloc};
    pub(crate) use loom::cell::UnsafeCell;
    pub(super) use loom::sync as locks;
    pub(crate) use loom::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
    pub(crate) use loom::sync::{Arc, MutexGuard};

    pub(crate) const MODELLED: bool = true;

    pub(crate) fn spawn(job: impl FnOnce() + Send + 'static) {
        loom::thread::spawn(job);
    }

    pub(crate) fn worker_count() -> usize {
        2
    }

    /// once_cell's cell, behind a lock that tells loom of the ordering it gives.
    pub(crate) struct OnceCell<T> {
        turn: super::Mutex<()>,
        cell: once_cell::sync::OnceCell<T>,
    }

    impl<T> OnceCell<T> {
        pub(crate) fn new() -> Self {
            Self { turn: super::Mutex::new(()), cell: once_cell::sync::OnceCell::new() }
        }

        pub(crate) fn get(&self) -> Option<&T> {
            let _turn: MutexGuard<'_, ()> = self.turn.lock();
            self.cell.get()
        }

        pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
            let _turn: MutexGuard<'_, ()> = self.turn.lock();
            self.cell.get_or_init(make)
        }
    }

    macro_rules! dropped_local {
        ($(#[$doc:meta])* static $name:ident: $type:ty = const $initial:block;) => {
            loom::thread_local! { $(#[$doc])* static $name: $type = $initial; }
        };
    }
    pub(crate) use dropped_local;

    /// loom destroys every local at a thread's exit. From then on this one reads as new.
    macro_rules! lasting_local {
        ($(#[$doc:meta])* $name:ident: $type:ty = $initial:expr) => {
            $(#[$doc])*
            struct $name;

            impl $name {
                fn cell() -> &'static loom::thread::LocalKey<std::cell::Cell<$type>> {
                    loom::thread_local! {
                        static CELL: std::cell::Cell<$type> = std::cell::Cell::new($initial);
                    }
                    &CELL
                }

                fn get() -> $type {
                    Self::cell().try_with(std::cell::Cell::get).unwrap_or($initial)
                }

                fn set(value: $type) {
                    let _ = Self::cell().try_with(|cell| cell.set(value));
                }
            }
        };
    }
    pub(crate) use lasting_local;

    macro_rules! global_cell {
        ($name:ident: $type:ty) => {
            loom::lazy_static! {
                pub(super) static ref $name: $crate::sync::OnceCell<$type> = $crate::sync::OnceCell::new();
            }
        };
    }
    pub(crate) use global_cell;
}

/// A mutex that ignores poison: no user code runs under one, so its data is always whole.
pub(crate) struct Mutex<T>(locks::Mutex<T>, #[cfg(all(loom, feature = "loom"))] u64);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(
            locks::Mutex::new(value),
            #[cfg(all(loom, feature = "loom"))]
            unique_id(),
        )
    }

    /// Its place in the order in which several are locked. That is its address, except under loom,
    /// which must see the same order in each run.
    pub(crate) fn rank(&self) -> u64 {
        #[cfg(all(loom, feature = "loom"))]
        return self.1;
        #[cfg(not(all(loom, feature = "loom")))]
        return std::ptr::from_ref(self).addr() as u64;
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Condvar(locks::Condvar);

impl Condvar {
    pub(crate) fn new() -> Self {
        Self(locks::Condvar::new())
    }

    pub(crate) fn wait<'a, T>(&self, lock: MutexGuard<'a, T>, most: Duration) -> MutexGuard<'a, T> {
        let woken = self.0.wait_timeout(lock, most);
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    pub(crate) fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// A number that is never zero and never given twice in this process.
pub(crate) fn unique_id() -> u64 {
    // Only uniqueness matters, so this is std's atomic even under loom.
    static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

lasting_local!(ThreadId: u64 = 0);

/// This thread's id, which no later thread reuses.
#[inline]
pub(crate) fn thread_id() -> u64 {
    let mut id: u64 = ThreadId::get();
    if id == 0 {
        id = unique_id();
        ThreadId::set(id);
    }
    id
}
