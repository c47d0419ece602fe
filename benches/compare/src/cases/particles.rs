//! A whole workload, written twice: particles move on rayon, and a draw list that points at shared,
//! replaceable textures crosses to a render thread, which may be two frames behind.

use std::hint::black_box;
use std::sync::{Arc, mpsc};

use arc_swap::ArcSwap;
use ebbpool::{Frame, Key, PoolManager, Ref, Slot};
use rayon::prelude::*;

use crate::harness::{emit, quantile, rounds, time};
use crate::payload::{Payload, Value};

const PARTICLES: usize = 50_000;
const TEXTURES: usize = 16;
const FRAMES: usize = 200;
/// A texture is reloaded this often.
const RELOAD_FRAMES: usize = 50;

struct Texture(Vec<u8>);

impl Texture {
    fn load(seed: usize) -> Self {
        Self(vec![seed as u8; 256 * 256 * 4])
    }
}

struct Particle {
    position: [f32; 2],
    velocity: [f32; 2],
    texture: usize,
    glows: bool,
}

impl Particle {
    fn step(&mut self) -> [f32; 2] {
        self.velocity[1] -= 0.01;
        self.position = [0, 1].map(|axis| self.position[axis] + self.velocity[axis]);
        if self.position[1] < 0.0 {
            self.velocity[1] = self.velocity[1].abs();
        }
        self.position
    }
}

/// One particle in four has a light, which is an object of its own that lives for the frame.
struct Draw<T, L> {
    position: [f32; 2],
    texture: T,
    light: Option<L>,
}

fn shade(position: [f32; 2], texture: &Texture, light: Option<&Payload>) -> u64 {
    u64::from(texture.0[position[0] as usize % 1024]) + light.map_or(0, Payload::read)
}

/// Runs the frames, and returns each one's milliseconds on the simulation's thread.
fn simulate<M: Send>(
    mut frame: impl FnMut(usize, &mut [Particle], &mpsc::SyncSender<M>),
    render: impl Fn(M) -> u64 + Send,
) -> Vec<f64> {
    let particle = |n: usize| Particle {
        position: [n as f32 % 640.0, 100.0],
        velocity: [0.1, n as f32 % 3.0],
        texture: n % TEXTURES,
        glows: n.is_multiple_of(4),
    };
    let mut particles: Vec<Particle> = (0..PARTICLES).map(particle).collect();
    std::thread::scope(|scope| {
        let (sender, lists) = mpsc::sync_channel::<M>(1);
        scope.spawn(move || lists.iter().for_each(|list| _ = black_box(render(list))));
        (0..FRAMES)
            .map(|number| time(|| frame(number, &mut particles, &sender)).as_secs_f64() * 1e3)
            .collect()
    })
}

fn with_arc() -> Vec<f64> {
    type List = Vec<Draw<Arc<Texture>, Arc<Payload>>>;
    let slots: [ArcSwap<Texture>; TEXTURES] =
        std::array::from_fn(|n| ArcSwap::from_pointee(Texture::load(n)));
    let frame = |number: usize, particles: &mut [Particle], renderer: &mpsc::SyncSender<List>| {
        if number.is_multiple_of(RELOAD_FRAMES) {
            slots[number % TEXTURES].store(Arc::new(Texture::load(number)));
        }
        let textures: [Arc<Texture>; TEXTURES] = slots.each_ref().map(ArcSwap::load_full);
        let draw = |particle: &mut Particle| Draw {
            position: particle.step(),
            texture: textures[particle.texture].clone(),
            light: particle.glows.then(|| Arc::new(Payload::new(1))),
        };
        renderer.send(particles.par_iter_mut().map(draw).collect()).unwrap();
    };
    simulate(frame, |list| {
        list.iter().map(|draw| shade(draw.position, &draw.texture, draw.light.as_deref())).sum()
    })
}

fn with_ebbpool() -> Vec<f64> {
    type List = (Frame, Vec<Draw<Key<Texture>, Key<Payload>>>);
    let manager = PoolManager::builder().max_held_frames(2).build();
    let slots: [Slot<Texture>; TEXTURES] =
        std::array::from_fn(|n| Slot::new(&manager, Ref::new(Texture::load(n))));
    let frame = |number: usize, particles: &mut [Particle], renderer: &mpsc::SyncSender<List>| {
        let frame: Frame = manager.enter();
        if number.is_multiple_of(RELOAD_FRAMES) {
            slots[number % TEXTURES].store(Ref::new(Texture::load(number)));
        }
        let textures: [Key<Texture>; TEXTURES] =
            slots.each_ref().map(|slot| frame.key(slot.load(&frame)));
        let draw = |particle: &mut Particle| Draw {
            position: particle.step(),
            texture: textures[particle.texture],
            light: particle.glows.then(|| frame.insert(Payload::new(1))),
        };
        renderer.send((frame.clone(), particles.par_iter_mut().map(draw).collect())).unwrap();
        frame.end();
    };
    simulate(frame, |(frame, list)| {
        let render = |draw: &Draw<Key<Texture>, Key<Payload>>| -> u64 {
            let light = draw.light.and_then(|light| frame.get(light));
            shade(draw.position, &frame.get(draw.texture).unwrap(), light.as_deref())
        };
        list.iter().map(render).sum()
    })
}

pub fn run() {
    let mut times: [Vec<f64>; 2] = Default::default();
    for _ in 0..rounds(5) {
        times[0].extend(with_ebbpool());
        times[1].extend(with_arc());
    }
    for (name, share) in [("p50", 0.5), ("p99", 0.99), ("worst", 1.0)] {
        let figures =
            ["ebbpool", "Arc"].into_iter().zip(times.iter().map(|times| quantile(times, share)));
        emit(&format!("Particles, {name} frame"), "ms", figures, Vec::new());
    }
}
