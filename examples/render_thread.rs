//! A render thread that runs two frames behind the simulation.
//!
//! Each draw list is made of keys, and is sent down a channel together with its `Frame`. So no reference count changes
//! for each sprite, and a texture that is replaced lives until the last frame that saw it is drawn.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use ebbpool::{Borrowed, Frame, Key, PoolManager, Publication, Ref, Slot};
use rayon::prelude::*;

const FRAMES_BEHIND: usize = 2;

struct Texture {
    version: u64,
}

impl Drop for Texture {
    fn drop(&mut self) {
        println!("  texture {} is freed", self.version);
    }
}

struct Sprite {
    x: f32,
    texture: Key<Texture>,
}

struct DrawList {
    frame: Frame,
    sprites: Vec<Key<Sprite>>,
}

fn draw(DrawList { frame, sprites }: DrawList) {
    let open = |&key: &Key<Sprite>| frame.get(key).expect("the key is of this frame");
    let on_screen: usize = sprites.iter().map(open).filter(|sprite| sprite.x.abs() < 0.5).count();
    let texture: Borrowed<'_, Texture> =
        frame.get(open(&sprites[0]).texture).expect("the key is of this frame");
    println!("drew frame {}: {on_screen} sprites, texture {}", frame.number(), texture.version);
} // Dropping the frame lets the next barrier drain it.

fn render(lists: Receiver<DrawList>) {
    let mut in_flight: VecDeque<DrawList> = VecDeque::new();
    for list in lists {
        in_flight.push_back(list);
        if in_flight.len() > FRAMES_BEHIND {
            in_flight.pop_front().into_iter().for_each(draw);
        }
    }
    in_flight.into_iter().for_each(draw);
}

fn main() {
    // The barrier waits for the renderer only if that falls further behind than this.
    let manager = PoolManager::builder().max_held_frames(FRAMES_BEHIND).build();
    let texture = Slot::new(&manager, Ref::new(Texture { version: 1 }));
    let (sender, lists): (SyncSender<DrawList>, Receiver<DrawList>) = mpsc::sync_channel(1);
    let renderer: JoinHandle<()> = thread::spawn(move || render(lists));

    for tick in 0..8 {
        let frame: Frame = manager.enter();
        let emit = |index: u32| -> Key<Sprite> {
            let x = (index as f32 * 0.37 + tick as f32).sin();
            frame.insert(Sprite { x, texture: frame.key(texture.load(&frame)) })
        };
        let sprites: Vec<Key<Sprite>> = (0..10_000).into_par_iter().map(emit).collect();
        sender.send(DrawList { frame: frame.clone(), sprites }).expect("the renderer is running");
        if tick == 3 {
            let mut reload = Publication::new(&manager);
            reload.store(&texture, Ref::new(Texture { version: 2 }));
            reload.commit();
        }
        frame.end();
    }
    drop(sender);
    renderer.join().expect("the renderer does not panic");
}
