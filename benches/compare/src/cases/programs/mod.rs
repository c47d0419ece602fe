//! Four small programs whose objects link to each other, mix sizes and outlive their frames.
//!
//! Each program is written once, generic over a [`Style`] of making objects. Every frame returns a
//! checksum, and the run stops if two styles disagree about any frame.

mod arena;
pub mod request;
mod rollback;
mod script;
mod script_uncounted;
mod sprites;
mod style;
mod widgets;
mod widgets_uncounted;

use std::cell::RefCell;

use ebbpool::PoolManager;

use crate::harness::{Contender, race_in};
use rollback::Rollback;
use script::Script;
use sprites::Sprites;
use style::{ByArc, ByCreate, ByNewIn, ByRef, Style};
use widgets::Widgets;

/// Frames that run before the timing begins. The longest lifetime in any program is 120 frames.
const WARM_UP_FRAMES: usize = 150;
const MICROSECONDS: (&str, f64) = ("µs", 1e6);

trait Program<S: Style> {
    fn new(context: &S::Context) -> Self;

    /// Runs one frame, and returns its checksum.
    fn frame(&mut self, context: &S::Context) -> u64;
}

/// Each frame's checksum, as computed by the first contender that reached that frame.
#[derive(Default)]
struct Checksums(RefCell<Vec<u64>>);

impl Checksums {
    /// A contender that runs one `frame` at a time, and checks it against the other contenders.
    fn contender<'a>(
        &'a self,
        name: &'static str,
        mut frame: impl FnMut() -> u64 + 'a,
    ) -> Contender<'a> {
        let mut number: usize = 0;
        let mut checked_frame = move || {
            let checksum: u64 = frame();
            let mut known = self.0.borrow_mut();
            if number == known.len() {
                known.push(checksum);
            }
            assert_eq!(checksum, known[number], "{name} differs in frame {number}");
            number += 1;
        };
        (0..WARM_UP_FRAMES).for_each(|_| checked_frame());
        Contender::new(name, checked_frame)
    }

    fn program<'a, S: Style, P: Program<S> + 'a>(&'a self, name: &'static str) -> Contender<'a> {
        let manager = PoolManager::new();
        let mut program = S::in_frame(&manager, P::new);
        self.contender(name, move || S::in_frame(&manager, |context| program.frame(context)))
    }
}

macro_rules! race_styles {
    ($case:expr, $program:ident, $($name:literal: $style:ty),*) => {{
        let checksums = Checksums::default();
        race_in($case, MICROSECONDS, [$(checksums.program::<$style, $program<$style>>($name)),*]);
    }};
}

macro_rules! race_renamed {
    ($program:ident) => {
        race_styles!(stringify!($program), $program, "ebbpool": ByRef, "Arc": ByArc, "Ref::new_in": ByNewIn)
    };
}

pub fn widgets() {
    race_renamed!(Widgets);
}

pub fn rollback() {
    race_renamed!(Rollback);
}

pub fn script() {
    race_renamed!(Script);
}

pub fn sprites() {
    race_renamed!(Sprites);
}

pub fn sprites_by_create() {
    race_styles!("Sprites by create and retain", Sprites, "ebbpool": ByCreate, "Arc": ByArc);
}

pub fn widgets_by_alloc() {
    let checksums = Checksums::default();
    let contenders = [
        checksums.contender("ebbpool", widgets_uncounted::by_alloc()),
        checksums.program::<ByArc, Widgets<ByArc>>("Arc"),
        checksums.contender("bumpalo", widgets_uncounted::by_bumpalo()),
    ];
    race_in("Widgets by alloc", MICROSECONDS, contenders);

    let workers = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    workers.install(|| {
        let checksums = Checksums::default();
        let contenders = [
            checksums.contender("ebbpool", widgets_uncounted::by_alloc_on_two_threads()),
            checksums.contender("ebbpool on one thread", widgets_uncounted::by_alloc()),
        ];
        race_in("Widgets by alloc, on two threads", MICROSECONDS, contenders);
    });
}

pub fn widgets_by_key() {
    let checksums = Checksums::default();
    let contenders = [
        checksums.contender("ebbpool", widgets_uncounted::by_key()),
        checksums.program::<ByArc, Widgets<ByArc>>("Arc"),
    ];
    race_in("Widgets by Key", MICROSECONDS, contenders);
}

pub fn script_by_alloc() {
    let (checksums, scripts) = (Checksums::default(), script::scripts());
    let (manager, mut bump, mut bump_frame) = (PoolManager::new(), bumpalo::Bump::new(), 0);
    let in_frame = || {
        let frame = manager.enter();
        let checksum: u64 =
            script_uncounted::run_frame(frame.pool(), frame.number() as i64 + 1, &scripts);
        frame.end();
        checksum
    };
    let in_bump = || {
        bump.reset();
        bump_frame += 1;
        script_uncounted::run_frame(&bump, bump_frame, &scripts)
    };
    let contenders = [
        checksums.contender("ebbpool", in_frame),
        checksums.program::<ByArc, Script<ByArc>>("Arc"),
        checksums.contender("bumpalo", in_bump),
    ];
    race_in("Script by alloc", MICROSECONDS, contenders);
}

/// Folds one more number into a checksum, so that the order of the numbers matters.
#[inline(always)]
fn mix(checksum: u64, number: u64) -> u64 {
    checksum.rotate_left(5).wrapping_add(number)
}
