//! A tree of shared nodes, which any thread can change or traverse, and a [`Scheduler`] of their jobs.
//!
//! A parent holds one strong count of each child, and a child's link to its parent is weak. No lock is held while your
//! code runs, so a callback may change the tree freely. No operation recurses, so a tree may be of any depth.
//!
//! The numbers in this example's comments are the strong count of `hero`.
//!
//! ```
//! use ebbpool::scene::Node;
//! use ebbpool::{PoolManager, Ref};
//!
//! let manager = PoolManager::new();
//! let level = Node::new("level");
//!
//! let frame = manager.enter();
//! let hero = Node::create(frame.pool(), "hero"); // count 1, the pool's
//! hero.set_tag(Some(7));
//! level.add_child(&hero)?;                       // 2
//! level.add_child_with_z(&Node::create(frame.pool(), "sky"), -1)?;
//! frame.end();                                   // 1
//!
//! let mut drawn = Vec::new();
//! level.visit(|node| drawn.push(*node.data()));
//! assert_eq!(drawn, ["sky", "level", "hero"]);
//!
//! level.child_by_tag(7).unwrap().remove_from_parent(); // destroyed
//! # Ok::<(), ebbpool::scene::AddChildError>(())
//! ```

mod child_list;
mod children;
mod cleanup;
#[cfg(feature = "leak-detection")]
mod holdings;
mod lifecycle;
mod links;
mod node;
mod places;
mod presence;
mod scheduler;
mod ties;
mod traversal;

pub use children::Children;
pub use links::AddChildError;
pub use node::Node;
pub use presence::Lifecycle;
pub(crate) use scheduler::{Interruptions, RunArguments};
pub use scheduler::{JobHandle, Schedule, Scheduler, Turn};
