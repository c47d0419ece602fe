//! A pool that is an ordinary owned value, and that any thread can fill.
//!
//! A [`Pool`](super::pool::Pool) bumps its cursors with plain writes, so only one thread may use it. A `SharedPool`
//! therefore has one `Pool` for each thread that has used it, which is called that thread's **lane**, or its *part* in
//! the public documentation. Draining needs `&mut SharedPool`, so no lane is in use then.
//!
//! - [`lane`]: a single lane, and the idle lanes that are kept for the next `SharedPool`.
//! - [`lanes`]: the lanes of one pool, and how a thread finds its own.
//! - [`drain`]: releasing the lanes' contents, all at once or under a budget.
//! - [`pool`]: the public type.

mod drain;
mod lane;
mod lanes;
mod pool;

pub use pool::SharedPool;
