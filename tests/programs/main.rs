//! Runs random programs on several threads, a step at a time, and after each step compares what
//! ebbpool did with a plain model of its rules. `EBBPOOL_PROGRAMS` sets how many.

mod generate;
mod homebodies;
mod model;
mod real;
mod step;
#[path = "../support/mod.rs"]
mod support;
mod thing;

use std::collections::HashSet;
use std::mem::{Discriminant, discriminant};

use model::Model;
use real::Real;
use step::{Step, THREADS};
use support::size;

const STEPS: usize = size(250, 100);

#[test]
fn random_programs_behave_as_the_model_does() {
    let programs: u64 =
        std::env::var("EBBPOOL_PROGRAMS").map_or(size(150, 6), |n| n.parse().unwrap());
    let mut kinds_run: HashSet<Discriminant<Step>> = HashSet::new();

    for seed in 0..programs {
        let mut random = fastrand::Rng::with_seed(seed);
        let max_held_frames = seed % 3;
        let mut model = Model::new(max_held_frames);
        let mut real = Real::new(max_held_frames);
        let mut program: Vec<(usize, Step)> = Vec::new();

        loop {
            let (thread, step): (usize, Step) = if program.len() < STEPS {
                let thread = random.usize(..THREADS);
                (thread, generate::step(&mut random, &mut model, thread))
            } else if let Some(next) = generate::winding_down(&model) {
                next
            } else {
                break;
            };
            kinds_run.insert(discriminant(&step));
            program.push((thread, step.clone()));
            let expected = model.run(thread, &step);
            assert_eq!(real.run(thread, step), expected, "seed {seed}, after {program:?}");
        }
        assert!(model.counts.iter().all(|&count| count == 0), "seed {seed} leaks");
    }
    assert!(kinds_run.len() == generate::KINDS || support::IS_SMALL, "some kind of step never ran");
}
