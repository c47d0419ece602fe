//! Finds paths for many units on every core. Each search makes thousands of linked steps in a guard (an
//! `AutoreleasePool`), and only the steps of the path that it finds outlive the guard. No frame is involved.

use std::collections::VecDeque;

use ebbpool::{AutoreleasePool, Borrowed, Pool, Ref};
use rayon::prelude::*;

const SIDE: usize = 64;
const GOAL: usize = SIDE * SIDE - 1;

struct Step {
    cell: usize,
    previous: Option<Ref<Step>>,
}

/// Every eighth row is a wall, with one gap.
fn is_open(cell: usize) -> bool {
    let (row, column): (usize, usize) = (cell / SIDE, cell % SIDE);
    row % 8 != 4 || column == row * 7 % SIDE
}

fn neighbours(cell: usize) -> impl Iterator<Item = usize> {
    let column: usize = cell % SIDE;
    let sideways = [(column > 0).then(|| cell - 1), (column + 1 < SIDE).then_some(cell + 1)];
    let upright = [cell.checked_sub(SIDE), (cell + SIDE <= GOAL).then_some(cell + SIDE)];
    sideways.into_iter().chain(upright).flatten().filter(|&next| is_open(next))
}

/// It takes `&Pool`, so it would work in a frame too.
fn search(pool: &Pool, start: usize) -> Option<Borrowed<'_, Step>> {
    let mut seen: [bool; SIDE * SIDE] = [false; SIDE * SIDE];
    let mut frontier: VecDeque<Borrowed<'_, Step>> =
        VecDeque::from([pool.create(Step { cell: start, previous: None })]);
    while let Some(step) = frontier.pop_front() {
        if step.cell == GOAL {
            return Some(step);
        }
        for cell in neighbours(step.cell).filter(|&cell| !std::mem::replace(&mut seen[cell], true))
        {
            frontier.push_back(pool.create(Step { cell, previous: Some(step.retain()) }));
        }
    }
    None
}

fn main() {
    let find = |unit: usize| -> Option<(Ref<Step>, usize)> {
        let pool = AutoreleasePool::named("search");
        Some((search(&pool, unit % (4 * SIDE))?.retain(), pool.len()))
    }; // Each guard drains here, and the thread's next search reuses the blocks.
    let paths: Vec<(Ref<Step>, usize)> = (0..1000).into_par_iter().filter_map(find).collect();

    let length =
        |last: &Step| std::iter::successors(Some(last), |step| step.previous.as_deref()).count();
    let made: usize = paths.iter().map(|(_, made)| made).sum();
    let kept: usize = paths.iter().map(|(last, _)| length(last)).sum();
    println!("{} paths: {made} steps were made, and {kept} of them kept", paths.len());
}
