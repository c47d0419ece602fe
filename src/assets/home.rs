//! The last stage of a load, which runs on one of the program's threads: the stage's **home**.
//!
//! Each `HomeStage` has a `Home`, which is a queue of **errands**. An errand is a closure that runs the stage for
//! one asset. A worker pushes the errand when the loader returns. The home thread runs it when it runs its stages
//! or waits for a load. If the home thread exits, its remaining errands fail their loads.

use std::any::{Any, TypeId, type_name};
use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::Waker;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use super::entry::Value;
use super::error::{BoxError, LoadErrorKind};
use super::guarded::{catching, lock};
use super::priority::Priority;
use super::settings::Settings;
use crate::{Ref, ThreadBound};

/// A thread that waits for a load logs a warning if a home thread has left its errands unattended for this long.
const NEGLECT_LIMIT: Duration = Duration::from_secs(2);

/// A stage bound to one asset's decoded data. Calling it on the home thread makes the asset.
pub(super) type LastStage = Box<dyn FnOnce(&StageContext) -> Result<Value, BoxError> + Send>;

/// What a loader has made for one asset.
pub(super) enum LoaderProduct {
    Asset(Value),
    ForHome(Arc<Home>, LastStage),
}

/// The remaining work of a load. The argument is true on the home thread, and false if that thread has exited.
pub(super) type Errand = Box<dyn FnOnce(bool) + Send>;

type OnDue = Arc<dyn Fn() + Send + Sync>;

#[derive(Default)]
struct ErrandQueue {
    errands: BTreeMap<(Reverse<Priority>, u64), Errand>,
    /// How many errands have been pushed. It orders the errands that have the same priority.
    arrivals: u64,
    /// The wakers of the home thread's own waits for loads. They are woken to run each errand that arrives.
    wakers: BTreeMap<u64, Waker>,
    on_due: Option<OnDue>,
    /// When the queue last became non-empty or had an errand taken from it. `None` while it is empty.
    neglected_since: Option<Instant>,
    has_warned: bool,
    is_thread_gone: bool,
}

/// The loads that wait for one stage. It has a lock of its own, so that a frame does not wait for the workers.
pub(super) struct Home {
    thread: Thread,
    queue: Mutex<ErrandQueue>,
}

/// The cleanup that a home thread does when it exits.
struct ExitDuties {
    homes: Vec<Weak<Home>>,
    last_calls: Vec<Box<dyn FnOnce()>>,
}

thread_local! {
    static EXIT_DUTIES: RefCell<ExitDuties> =
        const { RefCell::new(ExitDuties { homes: Vec::new(), last_calls: Vec::new() }) };
    static IS_IN_STAGE: Cell<bool> = const { Cell::new(false) };
}

impl Drop for ExitDuties {
    fn drop(&mut self) {
        for home in self.homes.iter().filter_map(Weak::upgrade) {
            lock(&home.queue).is_thread_gone = true;
            while let Some(errand) = home.pop() {
                _ = catching(|| errand(false));
            }
        }
        for call in self.last_calls.drain(..) {
            _ = catching(call);
        }
    }
}

/// Runs `call` when this thread exits, or immediately if it is already exiting.
pub(super) fn at_thread_exit(call: impl FnOnce() + 'static) {
    let mut call: Option<Box<dyn FnOnce()>> = Some(Box::new(call));
    _ = EXIT_DUTIES.try_with(|duties| duties.borrow_mut().last_calls.extend(call.take()));
    if let Some(call) = call {
        call();
    }
}

/// Whether this thread is running a stage.
pub(super) fn is_in_stage() -> bool {
    IS_IN_STAGE.get()
}

impl Home {
    fn of_this_thread() -> Arc<Self> {
        let home = Arc::new(Self { thread: thread::current(), queue: Mutex::default() });
        let listed = EXIT_DUTIES.try_with(|duties| {
            let homes: &mut Vec<Weak<Self>> = &mut duties.borrow_mut().homes;
            homes.retain(|other| other.strong_count() > 0);
            homes.push(Arc::downgrade(&home));
        });
        lock(&home.queue).is_thread_gone = listed.is_err();
        home
    }

    fn is_here(&self) -> bool {
        self.thread.id() == thread::current().id()
    }

    pub(super) fn push(&self, priority: Priority, errand: Errand) {
        let mut queue: MutexGuard<'_, ErrandQueue> = lock(&self.queue);
        if queue.is_thread_gone {
            drop(queue);
            errand(false);
            return;
        }
        let was_empty: bool = queue.errands.is_empty();
        queue.arrivals += 1;
        let key: (Reverse<Priority>, u64) = (Reverse(priority), queue.arrivals);
        queue.errands.insert(key, errand);
        queue.neglected_since.get_or_insert_with(Instant::now);
        let wakers: BTreeMap<u64, Waker> = mem::take(&mut queue.wakers);
        drop(queue);

        for waker in wakers.into_values() {
            _ = catching(|| waker.wake());
        }
        if was_empty {
            self.call_if_due();
        }
    }

    fn pop(&self) -> Option<Errand> {
        let mut queue: MutexGuard<'_, ErrandQueue> = lock(&self.queue);
        let (_, errand) = queue.errands.pop_first()?;
        queue.neglected_since = (!queue.errands.is_empty()).then(Instant::now);
        Some(errand)
    }

    /// Calls the program's `on_due`, if an errand waits.
    fn call_if_due(&self) {
        let queue: MutexGuard<'_, ErrandQueue> = lock(&self.queue);
        let on_due: Option<OnDue> =
            if queue.errands.is_empty() { None } else { queue.on_due.clone() };
        drop(queue);
        if let Some(on_due) = on_due {
            _ = catching(&*on_due);
        }
    }

    /// Sets or clears the waker of `waiter`, which is woken when the next errand arrives.
    fn set_waker(&self, waiter: u64, waker: Option<Waker>) {
        let mut queue: MutexGuard<'_, ErrandQueue> = lock(&self.queue);
        let old: Option<Waker> = queue.wakers.remove(&waiter);
        if let Some(waker) = waker {
            queue.wakers.insert(waiter, waker);
        }
        drop(queue);
        drop(old);
    }
}

/// A service's stages.
#[derive(Default)]
pub(super) struct Stages {
    homes: Vec<Arc<Home>>,
    /// Each value is a `HomeStage<D, T>`, keyed by the `TypeId` of that type.
    by_type: HashMap<TypeId, Arc<dyn Any + Send + Sync>>,
}

impl Stages {
    pub(super) fn insert<D, T>(&mut self, stage: HomeStage<D, T>) -> Arc<HomeStage<D, T>> {
        self.homes.push(stage.home.clone());
        let stage = Arc::new(stage);
        self.by_type.insert(TypeId::of::<HomeStage<D, T>>(), stage.clone());
        stage
    }

    pub(super) fn send_home<D: Send + 'static, T: Send + Sync + 'static>(
        &self,
        decoded: D,
    ) -> Result<LoaderProduct, LoadErrorKind> {
        let stage = self.by_type.get(&TypeId::of::<HomeStage<D, T>>());
        let stage: Option<Arc<HomeStage<D, T>>> =
            stage.and_then(|stage| stage.clone().downcast().ok());
        let missing = LoadErrorKind::NoStage { type_name: type_name::<HomeStage<D, T>>() };
        Ok(stage.ok_or(missing)?.send_home(decoded))
    }

    /// The homes of the stages that belong to this thread.
    fn here(&self) -> impl Iterator<Item = &Home> {
        self.homes.iter().map(|home| &**home).filter(|home| home.is_here())
    }

    pub(super) fn has_any_here(&self) -> bool {
        self.here().next().is_some()
    }

    /// Runs one errand for each of this thread's stages that has any, and returns how many that was. Inside a stage
    /// it runs none, so stages never nest.
    pub(super) fn run_one_each(&self) -> usize {
        if IS_IN_STAGE.replace(true) {
            return 0;
        }
        let mut ran: usize = 0;
        for errand in self.here().filter_map(Home::pop) {
            _ = catching(|| errand(true));
            ran += 1;
        }
        IS_IN_STAGE.set(false);
        ran
    }

    /// Calls `on_due` for each of this thread's stages that still has errands.
    pub(super) fn call_if_due(&self) {
        self.here().for_each(Home::call_if_due);
    }

    /// Arranges for `waker` to be woken when the next errand for this thread arrives.
    pub(super) fn wake_for_errands(&self, waiter: u64, waker: &Waker) {
        self.here().for_each(|home| home.set_waker(waiter, Some(waker.clone())));
    }

    pub(super) fn forget_waiter(&self, waiter: u64) {
        self.homes.iter().for_each(|home| home.set_waker(waiter, None));
    }

    /// Warns, once for each stage, if a thread waits for a load while a home thread is not running its stages.
    pub(super) fn warn_of_neglect(&self, awaited: &Path) {
        for home in &self.homes {
            let mut queue: MutexGuard<'_, ErrandQueue> = lock(&home.queue);
            let is_neglected: bool =
                queue.neglected_since.is_some_and(|since| since.elapsed() >= NEGLECT_LIMIT);
            if is_neglected && !mem::replace(&mut queue.has_warned, true) {
                drop(queue);
                log::warn!(
                    "the wait for {awaited:?} may never end: a home stage has been due for {NEGLECT_LIMIT:?} on the \
                     thread {:?}, which is not running it. That thread must call `Assets::run_stages`, and \
                     `HomeStage::on_due` can wake it",
                    home.thread.name().unwrap_or("with no name")
                );
            }
        }
    }
}

/// Gives a [`HomeStage`] the path and settings of the asset that it is finishing.
pub struct StageContext {
    path: Arc<Path>,
    settings: Settings,
    /// Whether the load has settings that neither its loader nor this stage has read.
    has_unread_settings: Cell<bool>,
}

impl StageContext {
    pub(super) fn new(path: Arc<Path>, settings: Settings, has_unread_settings: bool) -> Self {
        Self { path, settings, has_unread_settings: Cell::new(has_unread_settings) }
    }

    /// Returns the asset's path within its source. A sub-asset's path ends with `#` and the label.
    #[must_use]
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the load's [settings](super::Assets::load_with_settings), if they are of type `S`.
    #[must_use]
    pub fn settings<S: 'static>(&self) -> Option<&S> {
        self.settings.get().inspect(|_| self.has_unread_settings.set(false))
    }

    /// The type of the settings, if nothing has read them.
    pub(super) fn unread_settings(&self) -> Option<&'static str> {
        self.settings.type_name().filter(|_| self.has_unread_settings.get())
    }
}

impl fmt::Debug for StageContext {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("StageContext").field("path", &self.path).finish_non_exhaustive()
    }
}

type Finish<D, T> = Box<dyn Fn(D, &StageContext) -> Result<T, BoxError>>;

/// Turns what a loader has decoded into the asset, on the thread that made the stage: its home.
/// Give it to [`AssetsBuilder::staged_loader`](super::AssetsBuilder::staged_loader), or for sub-assets to
/// [`AssetsBuilder::stage`](super::AssetsBuilder::stage).
///
/// The stage runs when its home thread calls [`Assets::run_stages`](super::Assets::run_stages) or
/// [`Assets::update`](super::Assets::update), or waits for any load of the service. The asset is ready only after
/// that, and a reload goes through the stage too. A stage cannot itself wait for a load: let the loader wait.
///
/// The stage is `Send` even if its closure is not, so a render thread can create a stage and send it to the thread
/// that builds the service. If part of the asset must also be dropped on the home thread, wrap that part in a
/// [`ThreadBound`].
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
    home: Arc<Home>,
    finish: ThreadBound<Finish<D, T>>,
}

impl<D, T> HomeStage<D, T> {
    /// Creates a stage whose home is the current thread. An error or a panic in `finish` fails only that load.
    #[must_use]
    pub fn new(finish: impl Fn(D) -> Result<T, BoxError> + 'static) -> Self {
        Self::with_context(move |decoded, _| finish(decoded))
    }

    /// Like `new`, but `finish` also receives the asset's path and settings.
    ///
    /// ```
    /// use ebbpool::assets::HomeStage;
    ///
    /// let upload = HomeStage::with_context(|pixels: Vec<u8>, asset| {
    ///     Ok(format!("{} bytes of {:?}", pixels.len(), asset.path()))
    /// });
    /// ```
    #[must_use]
    pub fn with_context(
        finish: impl Fn(D, &StageContext) -> Result<T, BoxError> + 'static,
    ) -> Self {
        Self { home: Home::of_this_thread(), finish: ThreadBound::new(Box::new(finish)) }
    }

    /// Sets a function that the service calls when this stage has work, so that the home thread can sleep until
    /// then. Once woken, that thread should call [`Assets::run_stages`](super::Assets::run_stages), which calls
    /// `wake` again if it runs out of time with work left. `wake` may run on any thread, and must not block.
    ///
    /// `wake` is not called when a [`ThreadBound`] is sent back to the home thread, as after an eviction. To free those
    /// values promptly, also call `run_stages` once for each frame that the thread draws.
    ///
    /// ```
    /// use ebbpool::assets::HomeStage;
    ///
    /// let (wake, wakings) = std::sync::mpsc::channel();
    /// let upload = HomeStage::new(|pixels: Vec<u8>| Ok(pixels.len())).on_due(move || _ = wake.send(()));
    /// ```
    #[must_use]
    pub fn on_due(self, wake: impl Fn() + Send + Sync + 'static) -> Self {
        let _earlier: Option<OnDue> = lock(&self.home.queue).on_due.replace(Arc::new(wake));
        self
    }
}

impl<D: Send, T: Send + Sync> HomeStage<D, T> {
    pub(super) fn send_home(self: &Arc<Self>, decoded: D) -> LoaderProduct {
        let stage: Arc<Self> = self.clone();
        let finish = move |context: &StageContext| -> Result<Value, BoxError> {
            let finish: &Finish<D, T> =
                stage.finish.get().expect("only its home thread runs an errand");
            Ok(Box::new(Ref::new(finish(decoded, context)?)))
        };
        LoaderProduct::ForHome(self.home.clone(), Box::new(finish))
    }
}

impl<D, T> fmt::Debug for HomeStage<D, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HomeStage").field("home", &self.home.thread.id()).finish()
    }
}
