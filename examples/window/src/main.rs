//! A tide pool in a window. winit owns the event loop, and calls `Director::tick` for each frame.
//!
//! Save over a file in `sprites/` and it changes on screen. Space pauses, and Escape quits. An
//! argument names another folder of sprites.

mod canvas;
mod tide_pool;

use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ebbpool::PoolManager;
use ebbpool::assets::{Assets, BoxError, Folder};
use ebbpool::director::{Director, Tick};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{StartCause, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};
use winit::keyboard::{Key, NamedKey};
use winit::window::{Window, WindowAttributes, WindowId};

use canvas::Canvas;
use tide_pool::TidePool;

const INTERVAL: Duration = Duration::from_micros(16_667);

struct App {
    director: Director,
    assets: Assets,
    window: Option<Rc<Window>>,
    outcome: Result<(), BoxError>,
}

impl App {
    fn open_window(&mut self, events: &ActiveEventLoop) -> Result<(), BoxError> {
        let attributes: WindowAttributes = Window::default_attributes()
            .with_title("ebbpool")
            .with_inner_size(PhysicalSize::new(900, 380));
        let window: Rc<Window> = Rc::new(events.create_window(attributes)?);
        let canvas: Canvas = Canvas::new(window.clone()).map_err(|error| error.to_string())?;
        self.director.run_with_scene(TidePool::new(canvas, self.assets.clone()));
        self.window = Some(window);
        Ok(())
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        self.outcome = self.open_window(events);
        if self.outcome.is_err() {
            events.exit();
        }
    }

    fn new_events(&mut self, _: &ActiveEventLoop, cause: StartCause) {
        if let (StartCause::ResumeTimeReached { .. }, Some(window)) = (cause, &self.window) {
            window.request_redraw();
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::RedrawRequested => {
                events.set_control_flow(ControlFlow::WaitUntil(Instant::now() + INTERVAL));
                if let Tick::Ended = self.director.tick() {
                    events.exit();
                }
            }
            WindowEvent::CloseRequested => self.director.end(),
            WindowEvent::KeyboardInput { event, .. } if event.state.is_pressed() => {
                match event.logical_key {
                    Key::Named(NamedKey::Escape) => self.director.end(),
                    Key::Named(NamedKey::Space) if self.director.is_paused() => {
                        self.director.resume();
                    }
                    Key::Named(NamedKey::Space) => self.director.pause(),
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

fn main() -> Result<(), BoxError> {
    let own_sprites = || concat!(env!("CARGO_MANIFEST_DIR"), "/sprites").into();
    let sprites: PathBuf = std::env::args_os().nth(1).map_or_else(own_sprites, PathBuf::from);
    let manager: PoolManager =
        PoolManager::builder().drain_budget(Duration::from_micros(500)).build();
    let assets: Assets =
        Assets::builder(&manager).source(Folder::new(sprites)).watch(true).build()?;
    let mut app: App =
        App { director: Director::new(&manager), assets, window: None, outcome: Ok(()) };
    EventLoop::new()?.run_app(&mut app)?;
    app.outcome
}
