//! The scene: a tree of shoals, kelp and bubbles.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use ebbpool::assets::{Assets, Event, Handle, Image};
use ebbpool::director::{Context, Scene};
use ebbpool::scene::Node;
use ebbpool::{Frame, Ref};

use crate::canvas::{Canvas, Quad};

/// Positions are fractions of the window, relative to the parent.
struct Sprite {
    image: Option<Handle<Image>>,
    start: [f32; 2],
    /// Each second. What drifts off one edge comes back at the other.
    drift: [f32; 2],
}

impl Sprite {
    fn position(&self, seconds: f32) -> [f32; 2] {
        let along = |axis: usize| -> f32 {
            let moved: f32 = self.start[axis] + self.drift[axis] * seconds;
            if self.drift[axis] == 0.0 { moved } else { (moved + 0.2).rem_euclid(1.4) - 0.2 }
        };
        let sway: f32 = (seconds * 1.5 + self.start[0] * 60.0).sin() * 0.008;
        [along(0), along(1) + sway]
    }
}

/// Evenly scattered points, from 0 to 1.
fn scatter(index: u32) -> [f32; 2] {
    [0.754_877_7, 0.569_840_3].map(|step: f32| (0.3 + step * index as f32).fract())
}

fn populate(assets: &Assets) -> Ref<Node<Sprite>> {
    let root: Ref<Node<Sprite>> =
        Node::new(Sprite { image: None, start: [0.0; 2], drift: [0.0; 2] });
    let add = |parent: &Node<Sprite>, file: Option<&str>, start: [f32; 2], drift: [f32; 2]| {
        let image: Option<Handle<Image>> = file.map(|file| assets.load(file));
        let node: Ref<Node<Sprite>> = Node::new(Sprite { image, start, drift });
        parent.add_child(&node).expect("a new node has no parent");
        node
    };
    for [x, y] in (0..16).map(scatter) {
        add(&root, Some("kelp.png"), [x, 0.82 + y * 0.15], [0.0; 2]);
    }
    let kinds: [(&str, u32, f32); 3] =
        [("sardine.png", 18, 0.09), ("tang.png", 6, 0.06), ("clownfish.png", 3, 0.04)];
    for (index, (file, fish, speed)) in (0..7).zip(kinds.into_iter().cycle()) {
        let start: [f32; 2] = [index as f32 * 0.2, 0.18 + scatter(index)[1] * 0.5];
        let shoal: Ref<Node<Sprite>> = add(&root, None, start, [speed, 0.0]);
        for [x, y] in (index..index + fish).map(scatter) {
            add(&shoal, Some(file), [(x - 0.5) * 0.24, (y - 0.5) * 0.3], [0.0; 2]);
        }
    }
    for [x, y] in (20..60).map(scatter) {
        add(&root, Some("bubble.png"), [x, y * 1.4], [0.0, -0.08 - x * 0.05]);
    }
    root
}

pub struct TidePool {
    canvas: Canvas,
    assets: Assets,
    events: Receiver<Event>,
    root: Ref<Node<Sprite>>,
    age: Duration,
}

impl TidePool {
    pub fn new(canvas: Canvas, assets: Assets) -> Self {
        let events: Receiver<Event> = assets.subscribe();
        Self { canvas, events, root: populate(&assets), assets, age: Duration::ZERO }
    }
}

impl Scene for TidePool {
    fn update(&mut self, _: &Context<'_>, delta: Duration) {
        self.age += delta;
    }

    fn draw(&mut self, context: &Context<'_>) {
        let frame: &Frame = context.frame();
        self.assets.update(frame);
        self.events.try_iter().for_each(|event| println!("{event:?}"));

        let (width, height): (f32, f32) = self.canvas.size().cast::<f32>().into();
        let mut quads: Vec<Quad<'_>> = Vec::new();
        self.root.walk([0.0; 2], |node, parent: &[f32; 2]| {
            let own: [f32; 2] = node.data().position(self.age.as_secs_f32());
            let [x, y]: [f32; 2] = [parent[0] + own[0], parent[1] + own[1]];
            if let Some(image) = node.data().image.as_ref().and_then(|image| image.get(frame)) {
                // What a handle lends borrows the handle. Its key is good for the whole frame.
                let image = frame.get(frame.key(image)).expect("the key is of this frame");
                quads.push(Quad { image, centre: [x * width, y * height] });
            }
            Some([x, y])
        });
        if let Err(error) = self.canvas.present(&quads) {
            eprintln!("cannot draw: {error}");
            context.end();
        }
    }
}
