//! The mistake: a `cdylib` that depends on ebbpool itself, and so has statics of its own. ebbpool stops the program
//! when this is handed something of the host's. `MISTAKE` chooses what it does, for the test.

use ebbpool::{Frame, Ref};

#[unsafe(no_mangle)]
pub fn update(frame: &Frame, world: &mut Vec<Ref<dyn std::fmt::Display + Send + Sync>>) {
    match std::env::var("MISTAKE").as_deref() {
        Ok("retire") => frame.manager().retire(Ref::new(1)),
        Ok("barrier") => _ = frame.manager().advance(),
        Ok("free") => drop(world.pop().map(Ref::downcast::<&str>)),
        _ => _ = frame.create(1),
    }
}
