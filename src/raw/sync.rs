//! Synchronisation primitives that come from std in a normal build, and from loom in a model-checking build.
//!
//! All synchronisation that safety depends on uses these types, so that loom can check it. The exceptions, which are
//! std's, are `Arc`, the `OnceLock` in `epoch::member`, and the locks in `epoch::numbers` and in the leak registry. The
//! registry's locks have separate models.

use std::sync::PoisonError;
use std::time::Duration;

pub(crate) use std::sync::atomic::Ordering;

#[cfg(all(loom, feature = "loom"))]
pub(crate) use self::modelled::*;
#[cfg(not(all(loom, feature = "loom")))]
pub(crate) use self::native::*;

#[cfg(not(all(loom, feature = "loom")))]
mod native {
    pub(crate) use std::alloc::{alloc, dealloc};
    pub(super) use std::sync as locks;
    pub(crate) use std::sync::MutexGuard;
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};
    pub(crate) use std::thread::ThreadId;
    pub(crate) use std::thread_local as local;

    pub(crate) use once_cell::sync::OnceCell;
    pub(crate) use rayon::{current_num_threads as worker_count, spawn};

    /// Whether this is a build for loom.
    pub(crate) const MODELLED: bool = false;

    pub(crate) use crate::raw::thread_id::find as find_thread_id;

    /// Stands in for memory that loom cannot see. Under loom, a `write` that races with a `read` or another `write`
    /// fails the model. In a normal build it does nothing.
    #[derive(Default)]
    pub(crate) struct RaceCheck(());

    impl RaceCheck {
        #[inline(always)]
        pub(crate) fn read(&self) {}

        #[inline(always)]
        pub(crate) fn write(&self) {}
    }

    /// Declares a `OnceCell` that is global to the process or, under loom, to one run of a model.
    macro_rules! global_cell {
        ($name:ident: $type:ty) => {
            pub(super) static $name: $crate::raw::sync::OnceCell<$type> =
                $crate::raw::sync::OnceCell::new();
        };
    }
    pub(crate) use global_cell;

    pub(crate) type Singleton<T> = &'static T;

    /// Defines a function that returns a process-wide value, which is created with `Default` on first use.
    macro_rules! singleton {
        (fn $name:ident() -> $type:ty) => {
            fn $name() -> $crate::raw::sync::Singleton<$type> {
                static ONLY: std::sync::LazyLock<$type> =
                    std::sync::LazyLock::new(<$type>::default);
                &ONLY
            }
        };
    }
    pub(crate) use singleton;
}

#[cfg(all(loom, feature = "loom"))]
mod modelled {
    pub(crate) use loom::alloc::{alloc, dealloc};
    pub(super) use loom::sync as locks;
    pub(crate) use loom::sync::MutexGuard;
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

    pub(crate) use super::unique_id as find_thread_id;

    pub(crate) const MODELLED: bool = true;

    pub(crate) type ThreadId = u64;

    pub(crate) fn spawn(job: impl FnOnce() + Send + 'static) {
        loom::thread::spawn(job);
    }

    pub(crate) fn worker_count() -> usize {
        2
    }

    #[derive(Default)]
    pub(crate) struct RaceCheck(loom::cell::UnsafeCell<()>);

    impl RaceCheck {
        pub(crate) fn read(&self) {
            self.0.with(|_| ());
        }

        pub(crate) fn write(&self) {
            self.0.with_mut(|_| ());
        }
    }

    /// A `once_cell` cell behind a loom mutex, so that loom sees the ordering that the cell provides.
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

    macro_rules! local {
        ($($(#[$doc:meta])* static $name:ident: $type:ty = const $initial:block;)*) => {$(
            loom::thread_local! { $(#[$doc])* static $name: $type = $initial; }
        )*};
    }
    pub(crate) use local;

    macro_rules! global_cell {
        ($name:ident: $type:ty) => {
            loom::lazy_static! {
                pub(super) static ref $name: $crate::raw::sync::OnceCell<$type> = $crate::raw::sync::OnceCell::new();
            }
        };
    }
    pub(crate) use global_cell;

    pub(crate) type Singleton<T> = std::sync::Arc<T>;

    /// loom drops its statics when a model's main thread ends, but other threads may outlive that thread. This
    /// singleton is therefore reference-counted, and lasts while it is in use. All of a model's threads run on one
    /// OS thread, so they share the std thread-local.
    macro_rules! singleton {
        (fn $name:ident() -> $type:ty) => {
            fn $name() -> $crate::raw::sync::Singleton<$type> {
                std::thread_local!(static ONLY: std::cell::RefCell<std::sync::Weak<$type>> = Default::default());
                ONLY.with_borrow(std::sync::Weak::upgrade).unwrap_or_else(|| {
                    let new: std::sync::Arc<$type> = Default::default();
                    ONLY.set(std::sync::Arc::downgrade(&new));
                    new
                })
            }
        };
    }
    pub(crate) use singleton;
}

/// Whether pages and thresholds are made small, so that a few objects are enough to reach the rare paths. This is
/// true under loom and Miri, which are too slow for many objects, and with `--cfg ebbpool_small`, which tests the
/// small sizes natively.
pub(crate) const SMALL: bool = MODELLED || cfg!(any(miri, ebbpool_small));

/// A mutex that ignores poisoning. No user code runs while one is locked, so its data is always consistent.
pub(crate) struct Mutex<T>(locks::Mutex<T>, #[cfg(all(loom, feature = "loom"))] u64);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(
            locks::Mutex::new(value),
            #[cfg(all(loom, feature = "loom"))]
            unique_id(),
        )
    }

    /// This mutex's position in the lock order, for when several are locked together. It is the mutex's address,
    /// except under loom, which must see the same order in every run.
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

    /// Returns `None` if the mutex is locked or poisoned.
    #[inline]
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

/// A condition variable that makes no system call while nobody waits.
#[derive(Default)]
pub(crate) struct Condvar {
    inner: locks::Condvar,
    /// The number of waiting threads. It changes only under the waiters' mutex, so it is Relaxed, and is std's
    /// atomic even under loom.
    waiters: std::sync::atomic::AtomicUsize,
}

impl Condvar {
    pub(crate) fn wait<'a, T>(&self, lock: MutexGuard<'a, T>, most: Duration) -> MutexGuard<'a, T> {
        self.waiters.fetch_add(1, Ordering::Relaxed);
        let (lock, _) = self.inner.wait_timeout(lock, most).unwrap_or_else(PoisonError::into_inner);
        self.waiters.fetch_sub(1, Ordering::Relaxed);
        lock
    }

    /// Wakes every waiter. The caller must hold the mutex that the waiters use.
    #[inline]
    pub(crate) fn notify_all(&self) {
        if self.waiters.load(Ordering::Relaxed) > 0 {
            self.inner.notify_all();
        }
    }
}

/// Returns a number that is never zero, is below 2^63, and is higher than any that this function returned before.
///
/// If the process has two copies of this crate, their numbers start billions apart, according to their load
/// addresses. One copy therefore does not mistake the other's frame or manager for one that it has cached, and so
/// reaches the check in `one_copy`.
pub(crate) fn unique_id() -> u64 {
    // Only uniqueness matters, so this is std's atomic even under loom.
    static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
    first_id() + NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A multiple of 2^26 that depends on where this copy of the crate is loaded.
#[inline]
pub(crate) fn first_id() -> u64 {
    static ANCHOR: u8 = 0;
    ((&raw const ANCHOR).addr() as u64 >> 12 << 26) % (1 << 62)
}
