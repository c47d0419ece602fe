//! A tide pool in a window, with a new level every eight seconds. Space pauses, and Escape quits. Save
//! over a file in `sprites/` and it changes on screen. An argument names another folder of sprites.

mod canvas;
mod tide_pool;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use ebbpool::PoolManager;
use ebbpool::assets::{Assets, BoxError, Folder, HomeStage, ImageLoader, LoadFolderOptions};
use ebbpool::director::{Context, Director};
use ebbpool::scene::Node;
use winit::event::{Event, WindowEvent};
use winit::keyboard::{Key, NamedKey};
use winit::platform::pump_events::EventLoopExtPumpEvents;

use canvas::{Canvas, Texture};
use tide_pool::{Game, Level, PauseMenu};

#[allow(deprecated)] // winit's shortest way to open a window, and to let the director run the loop.
fn main() -> Result<(), BoxError> {
    let own_sprites = || concat!(env!("CARGO_MANIFEST_DIR"), "/sprites").into();
    let manager = PoolManager::builder().drain_budget(Duration::from_micros(500)).build();
    let assets = Assets::builder(&manager)
        .source(Folder::new(std::env::args_os().nth(1).unwrap_or_else(own_sprites)))
        .staged_loader(ImageLoader::new(), HomeStage::new(Texture::upload))
        .watch(true)
        .build()?;

    let mut events = winit::event_loop::EventLoop::new()?;
    let size = winit::dpi::PhysicalSize::<u32>::from(Canvas::SIZE.map(|side| side as u32));
    let attributes = winit::window::Window::default_attributes().with_inner_size(size);
    let window = events.create_window(attributes.with_title("ebbpool").with_resizable(false))?;
    let canvas = Rc::new(RefCell::new(Canvas::new(window.into()).map_err(|it| it.to_string())?));
    let game =
        Game { canvas: canvas.clone(), sprites: assets.load_folder("", LoadFolderOptions::new()) };

    let (first, mut is_paused) = (Level(game.clone(), 0, Node::new(Default::default())), false);
    let take_input = move |context: &Context<'_>| {
        events.pump_events(Some(Duration::ZERO), |event, _| match event {
            Event::WindowEvent { event: WindowEvent::CloseRequested, .. } => context.end(),
            Event::WindowEvent { event: WindowEvent::KeyboardInput { event, .. }, .. } => {
                let is_space = event.state.is_pressed() && event.logical_key == NamedKey::Space;
                is_paused ^= is_space;
                match event.logical_key {
                    Key::Named(NamedKey::Escape) => context.end(),
                    _ if is_space && is_paused => context.push_scene(PauseMenu(game.clone(), 0.0)),
                    _ if is_space => context.pop_to_root_scene(),
                    _ => {}
                }
            }
            _ => {}
        });
    };
    let mut director = Director::builder(&manager)
        .max_delta(Duration::from_millis(100))
        .each_frame(take_input)
        .each_frame(move |context| _ = assets.update(context.frame()))
        .after_draw(move |_| canvas.borrow_mut().present().expect("the window can be drawn"))
        .build();
    director.run_with_scene(first);
    director.run();
    Ok(())
}
