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

/// A file of the folder, and a position in fractions of the window, relative to the parent.
type Sprite = Node<(&'static str, Mutex<[f32; 2]>)>;

fn spawn(parent: &Sprite, file: &'static str, at: [f32; 2], z_order: i32) -> Ref<Sprite> {
    let node: Ref<Sprite> = Node::new((file, Mutex::new(at)));
    parent.add_child_with_z(&node, z_order).expect("a new node has no parent");
    node
}

/// What drifts off one edge comes back at the other.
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

pub struct Level(Game, u32, Ref<Sprite>);

impl Level {
    pub fn start(game: Game, number: u32, context: &Context<'_>) {
        let (root, jobs) = (Node::new(("", Mutex::new([0.0; 2]))), context.scheduler());
        (0..16)
            .map(scatter)
            .for_each(|[x, y]| _ = spawn(&root, "kelp.png", [x, 0.8 + y * 0.15], 1));
        let kind: &str = ["sardine.png", "tang.png", "clownfish.png"][number as usize % 3];
        for [x, y] in (number..number + 6).map(scatter) {
            let shoal: Ref<Sprite> = spawn(&root, "", [x, 0.2 + y * 0.5], 0);
            (0..7)
                .map(scatter)
                .for_each(|[x, y]| _ = spawn(&shoal, kind, [x * 0.2, y * 0.3 - 0.15], 0));
            drift(jobs, &shoal, 0, 0.04 + y * 0.05);
        }
        let mut places = (0..).map(scatter);
        jobs.add_for(&root, Schedule::every(Duration::from_millis(150)), move |root, turn| {
            let bubble: Ref<Sprite> =
                spawn(root, "bubble.png", [places.next().unwrap()[0], 1.0], 2);
            drift(turn.scheduler(), &bubble, 1, -0.2);
            turn.scheduler()
                .add_for(&bubble, Schedule::once(Duration::from_secs(5)), |it, _| it.cleanup());
        });
        let (director, next) = (context.local_handle(), game.clone());
        jobs.add_for(&root, Schedule::once(Duration::from_secs(8)), move |_, _| {
            let game: Game = next.clone();
            director.post(move |context| Self::start(game, number + 1, context));
        });
        context.run_with_scene(Self(game, number, root));
    }
}

impl Scene for Level {
    fn enter(&mut self, _: &Context<'_>) {
        self.2.enter(|_, _| ());
    }

    /// The jobs of its nodes stand still from here on.
    fn exit(&mut self, _: &Context<'_>) {
        self.2.exit();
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

pub struct PauseMenu(pub Game);

impl Scene for PauseMenu {
    fn draws_below(&self) -> bool {
        true
    }

    fn draw(&mut self, _: &Context<'_>) {
        let is_bar =
            |x: usize, y: usize| (10..40).contains(&x.abs_diff(450)) && y.abs_diff(190) < 50;
        self.0.canvas.borrow_mut().wash(|x, y| if is_bar(x, y) { u32::MAX } else { 0x9000_0000 });
    }
}
