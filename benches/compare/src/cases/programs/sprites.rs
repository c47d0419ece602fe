//! Short-lived game objects that share one texture. Most die within a few frames.

use super::style::Style;
use super::{Program, mix};

const BORN_EACH_FRAME: u64 = 2000;
const LONGEST_LIFE: usize = 120;

/// It has 88 bytes.
struct Sprite<S: Style> {
    id: u64,
    _motion: [f32; 18],
    texture: S::Pointer<[u64; 8]>,
}

pub struct Sprites<S: Style> {
    random: fastrand::Rng,
    frame: usize,
    texture: S::Pointer<[u64; 8]>,
    /// A ring of lists, each of the sprites that die in one frame.
    by_last_frame: Vec<Vec<S::Pointer<Sprite<S>>>>,
}

impl<S: Style> Program<S> for Sprites<S> {
    fn new(context: &S::Context) -> Self {
        Self {
            random: fastrand::Rng::with_seed(2),
            frame: 0,
            texture: S::object(context, [7; 8]),
            by_last_frame: vec![Vec::new(); LONGEST_LIFE + 1],
        }
    }

    fn frame(&mut self, context: &S::Context) -> u64 {
        self.frame += 1;
        let ring: usize = LONGEST_LIFE + 1;
        for id in 0..BORN_EACH_FRAME {
            // The median life is 7 frames, and the mean is 24.
            let life = (self.random.f32().powi(4) * ring as f32) as usize;
            let sprite = Sprite { id, _motion: [id as f32; 18], texture: self.texture.clone() };
            self.by_last_frame[(self.frame + life) % ring].push(S::object(context, sprite));
        }

        let dying = self.by_last_frame[self.frame % ring].drain(..);
        dying.fold(0, |checksum, sprite| mix(checksum, sprite.id + sprite.texture[0]))
    }
}
