//! The code that is reloaded. It depends on `engine`, and not on ebbpool itself.

use std::fmt::{self, Display};

use engine::World;
use engine::ebbpool::{Frame, unsize};

const SPECIES: &str = if cfg!(feature = "edited") { "shark" } else { "sardine" };

struct Fish {
    born: u64,
}

impl Display for Fish {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{SPECIES} {}", self.born)
    }
}

#[unsafe(no_mangle)]
pub fn update(frame: &Frame, world: &mut World) {
    let fish = frame.create(Fish { born: frame.number() });
    world.push(unsize!(fish.retain() => dyn Display + Send + Sync));
}
