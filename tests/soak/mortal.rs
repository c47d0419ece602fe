//! An object that accounts for its own death, and the managers that it lives in.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use ebbpool::{
    AutoreleasePool, Frame, Key, OptionSlot, PoolManager, Ref, SharedPool, Slot, ThreadBound, Weak,
};
use gettid::gettid;

/// How many objects, and the sum of their random ids, so that a leak cannot offset a second death.
/// Relaxed, so that it hides no race from ThreadSanitizer.
pub struct Census(AtomicU64, AtomicU64);

impl Census {
    fn add(&self, id: u64) {
        self.0.fetch_add(1, Relaxed);
        self.1.fetch_add(id, Relaxed);
    }

    pub fn read(&self) -> (u64, u64) {
        (self.0.load(Relaxed), self.1.load(Relaxed))
    }
}

pub static BORN: Census = Census(AtomicU64::new(0), AtomicU64::new(0));
pub static DIED: Census = Census(AtomicU64::new(0), AtomicU64::new(0));
pub static PANICS: AtomicU64 = AtomicU64::new(0);
pub static UPDATES: AtomicU64 = AtomicU64::new(0);
/// The `ThreadBound` values that have not been destroyed.
pub static HOMEBODIES: AtomicUsize = AtomicUsize::new(0);

/// A hold, a key of its frame, and the id that the key must open to.
pub type DrawList = (Frame, Key<Mortal>, u64);

/// A plain value that is full of one byte. Only a `Weak` may be left of it.
pub type Ballast = (u8, Weak<[u8]>, Option<Ref<[u8]>>);

pub struct World {
    pub manager: PoolManager,
    pub hot: OptionSlot<Mortal>,
    /// Always published together, with one object.
    pub pair: [OptionSlot<Mortal>; 2],
    /// Only ever updated, by one.
    pub updates: Slot<u64>,
    pub shared: Slot<SharedPool>,
    pub watched: Mutex<Weak<Mortal>>,
    /// Plain survivors, which any thread may free.
    pub ballast: Mutex<Vec<Ballast>>,
    /// Objects in blocks of their own, each full of this byte.
    pub blocks: Mutex<(u8, Vec<Ref<[u8]>>)>,
    pub in_flight: Mutex<Option<DrawList>>,
}

impl World {
    fn new(manager: PoolManager) -> Self {
        let slot = || -> OptionSlot<Mortal> { OptionSlot::new(&manager, None) };
        let hot = slot();
        let pair = [slot(), slot()];
        Self {
            updates: Slot::new(&manager, Ref::new(0)),
            shared: Slot::new(&manager, Ref::default()),
            manager,
            hot,
            pair,
            watched: Mutex::default(),
            ballast: Mutex::default(),
            blocks: Mutex::default(),
            in_flight: Mutex::default(),
        }
    }

    pub fn empty(&self) {
        for slot in self.pair.iter().chain([&self.hot]) {
            slot.store(None);
        }
        self.shared.store(Ref::default());
        *self.ballast.lock().unwrap() = Vec::new();
        *self.blocks.lock().unwrap() = (0, Vec::new());
        *self.watched.lock().unwrap() = Weak::new();
        *self.in_flight.lock().unwrap() = None;
    }
}

pub static WORLDS: LazyLock<[World; 3]> = LazyLock::new(|| {
    let settings = PoolManager::builder();
    let global = settings.clone().build_global().unwrap().clone();
    let budgeted =
        settings.clone().drain_budget(Duration::from_micros(50)).max_held_frames(2).build();
    [global, budgeted, settings.parallel_drain(true).build()].map(World::new)
});

struct Planned;

/// Lets only a destructor's planned panic pass.
pub fn survive(work: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(work)) {
        assert!(payload.is::<Planned>());
        PANICS.fetch_add(1, Relaxed);
    }
}

/// A drain keeps only its first panic, so a failed check must not be one.
pub fn require(holds: bool, otherwise: &str) {
    if !holds {
        eprintln!("{otherwise}");
        std::process::abort();
    }
}

/// It has the system's id of its thread, since std's may change while a thread exits.
struct Homebody(u64);

impl Drop for Homebody {
    fn drop(&mut self) {
        require(self.0 == gettid(), "a ThreadBound died away from home");
        HOMEBODIES.fetch_sub(1, Relaxed);
    }
}

pub struct Mortal {
    id: u64,
    /// The id's complement, until it dies.
    seal: u64,
    _child: Option<Ref<Mortal>>,
    _homebody: Option<ThreadBound<Homebody>>,
}

impl Mortal {
    pub fn new(id: u64, child: Option<Ref<Self>>) -> Self {
        BORN.add(id);
        Self { id, seal: !id, _child: child, _homebody: None }
    }

    pub fn bound_to_this_thread(mut self) -> Self {
        HOMEBODIES.fetch_add(1, Relaxed);
        self._homebody = Some(ThreadBound::new(Homebody(gettid())));
        self
    }

    pub fn id(&self) -> u64 {
        require(self.seal == !self.id, "an object was used after its death");
        self.id
    }
}

impl Drop for Mortal {
    fn drop(&mut self) {
        DIED.add(self.id());
        self.seal = 0;
        std::hint::black_box(&self.seal);
        let mut random = fastrand::Rng::with_seed(self.id);
        let world = &WORLDS[random.usize(..3)];
        let heir_id = random.u64(..);
        let heir = || -> Ref<Self> { Ref::new(Self::new(heir_id, None)) };
        match random.u32(..256) {
            0 => panic::resume_unwind(Box::new(Planned)),
            1 => Ref::autorelease(heir()),
            2 => world.manager.retire(heir()),
            3 => _ = AutoreleasePool::new().autorelease(heir()),
            4 => _ = world.manager.enter().autorelease(heir()),
            5 => world.hot.store(Some(heir())),
            6 => _ = world.manager.advance(),
            _ => {}
        }
    }
}
