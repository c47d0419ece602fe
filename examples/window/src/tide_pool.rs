//! The scenes: a level of shoals, kelp and bubbles, and a pause menu over it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use ebbpool::Ref;
use ebbpool::assets::{Handle, LoadedFolder};
use ebbpool::director::{Context, Scene};
use ebbpool::scene::{Node, Schedule, Scheduler};

use crate::canvas::{Canvas, Texture};

#[derive(Clone)]
pub struct Game {
    pub canvas: Rc<RefCell<Canvas>>,
    pub sprites: Handle<LoadedFolder<Texture>>,
}

/// A node whose data is the name of an image in the sprite folder, and a position. The position is relative to the
/// parent node, in fractions of the window's size.
type Sprite = Node<(&'static str, Mutex<[f32; 2]>)>;

fn spawn(parent: &Sprite, file: &'static str, at: [f32; 2], z_order: i32) -> Ref<Sprite> {
    let node = Node::new((file, Mutex::new(at)));
    parent.add_child_with_z(&node, z_order).expect("a new node has no parent");
    node
}

/// Adds a job that moves `node` along `axis`. A node that drifts off one edge comes back at the other.
fn drift(jobs: &Scheduler, node: &Sprite, axis: usize, speed: f32) {
    jobs.add_for(node, Schedule::every_frame(), move |node, turn| {
        let at: &mut f32 = &mut node.data().1.lock().unwrap()[axis];
        *at = (*at + speed * turn.delta().as_secs_f32() + 0.2).rem_euclid(1.4) - 0.2;
    });
}

/// Evenly scattered points, from 0 to 1.
fn scatter(index: u32) -> [f32; 2] {
    [0.754_877_7, 0.569_840_3].map(|step: f32| (0.3 + step * index as f32).fract())
}

/// The game, the level's number, and the root of its sprites. Its jobs stand still under the pause menu.
pub struct Level(pub Game, pub u32, pub Ref<Sprite>);

impl Scene for Level {
    fn enter(&mut self, context: &Context<'_>) {
        let Self(_, number, ref root) = *self;
        if !root.enter(|_, _| ()) {
            return; // The pause menu has closed, and the level still has its sprites and its jobs.
        }
        let kelp = (0..16).map(scatter).map(|[x, y]| [x, 0.8 + y * 0.15]);
        kelp.for_each(|at| _ = spawn(root, "kelp.png", at, 1));
        let kind = ["sardine.png", "tang.png", "clownfish.png"][number as usize % 3];
        for [x, y] in (number..number + 6).map(scatter) {
            let shoal = spawn(root, "", [x, 0.2 + y * 0.5], 0);
            let fish = (0..7).map(scatter).map(|[x, y]| [x * 0.2, y * 0.3 - 0.15]);
            fish.for_each(|at| _ = spawn(&shoal, kind, at, 0));
            drift(context.scene_scheduler(), &shoal, 0, 0.04 + y * 0.05);
        }
        let [short, long] = [5, 8].map(|seconds| Schedule::once(Duration::from_secs(seconds)));
        let (mut places, often) = ((0..).map(scatter), Schedule::every(Duration::from_millis(150)));
        context.add_scene_job(often, move |level: &mut Self, _, turn| {
            let bubble = spawn(&level.2, "bubble.png", [places.next().unwrap()[0], 1.0], 2);
            drift(turn.scheduler(), &bubble, 1, -0.2);
            turn.scheduler().add_for(&bubble, short, |bubble, _| bubble.cleanup());
        });
        context.add_scene_job(long, |Self(game, number, _): &mut Self, context, _| {
            context.run_with_scene(Self(game.clone(), *number + 1, Node::new(Default::default())));
        });
    }

    fn draw(&mut self, context: &Context<'_>) {
        let (Self(game, number, root), frame) = (&*self, context.frame());
        let (mut canvas, tint) = (game.canvas.borrow_mut(), number % 3 * 0x18_0000);
        canvas.wash(|_, y| 0xff10_b5cf + tint - y as u32 / 3 * 0x0101);
        let Some(sprites) = game.sprites.get(frame) else { return };
        let place = |node: &Sprite, parent: &[f32; 2]| {
            Some([0, 1].map(|axis| parent[axis] + node.data().1.lock().unwrap()[axis]))
        };
        root.visit_with([0.0; 2], place, |node, at| {
            let texture = sprites.get(node.data().0).and_then(|file| file.get(frame));
            texture.into_iter().for_each(|texture| canvas.paint(&texture, *at));
        });
    }
}

/// A pause sign that pulses. The number is the seconds since the menu opened.
pub struct PauseMenu(pub Game, pub f32);

impl Scene for PauseMenu {
    fn enter(&mut self, context: &Context<'_>) {
        context.add_scene_job(Schedule::every_frame(), |menu: &mut Self, _, turn| {
            menu.1 += turn.delta().as_secs_f32();
        });
    }

    fn draws_below(&self) -> bool {
        true
    }

    fn draw(&mut self, _: &Context<'_>) {
        let size = (50.0 + 15.0 * (self.1 * 4.0).sin()) as usize;
        let is_bar =
            |x: usize, y: usize| x.abs_diff(450).abs_diff(25) < 15 && y.abs_diff(190) < size;
        self.0.canvas.borrow_mut().wash(|x, y| if is_bar(x, y) { u32::MAX } else { 0x9000_0000 });
    }
}
