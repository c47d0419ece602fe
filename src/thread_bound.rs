//! Values that are used and destroyed only on the thread that made them.

#![allow(unsafe_code)]

use std::cell::OnceCell;
use std::fmt;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::object::cascade;
use crate::sync::{Arc, Mutex, Ordering, dropped_local, thread_id};

/// A statistic, so Relaxed, and std's even under loom.
static LEAKED: AtomicUsize = AtomicUsize::new(0);

/// A thread with so many values waiting for it is probably not collecting them.
const PILE: usize = 4096;
/// Whether the process has been warned of a pile. Nothing depends on it, so it is Relaxed.
static HAS_WARNED: AtomicBool = AtomicBool::new(false);

/// A value on its way home. Dropping the parcel leaks it; only `destroy` runs its destructor.
struct Parcel(ManuallyDrop<Box<dyn std::any::Any>>);

// SAFETY: other threads only move the pointer. It is opened by the thread that owns its mailbox.
unsafe impl Send for Parcel {}

/// What has been sent home to one thread, or `None` once that thread is gone.
type Mailbox = Mutex<Option<Vec<Parcel>>>;

dropped_local! {
    static HOME: Home = const { Home(OnceCell::new()) };
}

struct Home(OnceCell<Arc<Mailbox>>);

impl Drop for Home {
    fn drop(&mut self) {
        let parcels: Option<Vec<Parcel>> = self.0.get().and_then(|mailbox| mailbox.lock().take());
        let mail: Mail = Mail(parcels.unwrap_or_default(), PhantomData);
        // A panic that left a thread-local's destructor would abort the process.
        if let Some(payload) = cascade::returning_panic(|| mail.destroy()) {
            cascade::discard(payload);
        }
    }
}

/// Parcels that have arrived on their own thread, and cannot leave it.
pub(crate) struct Mail(Vec<Parcel>, PhantomData<*mut ()>);

impl Mail {
    pub(crate) fn fetch() -> Self {
        let take =
            |home: &Home| -> Option<Vec<Parcel>> { home.0.get()?.lock().as_mut().map(mem::take) };
        Self(HOME.try_with(take).ok().flatten().unwrap_or_default(), PhantomData)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn destroy(self) {
        cascade::gathering_panics(|| {
            for Parcel(value) in self.0 {
                cascade::catching(|| drop(ManuallyDrop::into_inner(value)));
            }
        });
    }
}

/// Makes any value `Send + Sync`, by letting only its own thread use or destroy it.
///
/// It is for a GL name or an `Rc` inside a shared object. Dropped on another thread, the value is
/// sent home. It is destroyed when its thread next runs a barrier or any
/// [`Frame::end`](crate::Frame::end), calls [`collect_thread_bound`], or exits. If that thread is
/// gone, it is leaked, and counted by [`leaked_thread_bound`].
///
/// So make it on a thread that ends frames. A rayon or tokio worker keeps all that is sent home to it
/// until it calls `collect_thread_bound`. There is one warning, through `log`, if 4,096 values pile up.
///
/// ```
/// use ebbpool::{ThreadBound, collect_thread_bound};
/// use std::rc::Rc;
///
/// let context = Rc::new("GL");
/// let bound = ThreadBound::new(context.clone());
/// std::thread::spawn(move || assert!(bound.get().is_none())).join().unwrap();
/// assert_eq!(Rc::strong_count(&context), 2);
/// assert_eq!(collect_thread_bound(), 1);
/// assert_eq!(Rc::strong_count(&context), 1);
/// ```
pub struct ThreadBound<T: 'static> {
    value: ManuallyDrop<T>,
    thread: u64,
    /// `None` if it was made while its thread was exiting.
    mailbox: Option<Arc<Mailbox>>,
    invariant: PhantomData<fn(T) -> T>,
}

// SAFETY: other threads can move the value's bytes, but never get at it or run its destructor.
unsafe impl<T> Send for ThreadBound<T> {}
// SAFETY: as for Send.
unsafe impl<T> Sync for ThreadBound<T> {}

impl<T> ThreadBound<T> {
    /// Binds the value to this thread.
    #[must_use]
    pub fn new(value: T) -> Self {
        let open = || -> Arc<Mailbox> { Arc::new(Mutex::new(Some(Vec::new()))) };
        Self {
            value: ManuallyDrop::new(value),
            thread: thread_id(),
            mailbox: HOME.try_with(|home| Arc::clone(home.0.get_or_init(open))).ok(),
            invariant: PhantomData,
        }
    }

    fn is_home(&self) -> bool {
        self.thread == thread_id()
    }

    /// The value, or `None` on any other thread.
    #[must_use]
    pub fn get(&self) -> Option<&T> {
        self.is_home().then(|| &*self.value)
    }

    /// The value, or `None` on any other thread.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.is_home().then(|| &mut *self.value)
    }

    /// Unwraps the value.
    ///
    /// # Errors
    /// Gives it back on any other thread.
    pub fn try_into_inner(self) -> Result<T, Self> {
        if !self.is_home() {
            return Err(self);
        }
        let mut this: ManuallyDrop<Self> = ManuallyDrop::new(self);
        this.mailbox = None;
        // SAFETY: `this` is never dropped, so the value is taken once.
        Ok(unsafe { ManuallyDrop::take(&mut this.value) })
    }
}

impl<T> Drop for ThreadBound<T> {
    fn drop(&mut self) {
        if self.is_home() {
            // SAFETY: the value is not used again.
            return unsafe { ManuallyDrop::drop(&mut self.value) };
        }
        let waiting: usize = if let Some(mailbox) = &self.mailbox
            && let Some(parcels) = &mut *mailbox.lock()
        {
            // SAFETY: the value is not used again, and only its own thread opens the parcel.
            let value: Box<T> = Box::new(unsafe { ManuallyDrop::take(&mut self.value) });
            parcels.push(Parcel(ManuallyDrop::new(value)));
            parcels.len()
        } else {
            LEAKED.fetch_add(1, Ordering::Relaxed);
            return;
        };
        if waiting == PILE && !HAS_WARNED.swap(true, Ordering::Relaxed) {
            log::warn!(
                "{PILE} ThreadBound values wait for the thread that made them; the last is a `{}`. \
                 If that thread ends no frames, have it call `collect_thread_bound`",
                std::any::type_name::<T>()
            );
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for ThreadBound<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.get() {
            Some(value) => formatter.debug_tuple("ThreadBound").field(value).finish(),
            None => formatter.write_str("ThreadBound(<on another thread>)"),
        }
    }
}

/// Destroys the [`ThreadBound`] values that were sent home to this thread, and returns how many.
///
/// A thread that runs barriers or ends frames has no need of it.
pub fn collect_thread_bound() -> usize {
    let mail: Mail = Mail::fetch();
    let count: usize = mail.len();
    mail.destroy();
    count
}

/// How many [`ThreadBound`] values in this process were dropped after their thread had gone.
#[must_use]
pub fn leaked_thread_bound() -> usize {
    LEAKED.load(Ordering::Relaxed)
}
