//! The last stage of a load, on a thread of the program's.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::Waker;
use std::thread::{self, ThreadId};
use std::{fmt, mem};

use super::error::BoxError;
use super::guarded::{catching, lock};
use super::priority::Priority;
use crate::ThreadBound;

/// What is left of a load. It is told whether it is at home; if not, that thread is gone.
pub(super) type Errand = Box<dyn FnOnce(bool) + Send>;

#[derive(Default)]
struct Queue {
    errands: BTreeMap<(Reverse<Priority>, u64), Errand>,
    arrivals: u64,
    /// The home thread's own waits, which must wake to run what arrives.
    wakers: BTreeMap<u64, Waker>,
    is_thread_gone: bool,
}

/// The loads that wait for one stage. It has a lock of its own, so that a frame does not wait for
/// the workers.
pub(super) struct Home {
    thread: ThreadId,
    queue: Mutex<Queue>,
}

/// Fails the loads that wait for this thread, as it exits.
struct Homes(Vec<Weak<Home>>);

thread_local!(static HOMES: RefCell<Homes> = const { RefCell::new(Homes(Vec::new())) });

impl Drop for Homes {
    fn drop(&mut self) {
        for home in self.0.iter().filter_map(Weak::upgrade) {
            lock(&home.queue).is_thread_gone = true;
            std::iter::from_fn(|| home.pop()).for_each(|errand| _ = catching(|| errand(false)));
        }
    }
}

impl Home {
    fn of_this_thread() -> Arc<Self> {
        let home: Arc<Self> =
            Arc::new(Self { thread: thread::current().id(), queue: Mutex::default() });
        let listed = HOMES.try_with(|homes| {
            let homes: &mut Vec<Weak<Self>> = &mut homes.borrow_mut().0;
            homes.retain(|other| other.strong_count() > 0);
            homes.push(Arc::downgrade(&home));
        });
        lock(&home.queue).is_thread_gone = listed.is_err();
        home
    }

    pub(super) fn is_here(&self) -> bool {
        self.thread == thread::current().id()
    }

    pub(super) fn push(&self, priority: Priority, errand: Errand) {
        let mut queue: MutexGuard<'_, Queue> = lock(&self.queue);
        if queue.is_thread_gone {
            drop(queue);
            return errand(false);
        }
        queue.arrivals += 1;
        let turn: (Reverse<Priority>, u64) = (Reverse(priority), queue.arrivals);
        queue.errands.insert(turn, errand);
        let wakers: BTreeMap<u64, Waker> = mem::take(&mut queue.wakers);
        drop(queue);
        wakers.into_values().for_each(|waker| _ = catching(|| waker.wake()));
    }

    pub(super) fn pop(&self) -> Option<Errand> {
        lock(&self.queue).errands.pop_first().map(|(_, errand)| errand)
    }

    /// Sets what the next errand to arrive will wake for one waiter.
    pub(super) fn set_waker(&self, waiter: u64, waker: Option<Waker>) {
        let mut queue: MutexGuard<'_, Queue> = lock(&self.queue);
        let old: Option<Waker> = queue.wakers.remove(&waiter);
        queue.wakers.extend(waker.map(|waker| (waiter, waker)));
        drop(queue);
        drop(old);
    }
}

type Finish<D, T> = Box<dyn Fn(D) -> Result<T, BoxError>>;

/// Turns what a loader has decoded into the asset, on the thread that made the stage: its home.
/// Give it to [`AssetsBuilder::staged_loader`](super::AssetsBuilder::staged_loader).
///
/// It runs when that thread calls [`Assets::update`](super::Assets::update), within the
/// [budget](super::AssetsBuilder::callback_budget), or waits for any load of the service. Only then
/// is the asset ready. A reload goes through it too. The closure must not itself wait for a load, which
/// may need the room in the memory budget that it holds: let the loader wait.
///
/// The closure need not be `Send`, though the stage is: a render thread can make one and send it to
/// the thread that builds the service. Put what must also die at home in a [`ThreadBound`].
///
/// ```
/// use ebbpool::assets::{Assets, BoxError, HomeStage, LoadContext, Loader, Memory};
/// use ebbpool::{PoolManager, ThreadBound};
/// use std::{cell::RefCell, rc::Rc};
///
/// struct Decoder;
///
/// impl Loader for Decoder {
///     type Asset = Vec<u32>;
///
///     fn load(&self, bytes: Vec<u8>, _: &LoadContext<'_>) -> Result<Vec<u32>, BoxError> {
///         Ok(bytes.into_iter().map(u32::from).collect())
///     }
/// }
///
/// struct Texture { width: usize, name: ThreadBound<usize> }
///
/// let gpu = Rc::new(RefCell::new(Vec::new())); // not `Send`, like a GL context
/// let upload = HomeStage::new(move |pixels: Vec<u32>| {
///     let (width, name) = (pixels.len(), ThreadBound::new(gpu.borrow().len()));
///     gpu.borrow_mut().push(pixels);
///     Ok(Texture { width, name })
/// });
///
/// let (files, manager) = (Memory::new(), PoolManager::new());
/// files.insert("hero.raw", [1, 2, 3]);
/// let assets = Assets::builder(&manager).source(files).staged_loader(Decoder, upload).build()?;
/// let hero = assets.load::<Texture>("hero.raw");
/// loop {
///     let frame = manager.enter();
///     assets.update(&frame);
///     if let Some(texture) = hero.get(&frame) {
///         break assert_eq!((texture.width, texture.name.get()), (3, Some(&0)));
///     }
///     frame.end();
/// }
/// # Ok::<(), BoxError>(())
/// ```
pub struct HomeStage<D: 'static, T: 'static> {
    pub(super) home: Arc<Home>,
    finish: ThreadBound<Finish<D, T>>,
}

impl<D, T> HomeStage<D, T> {
    /// A stage whose home is this thread. An error or a panic in `finish` fails that load alone.
    #[must_use]
    pub fn new(finish: impl Fn(D) -> Result<T, BoxError> + 'static) -> Self {
        Self { home: Home::of_this_thread(), finish: ThreadBound::new(Box::new(finish)) }
    }

    pub(super) fn finish(&self, decoded: D) -> Result<T, BoxError> {
        self.finish.get().expect("only its home thread runs an errand")(decoded)
    }
}

impl<D, T> fmt::Debug for HomeStage<D, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HomeStage").field("home", &self.home.thread).finish()
    }
}
