//! An example of what not to do: a `cdylib` that depends on ebbpool directly, and so has a second copy of ebbpool's
//! statics. ebbpool stops the program when this library uses the host's frame, manager or objects. The environment
//! variable `MISTAKE` chooses which of those `update` does, for the test.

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
