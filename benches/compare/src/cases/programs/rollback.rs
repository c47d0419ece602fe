//! A game state in a persistent trie, of which the last eight frames are kept for a rollback.

use std::collections::VecDeque;

use super::style::Style;
use super::{Program, mix};

const WIDTH: usize = 8;
/// Four levels of branches above the leaves hold 32,768 values.
const LEVELS: u32 = 4;
const VALUES: usize = WIDTH.pow(LEVELS + 1);
const EDITS: usize = 300;
const KEPT_FRAMES: usize = 8;

enum Trie<S: Style> {
    Branch([S::Pointer<Self>; WIDTH]),
    Leaf([u64; WIDTH]),
}

fn digit(index: usize, level: u32) -> usize {
    (index >> (level * WIDTH.ilog2())) % WIDTH
}

impl<S: Style> Trie<S> {
    fn zeroed(context: &S::Context, level: u32) -> S::Pointer<Self> {
        let node: Self = match level {
            0 => Self::Leaf([0; WIDTH]),
            _ => Self::Branch(std::array::from_fn(|_| Self::zeroed(context, level - 1))),
        };
        S::object(context, node)
    }

    fn get(&self, level: u32, index: usize) -> u64 {
        match self {
            Self::Branch(children) => children[digit(index, level)].get(level - 1, index),
            Self::Leaf(values) => values[digit(index, level)],
        }
    }

    /// Copies the path to one value, and shares the rest.
    fn with(&self, context: &S::Context, level: u32, index: usize, value: u64) -> S::Pointer<Self> {
        let edited: usize = digit(index, level);
        let node: Self = match self {
            Self::Branch(children) => Self::Branch(std::array::from_fn(|place| {
                if place == edited {
                    children[place].with(context, level - 1, index, value)
                } else {
                    children[place].clone()
                }
            })),
            &Self::Leaf(mut values) => {
                values[edited] = value;
                Self::Leaf(values)
            }
        };
        S::object(context, node)
    }
}

pub struct Rollback<S: Style> {
    random: fastrand::Rng,
    /// The newest state is at the front.
    history: VecDeque<S::Pointer<Trie<S>>>,
}

impl<S: Style> Program<S> for Rollback<S> {
    fn new(context: &S::Context) -> Self {
        let history = VecDeque::from([Trie::<S>::zeroed(context, LEVELS)]);
        Self { random: fastrand::Rng::with_seed(1), history }
    }

    fn frame(&mut self, context: &S::Context) -> u64 {
        let mut state = self.history[0].clone();
        let mut checksum: u64 = 0;
        for _ in 0..EDITS {
            let index = self.random.usize(..VALUES);
            checksum = mix(checksum, state.get(LEVELS, index) + 1);
            state = state.with(context, LEVELS, index, checksum >> 1);
        }

        self.history.push_front(state);
        self.history.truncate(KEPT_FRAMES);
        checksum
    }
}
