//! A user interface that is described afresh in each frame, with no count on any of its links.
//!
//! Rayon's workers build the tree in a `SharedPool`. The main thread compares it with the last frame's tree,
//! and hands it to a render thread if anything changed. The whole tree has one count, that of its `Ref`.

use std::sync::mpsc;
use std::thread;

use ebbpool::{Borrowed, Ref, SharedPool};
use rayon::prelude::*;

const PANELS: usize = 4;
const ROWS: usize = 250;

struct Font {
    name: String,
}

struct Widget<'a> {
    text: &'a str,
    /// A counted object, which the pool keeps alive.
    font: Borrowed<'a, Font>,
    children: &'a [Widget<'a>],
}

self_cell::self_cell!(
    /// A root widget, together with the pool that holds its tree.
    struct Tree {
        owner: SharedPool,
        #[covariant]
        dependent: Widget,
    }
);

fn panel<'a>(
    pool: &'a SharedPool,
    font: Borrowed<'a, Font>,
    index: usize,
    tick: usize,
) -> Widget<'a> {
    let row = |row: usize| -> Widget<'a> {
        // The first rows of the first panel change at every second tick.
        let score: usize = if index == 0 && row < 3 { tick / 2 } else { 0 };
        Widget { text: pool.alloc_fmt(format_args!("player {row}: {score}")), font, children: &[] }
    };
    let children: &[Widget<'_>] = pool.alloc_slice((0..ROWS).map(row));
    Widget { text: pool.alloc_fmt(format_args!("team {index}")), font, children }
}

fn describe(font: &Ref<Font>, tick: usize) -> Ref<Tree> {
    Ref::new(Tree::new(SharedPool::new(), |pool| {
        let font: Borrowed<'_, Font> = pool.autorelease(font.clone());
        let panels: Vec<Widget<'_>> =
            (0..PANELS).into_par_iter().map(|index| panel(pool, font, index, tick)).collect();
        Widget { text: "scores", font, children: pool.alloc_slice(panels) }
    }))
}

fn count_changes(new: &Widget<'_>, old: &Widget<'_>) -> usize {
    let below = new.children.iter().zip(old.children).map(|(new, old)| count_changes(new, old));
    usize::from(new.text != old.text) + below.sum::<usize>()
}

fn count_glyphs(widget: &Widget<'_>) -> usize {
    widget.text.len() + widget.children.iter().map(count_glyphs).sum::<usize>()
}

fn main() {
    let (to_renderer, trees) = mpsc::sync_channel::<Ref<Tree>>(1);
    let renderer = thread::spawn(move || {
        for tree in trees {
            let root: &Widget<'_> = tree.borrow_dependent();
            println!("  drew {} glyphs in {}", count_glyphs(root), root.font.name);
        }
    });

    let font = Ref::new(Font { name: "Tidal Sans".into() });
    let mut last: Ref<Tree> = describe(&font, 0);
    for tick in 1..=6 {
        let tree: Ref<Tree> = describe(&font, tick);
        let changes: usize = count_changes(tree.borrow_dependent(), last.borrow_dependent());
        println!("tick {tick}: {changes} widgets changed");
        if changes > 0 {
            to_renderer.send(tree.clone()).expect("the renderer runs until the channel closes");
        }
        // The old tree's pool drains here, or on the render thread if that is still drawing it.
        last = tree;
    }

    drop((to_renderer, last));
    renderer.join().expect("the renderer does not panic");
    assert_eq!(Ref::strong_count(&font), 1, "every tree has released the font");
}
