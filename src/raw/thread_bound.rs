//! Values that are used and destroyed only on the thread that made them.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::destroy;
use super::one_copy::CrateCopy;
use super::thread::{self, Belonging};
use crate::raw::sync::{Mutex, Ordering, ThreadId};

/// A statistic, so Relaxed, and std's even under loom.
static LEAKED: AtomicUsize = AtomicUsize::new(0);

/// When this many values wait for one thread, it is probably not collecting them. A frame sends home a handful.
const WARNING_LEN: usize = 4096;
/// Whether the process has been warned of a pile. Nothing depends on it, so it is Relaxed.
static HAS_WARNED: AtomicBool = AtomicBool::new(false);

/// A value on its way home. Dropping the parcel leaks it.
struct Parcel(ManuallyDrop<Box<dyn Any>>);

// SAFETY: other threads only move the pointer. It is opened by the thread that owns its mailbox.
unsafe impl Send for Parcel {}

/// What has been sent home to one thread, or `None` once that thread is gone.
type Mailbox = Mutex<Option<Mail>>;

#[derive(Default)]
struct Mail {
    parcels: VecDeque<Parcel>,
    backlog: Backlog,
}

/// What a budget has left in a thread's mailbox.
#[derive(Clone, Copy, Default)]
pub(crate) struct Backlog {
    pub(crate) len: usize,
    /// How far the budget for it is stretched.
    pub(crate) losses: u32,
}

struct Home(Arc<Mailbox>);

impl Default for Home {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Some(Mail::default()))))
    }
}

impl Belonging for Home {
    const PLACE: usize = 2;
}

impl Drop for Home {
    fn drop(&mut self) {
        let mail: Mail = self.0.lock().take().unwrap_or_default();
        // A panic that left a thread-local's destructor would abort the process.
        // SAFETY: they are from this thread's mailbox.
        drop(destroy::returning_panic(|| unsafe { open(mail.parcels) }));
    }
}

/// # Safety
/// They must have been sent to this thread.
unsafe fn open(parcels: impl IntoIterator<Item = Parcel>) {
    destroy::nested(|| {
        for Parcel(value) in parcels {
            destroy::catching(|| drop(ManuallyDrop::into_inner(value)));
        }
    });
}

/// A thread that has made no `ThreadBound` has no mailbox, and gets none.
fn with_mail<R>(work: impl FnOnce(&mut Mail) -> R) -> Option<R> {
    thread::with_belonging_if_made(|home: Option<&Home>| home?.0.lock().as_mut().map(work))
}

/// How many values wait for this thread, and what the last budget left of them.
pub(crate) fn waiting_at_home() -> (usize, Backlog) {
    with_mail(|mail| (mail.parcels.len(), mail.backlog)).unwrap_or_default()
}

pub(crate) fn leave_at_home(backlog: Backlog) {
    with_mail(|mail| mail.backlog = backlog);
}

/// Destroys the oldest values that were sent home, `most` of them at most, and returns how many.
pub(crate) fn destroy_at_home(most: usize) -> usize {
    let take = |mail: &mut Mail| -> VecDeque<Parcel> {
        if most < mail.parcels.len() {
            return mail.parcels.drain(..most).collect();
        }
        mail.backlog.len = 0;
        mem::take(&mut mail.parcels)
    };
    let parcels: VecDeque<Parcel> = with_mail(take).unwrap_or_default();
    let count: usize = parcels.len();
    // SAFETY: they are from this thread's mailbox.
    unsafe { open(parcels) };
    count
}

/// Makes any value `Send + Sync`, by letting only its own thread use or destroy it.
///
/// It is for a GL name or an `Rc` inside a shared object. Dropped on another thread, the value is
/// sent home. It is destroyed when its thread next runs a barrier or any
/// [`Frame::end`](crate::Frame::end), calls [`collect_thread_bound`], or exits. Beyond the first 128, a
/// barrier destroys only as many as its [budget](crate::PoolManagerBuilder::drain_budget) allows. If that
/// thread is gone, it is leaked, and counted by [`leaked_thread_bound`].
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
    thread: ThreadId,
    /// Another copy's thread ids mean other threads.
    made_by: CrateCopy,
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
        Self {
            value: ManuallyDrop::new(value),
            thread: thread::id(),
            made_by: CrateCopy::this(),
            mailbox: thread::with_belonging(|home: Option<&Home>| Some(home?.0.clone())),
            invariant: PhantomData,
        }
    }

    fn is_home(&self) -> bool {
        self.made_by.check();
        self.thread == thread::id()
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
            && let Some(Mail { parcels, .. }) = &mut *mailbox.lock()
        {
            // If an allocation unwinds, the value must leak rather than be dropped here.
            let room: Box<mem::MaybeUninit<T>> = Box::new_uninit();
            // SAFETY: the value is not used again, and only its own thread opens the parcel.
            let value: Box<T> = Box::write(room, unsafe { ManuallyDrop::take(&mut self.value) });
            parcels.push_back(Parcel(ManuallyDrop::new(value)));
            parcels.len()
        } else {
            LEAKED.fetch_add(1, Ordering::Relaxed);
            return;
        };
        if waiting == WARNING_LEN && !HAS_WARNED.swap(true, Ordering::Relaxed) {
            log::warn!(
                "{WARNING_LEN} ThreadBound values wait for the thread that made them; the last is a `{}`. \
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
/// It takes them all, whatever any budget. A thread that runs barriers or ends frames has no need of it.
pub fn collect_thread_bound() -> usize {
    destroy_at_home(usize::MAX)
}

/// How many [`ThreadBound`] values in this process were dropped after their thread had gone.
#[must_use]
pub fn leaked_thread_bound() -> usize {
    LEAKED.load(Ordering::Relaxed)
}

/// How many [`ThreadBound`] values that were made on this thread have not been destroyed yet. They would leak if the
/// thread exited now, except for those that only wait for [`collect_thread_bound`].
///
/// ```
/// use ebbpool::{ThreadBound, collect_thread_bound, remaining_thread_bound};
///
/// let texture = ThreadBound::new(7);
/// std::thread::spawn(move || drop(texture)).join().unwrap();
/// assert_eq!(remaining_thread_bound(), 1);
/// collect_thread_bound();
/// assert_eq!(remaining_thread_bound(), 0);
/// ```
#[must_use]
pub fn remaining_thread_bound() -> usize {
    // Each value has a count of the mailbox until after it is posted, so one that is on its way is not missed.
    let alive =
        thread::with_belonging_if_made(|home: Option<&Home>| Some(Arc::strong_count(&home?.0) - 1));
    alive.unwrap_or(0) + waiting_at_home().0
}
