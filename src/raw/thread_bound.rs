//! Values that are used and destroyed only on the thread that created them, which is called their *home*.
//!
//! A thread that creates a `ThreadBound` gets a *mailbox*, and each of its values holds an `Arc` of that mailbox.
//! When another thread drops the value, the value is *sent home*: it is boxed as a *parcel* and pushed into the
//! mailbox, for the home thread to destroy later. If the home thread has exited, the value is leaked.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::destroy;
use super::one_copy::CrateCopy;
use super::thread::{self, LazyLocal};
use crate::raw::sync::{Mutex, Ordering, ThreadId};

/// How many values have been leaked. It is only a statistic, so it is Relaxed, and is std's atomic even under loom.
static LEAKED: AtomicUsize = AtomicUsize::new(0);

/// When this many values are waiting for one thread, that thread is probably not collecting them. A typical frame
/// sends only a handful home.
const WARNING_LEN: usize = 4096;
/// Whether the warning about `WARNING_LEN` has been logged. Nothing depends on this flag, so it is Relaxed.
static HAS_WARNED: AtomicBool = AtomicBool::new(false);

/// A value that has been sent home. Dropping the parcel leaks the value.
struct Parcel(ManuallyDrop<Box<dyn Any>>);

// SAFETY: other threads only move the pointer. Only the thread that owns the mailbox drops the value.
unsafe impl Send for Parcel {}

/// What has been sent home to one thread, or `None` once that thread is gone.
type Mailbox = Mutex<Option<MailboxContents>>;

#[derive(Default)]
struct MailboxContents {
    parcels: VecDeque<Parcel>,
    backlog: MailboxBacklog,
}

/// What the last budgeted collection left in a thread's mailbox. A *collection* is the step of a barrier that
/// destroys the values that were sent home.
#[derive(Clone, Copy, Default)]
pub(crate) struct MailboxBacklog {
    /// How many values it had no time for.
    pub(crate) len: usize,
    /// The level of the thread's `frame::budget::Stretch`. It rises while collections fail to catch up with the
    /// mailbox. The higher it is, the more their budget is extended.
    pub(crate) stretch_level: u32,
}

/// A thread's own handle to its mailbox. When the thread exits, this closes the mailbox and destroys its contents.
struct MailboxOwner(Arc<Mailbox>);

impl Default for MailboxOwner {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Some(MailboxContents::default()))))
    }
}

impl LazyLocal for MailboxOwner {
    const INDEX: usize = 2;
}

impl Drop for MailboxOwner {
    fn drop(&mut self) {
        let contents: MailboxContents = self.0.lock().take().unwrap_or_default();
        // A panic that unwound out of a thread-local's destructor would abort the process, so it is discarded.
        // SAFETY: the parcels are from this thread's mailbox.
        drop(destroy::returning_panic(|| unsafe { destroy_parcels(contents.parcels) }));
    }
}

/// Destroys the values in the parcels.
///
/// # Safety
/// The parcels must have been sent to this thread.
unsafe fn destroy_parcels(parcels: impl IntoIterator<Item = Parcel>) {
    destroy::nested(|| {
        for Parcel(value) in parcels {
            destroy::catching(|| drop(ManuallyDrop::into_inner(value)));
        }
    });
}

/// Runs `work` on the contents of this thread's mailbox. Returns `None` if the thread has no mailbox, and does not
/// create one.
fn with_mailbox<R>(work: impl FnOnce(&mut MailboxContents) -> R) -> Option<R> {
    thread::with_lazy_local_if_made(|owner: Option<&MailboxOwner>| {
        owner?.0.lock().as_mut().map(work)
    })
}

/// Returns how many values are waiting in this thread's mailbox, and the backlog of the last budgeted collection.
pub(crate) fn mailbox_status() -> (usize, MailboxBacklog) {
    with_mailbox(|contents| (contents.parcels.len(), contents.backlog)).unwrap_or_default()
}

/// Stores the backlog for this thread's next budgeted collection.
pub(crate) fn store_backlog(backlog: MailboxBacklog) {
    with_mailbox(|contents| contents.backlog = backlog);
}

/// Destroys up to `most` of the values in this thread's mailbox, oldest first, and returns how many it destroyed.
pub(crate) fn destroy_sent_home(most: usize) -> usize {
    let take = |contents: &mut MailboxContents| -> VecDeque<Parcel> {
        if most < contents.parcels.len() {
            return contents.parcels.drain(..most).collect();
        }
        contents.backlog.len = 0;
        mem::take(&mut contents.parcels)
    };
    let parcels: VecDeque<Parcel> = with_mailbox(take).unwrap_or_default();
    let count: usize = parcels.len();
    // SAFETY: the parcels are from this thread's mailbox.
    unsafe { destroy_parcels(parcels) };
    count
}

/// Makes any value `Send + Sync`, by letting only its own thread use or destroy it.
///
/// Use it for a value such as an OpenGL handle or an `Rc` inside a shared object. If it is dropped on another
/// thread, the value is *sent home* to the thread that created it. The value is destroyed when that thread next
/// runs a barrier or any [`Frame::end`](crate::Frame::end), calls [`collect_thread_bound`], or exits. Beyond the
/// first 128 values, a barrier destroys only as many as its [budget](crate::PoolManagerBuilder::drain_budget)
/// allows. If the home thread has already exited, the value is leaked, and counted by [`leaked_thread_bound`].
///
/// It is therefore best created on a thread that ends frames. A rayon or tokio worker keeps every value that is
/// sent home to it until it calls `collect_thread_bound`. If 4,096 values pile up for a thread, a warning is logged
/// through `log`, once per process.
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
    /// The copy of this crate that issued `thread`. In another copy, the same id could mean a different thread.
    made_by: CrateCopy,
    /// The home thread's mailbox, or `None` if the value was created while that thread was exiting.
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
            mailbox: thread::with_lazy_local(|owner: Option<&MailboxOwner>| Some(owner?.0.clone())),
            invariant: PhantomData,
        }
    }

    fn is_home(&self) -> bool {
        self.made_by.check();
        self.thread == thread::id()
    }

    /// Borrows the value, or returns `None` if the current thread is not the one that created it.
    #[must_use]
    pub fn get(&self) -> Option<&T> {
        self.is_home().then(|| &*self.value)
    }

    /// Borrows the value, or returns `None` if the current thread is not the one that created it.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.is_home().then(|| &mut *self.value)
    }

    /// Unwraps the value.
    ///
    /// # Errors
    /// Returns `self` unchanged if the current thread is not the one that created it.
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
            && let Some(MailboxContents { parcels, .. }) = &mut *mailbox.lock()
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
/// This destroys all of them, regardless of any budget. A thread that runs barriers or ends frames does not need to
/// call it.
pub fn collect_thread_bound() -> usize {
    destroy_sent_home(usize::MAX)
}

/// Returns how many [`ThreadBound`] values in this process were leaked, because they were dropped after their
/// thread had exited.
#[must_use]
pub fn leaked_thread_bound() -> usize {
    LEAKED.load(Ordering::Relaxed)
}

/// Returns how many [`ThreadBound`] values that were created on this thread have not been destroyed yet. The
/// number includes the values that have been sent home, and are only waiting for [`collect_thread_bound`]. The others
/// are still alive somewhere, and would leak if they were dropped after this thread had exited.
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
    // Each value holds its `Arc` of the mailbox until after it has been pushed there, so a value that is being sent
    // home right now is not missed.
    let alive = thread::with_lazy_local_if_made(|owner: Option<&MailboxOwner>| {
        Some(Arc::strong_count(&owner?.0) - 1)
    });
    alive.unwrap_or(0) + mailbox_status().0
}
