//! What one thread does, from its start to its exit.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ebbpool::{AutoreleasePool, Borrowed, Deferred, Pool, Publication, RealtimeHandle, Ref, Weak};
use fastrand::Rng;

use crate::mortal::{DrawList, Mortal, UPDATES, WORLDS, World, require, survive};

/// Guards that are still on the stack when the thread exits.
struct Leftovers(Vec<AutoreleasePool>);

impl Drop for Leftovers {
    fn drop(&mut self) {
        survive(|| self.0.clear());
    }
}

thread_local! {
    static LEFTOVERS: RefCell<Leftovers> = const { RefCell::new(Leftovers(Vec::new())) };
}

pub fn live(seed: u64) {
    // Set first, so that it is destroyed after the library's own thread-locals on most systems.
    LEFTOVERS.with(|_| ());
    let mut worker = Worker {
        random: Rng::with_seed(seed),
        guards: Vec::new(),
        kept: Vec::new(),
        realtime: WORLDS[seed as usize % 3].manager.realtime(2),
    };
    for _ in 0..worker.random.u32(100..1500) {
        survive(|| worker.act());
    }
    LEFTOVERS.with_borrow_mut(|leftovers| leftovers.0.append(&mut worker.guards));
    survive(|| drop(worker));
}

struct Worker {
    random: Rng,
    guards: Vec<AutoreleasePool>,
    kept: Vec<Ref<Mortal>>,
    realtime: RealtimeHandle,
}

fn mortal(random: &mut Rng) -> Mortal {
    Mortal::new(random.u64(..), None)
}

/// Pools some objects, checks that each is still itself, and returns one.
fn fill<'a>(pool: &'a Pool, random: &mut Rng) -> Borrowed<'a, Mortal> {
    let mut made: Vec<(Borrowed<'a, Mortal>, u64)> = Vec::new();
    for _ in 0..random.u32(1..60) {
        let id = random.u64(..);
        let child = random.bool().then(|| Ref::new_in(mortal(random), pool));
        made.push((pool.create(Mortal::new(id, child)), id));
    }
    pool.create_slice((0..random.u32(..4)).map(|_| Ref::new(mortal(random))));
    require(made.iter().all(|(object, id)| object.id() == *id), "memory was given out twice");
    made[0].0
}

/// Pools plain values of every size, and swaps one of them for one that another thread left.
fn leave_ballast(pool: &Pool, world: &World, random: &mut Rng) {
    let byte = random.u8(..);
    let mut make = || -> Borrowed<'_, [u8]> {
        let largest: usize = random.choice([40, 40, 600, 4500]).unwrap();
        pool.create_slice(vec![byte; random.usize(..largest)])
    };
    let made: [Borrowed<'_, [u8]>; 8] = std::array::from_fn(|_| make());
    // This often fits no hole, and overflows into a block.
    pool.create((mortal(random), [byte; 3500]));
    let kept = random.choice(made).unwrap();
    let mut ballast = world.ballast.lock().unwrap();
    ballast.push((byte, Borrowed::downgrade(kept), random.bool().then(|| kept.retain())));
    if ballast.len() > 200 {
        let (byte, weak, _strong) = ballast.swap_remove(random.usize(..200));
        drop(ballast);
        let is_whole = |bytes: Ref<[u8]>| bytes.iter().all(|&each| each == byte);
        require(weak.upgrade().is_none_or(is_whole), "a survivor was overwritten");
    }
}

/// Makes enough blocks of one size to fill free lists, and swaps them for those that another thread made.
fn trade_blocks(world: &World, random: &mut Rng) {
    let byte = random.u8(..);
    let len: usize = random.choice([8, 200, 3000]).unwrap();
    let made: Vec<Ref<[u8]>> = (0..random.u32(..100)).map(|_| vec![byte; len].into()).collect();
    let (byte, theirs) = std::mem::replace(&mut *world.blocks.lock().unwrap(), (byte, made));
    let is_whole = |block: &Ref<[u8]>| block.first() == Some(&byte) && block.last() == Some(&byte);
    require(theirs.iter().all(is_whole), "a block was given out twice");
}

fn draw(list: Option<DrawList>) {
    if let Some((frame, key, id)) = list {
        require(frame.get(key).map(|object| object.id()) == Some(id), "a key lost its object");
    }
}

impl Worker {
    fn object(&mut self) -> Ref<Mortal> {
        match self.random.choice(&self.kept) {
            Some(kept) if self.random.bool() => kept.clone(),
            _ => Ref::new(mortal(&mut self.random)),
        }
    }

    fn keep(&mut self, object: Ref<Mortal>) {
        // Reading the id checks that the object is alive.
        object.id();
        self.kept.push(object);
        if self.kept.len() > 16 {
            self.kept.swap_remove(self.random.usize(..16));
        }
    }

    fn act(&mut self) {
        let world = &WORLDS[self.random.usize(..WORLDS.len())];
        match self.random.u32(..27) {
            0..6 => self.run_frame(world),
            6..9 => {
                let guard = AutoreleasePool::new();
                let object = fill(&guard, &mut self.random).retain();
                self.keep(object);
                self.guards.push(guard);
                if self.guards.len() > 3 {
                    drop(self.guards.remove(self.random.usize(..4)));
                }
            }
            9 => Ref::autorelease(self.object()),
            10 => {
                let _attached = world.manager.attach();
                Ref::autorelease(self.object());
            }
            11 => world.hot.store(Some(self.object())),
            12 => {
                let mut both = Publication::new(&world.manager);
                let object = self.object();
                for slot in &world.pair {
                    both.store_option(slot, Some(object.clone()));
                }
                both.commit();
            }
            13 => {
                if let Some(object) = world.hot.load_ref() {
                    self.keep(object);
                }
            }
            14 => {
                let object = self.object();
                let other: Weak<Mortal> =
                    std::mem::replace(&mut world.watched.lock().unwrap(), Ref::downgrade(&object));
                if let Some(object) = other.upgrade() {
                    self.keep(object);
                }
            }
            15 => {
                let link = |child, _| Some(Ref::new(Mortal::new(self.random.u64(..), child)));
                drop(Deferred::new(&world.manager, (0..200).fold(None, link)));
            }
            16 => world.manager.retire_each(Vec::from_iter((0..50).map(|_| self.object()))),
            17 => world.manager.retire(Ref::new(mortal(&mut self.random).bound_to_this_thread())),
            18 => _ = Ref::try_unwrap(self.object()).map(|value| value.id()),
            19 => {
                world.updates.update(|old| Ref::new(old + 1));
                UPDATES.fetch_add(1, Relaxed);
            }
            20 => {
                if let Some(old) = world.hot.swap(Some(self.object())) {
                    self.keep(old);
                }
            }
            21 => {
                let object = self.object();
                world.manager.defer(move || _ = object.id());
            }
            22 => {
                let object = self.object();
                if let Err(refused) = self.realtime.try_retire(object) {
                    self.keep(refused);
                }
            }
            23 if self.random.bool() => {
                leave_ballast(world.manager.enter().pool(), world, &mut self.random)
            }
            23 => leave_ballast(&AutoreleasePool::new(), world, &mut self.random),
            24 => trade_blocks(world, &mut self.random),
            25 => self.use_shared_pool(world),
            _ if self.random.u32(..8) == 0 => _ = world.manager.flush(),
            _ => _ = world.manager.advance(),
        }
    }

    /// Fills the world's shared pool, and sometimes replaces it. Its last user or a barrier then drains it.
    fn use_shared_pool(&mut self, world: &World) {
        let shared = world.shared.load_ref();
        let object: &Borrowed<'_, Mortal> = shared.alloc(fill(shared.pool(), &mut self.random));
        self.keep(object.retain());
        if self.random.u32(..8) == 0 {
            world.shared.store(Ref::default());
        }
    }

    fn run_frame(&mut self, world: &World) {
        let frame = world.manager.enter();
        let id_of = |object: Borrowed<'_, Mortal>| -> u64 { object.id() };
        let lent = [
            world.hot.load(&frame),
            world.pair[0].load(&frame),
            Some(fill(frame.pool(), &mut self.random)),
        ];
        let ids = lent.map(|object| object.map(id_of));
        // Now and then, hold the frame for longer than the barrier's timeout.
        if self.random.u32(..100_000) == 0 {
            std::thread::sleep(Duration::from_millis(1100));
        }
        let object = self.object();
        let key = frame.key(Ref::borrowed(&object));
        let list = (frame.clone(), key, object.id());
        drop(object);
        let earlier: Option<DrawList> = std::mem::replace(
            &mut world.in_flight.lock().unwrap(),
            self.random.bool().then_some(list),
        );
        draw(earlier);
        require(lent.map(|object| object.map(id_of)) == ids, "a lent object was replaced");
        require(world.pair[1].load(&frame).map(id_of) == ids[1], "a frame saw a mix");
        if self.random.bool() {
            frame.end();
        }
    }
}
