//! The main loop: it runs a stack of scenes, and ends each frame with the barrier.
//!
//! Each loop runs the posted functions, updates the scene, runs the [scheduler](Context::scheduler),
//! switches scenes, draws, and drains.
//! Requests can be made of the [`Director`], of a hook's [`Context`], or from any thread of a
//! [`DirectorHandle`]; each has the same methods, and they share one queue.
//!
//! ```
//! use ebbpool::PoolManager;
//! use ebbpool::director::{Context, Director, Scene};
//! use std::time::Duration;
//!
//! struct Splash(Duration);
//!
//! impl Scene for Splash {
//!     fn update(&mut self, context: &Context<'_>, delta: Duration) {
//!         self.0 = self.0.saturating_sub(delta);
//!         if self.0.is_zero() {
//!             context.pop_scene(); // the last one, so the loop ends
//!         }
//!     }
//!
//!     fn draw(&mut self, context: &Context<'_>) {
//!         let label = context.frame().create_fmt(format_args!("{:?} left", self.0));
//!         assert!(label.ends_with("left"));
//!     }
//! }
//!
//! let mut director = Director::new(&PoolManager::new());
//! director.run_with_scene(Splash(Duration::from_millis(50)));
//! director.run();
//! ```

mod builder;
mod clock;
mod departures;
mod inbox;
mod main_loop;
mod requests;
mod scene;
mod stack;
mod steps;

pub use builder::DirectorBuilder;
pub use clock::{Clock, ManualClock, SystemClock};
pub use main_loop::{Director, Tick};
pub use scene::{Context, DirectorHandle, DueJob, ExitReason, LocalHandle, Scene};
