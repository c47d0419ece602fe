//! The main loop. A [`Director`] runs a stack of [`Scene`]s, and ends each frame with the barrier.
//!
//! One *loop* is one frame. It does these things, in order:
//!
//! 1. Runs the [posted](Director::post) functions, and then the [`each_frame`](DirectorBuilder::each_frame) hooks.
//! 2. Updates each running scene, and runs [that scene's jobs](Context::add_scene_job).
//! 3. Runs the jobs of the director's [scheduler](Context::scheduler).
//! 4. Applies the *scene switches* that were requested: pushes, pops and replacements.
//! 5. Draws the scenes, and then runs the [`after_draw`](DirectorBuilder::after_draw) hooks.
//! 6. Ends the frame with the barrier, which drains the frame's pools.
//! 7. Calls the [`on_frame`](DirectorBuilder::on_frame) observer.
//!
//! Steps 1 to 5 run inside the frame, so `each_frame` and `after_draw` hooks can use it. `on_frame` runs outside the
//! frame, after it has ended.
//!
//! A scene is *running* if it is on top of the stack, or if every scene above it returns `true` from `updates_below`.
//!
//! A *request* is a call such as `push_scene`, `pause` or `post`. [`Director`], [`Context`], [`LocalHandle`] and
//! [`DirectorHandle`] all have the same request methods, and share one queue. Only a `DirectorHandle` can be sent to
//! another thread.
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
