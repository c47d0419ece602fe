//! Each thread's stack of guards, attachments and running drains.
//!
//! It is a doubly linked list, since its members may leave in any order. A link lives on the heap
//! with its owner, or in the frame of a call that unlinks it before returning. So forgetting an
//! owner leaks its link, and never leaves one dangling.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use crate::object::cascade::OnExit;
use crate::object::{Entry, tracking};
use crate::sync::lasting_local;

lasting_local!(Top: *const Link = ptr::null());
lasting_local! {
    /// Whether a drain of any pool or manager is running on this thread.
    Draining: bool = false
}

/// What a sink leaves to be done once it is no longer borrowed, since that may run user code.
pub(crate) type Afterwards = Option<Box<dyn FnOnce()>>;

/// Something that takes autoreleased counts. None of these may run user code.
pub(crate) trait Sink {
    fn accept(&self, entry: Entry) -> Afterwards;
    fn contains(&self, address: usize) -> bool;
    fn describe(&self) -> StackEntry;
    fn manager_id(&self) -> Option<u64>;
}

/// A guard, an attached manager or a running drain, as it was when
/// [`stack::entries`](crate::stack::entries) looked.
///
/// ```
/// let pool = ebbpool::AutoreleasePool::named("physics");
/// pool.create(1);
/// let top = ebbpool::stack::entries().pop().unwrap();
/// assert_eq!((top.name.as_deref(), top.len, top.is_clearing), (Some("physics"), 1, false));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackEntry {
    /// A guard's name, if it has one.
    pub name: Option<String>,
    /// Whether it is a manager rather than a guard.
    pub is_manager: bool,
    /// The releases that wait for its next drain. For a manager, those that [`Ref::autorelease`]
    /// gave to its open frame.
    ///
    /// [`Ref::autorelease`]: crate::Ref::autorelease
    pub len: usize,
    /// Whether it is being drained. Only a destructor can see this, and only here: while a pool
    /// drains, no `&Pool` to it exists.
    #[doc(alias = "isClearing")]
    pub is_clearing: bool,
}

pub(super) struct Link {
    below: Cell<*const Link>,
    above: Cell<*const Link>,
    sink: Cell<Option<NonNull<dyn Sink>>>,
    is_clearing: Cell<bool>,
}

impl Link {
    #[inline]
    pub(super) const fn new() -> Self {
        Self {
            below: Cell::new(ptr::null()),
            above: Cell::new(ptr::null()),
            sink: Cell::new(None),
            is_clearing: Cell::new(false),
        }
    }

    /// # Safety
    /// This link must be in no stack. Until this thread calls `unlink`, the link and `sink` must
    /// stay where they are, and not be borrowed mutably.
    #[inline]
    pub(super) unsafe fn push(&self, sink: &(dyn Sink + 'static)) {
        let top: *const Self = Top::get();
        self.sink.set(Some(NonNull::from(sink)));
        self.below.set(top);
        self.above.set(ptr::null());
        // SAFETY: a link in the stack is valid.
        if let Some(top) = unsafe { top.as_ref() } {
            top.above.set(self);
        }
        Top::set(self);
        tracking::note_manager(nearest_manager);
    }

    /// # Safety
    /// This thread must have pushed the link, and not unlinked it since.
    #[inline]
    pub(super) unsafe fn unlink(&self) {
        let (below, above): (*const Self, *const Self) = (self.below.get(), self.above.get());
        // SAFETY: the neighbours of a link in the stack are valid.
        unsafe {
            if let Some(below) = below.as_ref() {
                below.above.set(above);
            }
            match above.as_ref() {
                Some(above) => above.below.set(below),
                None => Top::set(below),
            }
        }
        tracking::note_manager(nearest_manager);
    }

    /// Runs a drain of `sink`, which is this link's, with it on top of the stack.
    #[inline]
    pub(super) fn draining<R>(&self, sink: &(dyn Sink + 'static), drain: impl FnOnce() -> R) -> R {
        let was_draining: bool = Draining::get();
        let _done = OnExit(|| {
            self.is_clearing.set(false);
            Draining::set(was_draining);
        });
        self.is_clearing.set(true);
        Draining::set(true);
        let extra: Self = Self::new();
        let is_buried: bool = !ptr::eq(Top::get(), self);
        if is_buried {
            extra.is_clearing.set(true);
            // SAFETY: both outlive the guard below.
            unsafe { extra.push(sink) };
        }
        let _pop = OnExit(|| {
            if is_buried {
                // SAFETY: it was pushed just above.
                unsafe { extra.unlink() };
            }
        });
        drain()
    }
}

/// Runs a drain of `sink`, with it on top of the stack.
pub(crate) fn draining<R>(sink: &(dyn Sink + 'static), drain: impl FnOnce() -> R) -> R {
    Link::new().draining(sink, drain)
}

#[inline]
pub(crate) fn is_draining() -> bool {
    Draining::get()
}

/// Asks each sink, from the top down, until one answers. `ask` must not run user code.
fn search<R>(mut ask: impl FnMut(&dyn Sink, &Link) -> Option<R>) -> Option<R> {
    let mut next: *const Link = Top::get();
    // SAFETY: links in the stack and their sinks are valid, and with no user code none can leave.
    while let Some(link) = unsafe { next.as_ref() } {
        // SAFETY: as above.
        if let Some(answer) = ask(unsafe { link.sink.get()?.as_ref() }, link) {
            return Some(answer);
        }
        next = link.below.get();
    }
    None
}

fn nearest_manager() -> Option<u64> {
    search(|sink, _| sink.manager_id())
}

/// Gives the count to the top of the stack, or back to the caller if the stack is empty.
#[inline]
pub(crate) fn offer(entry: Entry) -> Result<Afterwards, Entry> {
    // SAFETY: links in the stack are valid.
    match unsafe { Top::get().as_ref() }.and_then(|top| top.sink.get()) {
        // SAFETY: so are their sinks, and `accept` runs no user code that could drop this one.
        Some(sink) => Ok(unsafe { sink.as_ref() }.accept(entry)),
        None => Err(entry),
    }
}

pub(crate) fn contains(address: usize) -> bool {
    search(|sink, _| sink.contains(address).then_some(())).is_some()
}

/// How many guards, attachments and running drains are on this thread's stack.
///
/// The global manager, which takes over when there are none, is not counted.
#[must_use]
pub fn depth() -> usize {
    let mut depth: usize = 0;
    search(|_, _| -> Option<()> {
        depth += 1;
        None
    });
    depth
}

/// This thread's stack, from the bottom to the top.
///
/// A guard that is drained while others are above it is listed a second time, on top.
#[must_use]
pub fn entries() -> Vec<StackEntry> {
    let mut entries: Vec<StackEntry> = Vec::new();
    search(|sink, link| -> Option<()> {
        entries.push(StackEntry { is_clearing: link.is_clearing.get(), ..sink.describe() });
        None
    });
    entries.reverse();
    entries
}

/// A sink that is on this thread's stack until this is dropped. It is not Send.
pub(crate) struct Pushed<S: Sink + 'static>(NonNull<(Link, S)>);

impl<S: Sink> Pushed<S> {
    pub(crate) fn new(sink: S) -> Self {
        let pair: NonNull<(Link, S)> = NonNull::from(Box::leak(Box::new((Link::new(), sink))));
        // SAFETY: both stay on the heap, untouched, until `drop` has unlinked them.
        unsafe { pair.as_ref().0.push(&pair.as_ref().1) };
        Self(pair)
    }
}

impl<S: Sink> Drop for Pushed<S> {
    fn drop(&mut self) {
        // SAFETY: `new` pushed it on this thread, and it came from `Box::leak`.
        unsafe {
            self.0.as_ref().0.unlink();
            drop(Box::from_raw(self.0.as_ptr()));
        }
    }
}
