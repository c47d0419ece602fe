//! The program of `widgets.rs`, with links that have no counts: plain references, or keys.

use bumpalo::Bump;
use ebbpool::{Frame, Key, PoolManager, SharedPool};
use self_cell::self_cell;

use super::arena::Arena;
use super::mix;
use super::widgets::{CHILDREN, DEPTH, child_ids, describe};

struct Widget<'a> {
    id: u32,
    width: u32,
    label: &'a str,
    children: &'a [&'a Self],
}

impl<'a> Widget<'a> {
    fn build(arena: &'a impl Arena, frame: u32, id: u32, depth: u32) -> &'a Self {
        let (width, label) = describe(frame, id);
        let label: &str = arena.text(label);
        let children = child_ids(id, depth).map(|id| Self::build(arena, frame, id, depth - 1));
        arena.value(Self { id, width, label, children: arena.slice(children) })
    }

    fn own_change(&self, old: &Widget<'_>) -> u64 {
        let has_changed: bool = self.width != old.width || self.label != old.label;
        if has_changed { u64::from(self.id + self.width) } else { 0 }
    }

    fn compare(&self, old: &Widget<'_>) -> u64 {
        let pairs = self.children.iter().zip(old.children);
        pairs.fold(self.own_change(old), |checksum, (new, old)| mix(checksum, new.compare(old)))
    }
}

type Root<'a> = &'a Widget<'a>;

self_cell!(
    struct InPool {
        owner: SharedPool,
        #[covariant]
        dependent: Root,
    }
);
self_cell!(
    struct InBump {
        owner: Bump,
        #[covariant]
        dependent: Root,
    }
);

/// Each frame's tree is in a new `SharedPool`, which lives until the next tree has been compared with it.
pub fn by_alloc() -> impl FnMut() -> u64 {
    let build = |frame| InPool::new(SharedPool::new(), |pool| Widget::build(pool, frame, 0, DEPTH));
    let (mut frame, mut old): (u32, InPool) = (0, build(0));
    move || {
        frame += 1;
        let new: InPool = build(frame);
        let checksum: u64 = new.borrow_dependent().compare(old.borrow_dependent());
        old = new;
        checksum
    }
}

/// The same, but each of two threads builds and compares half of the root's children.
/// It must be called on a rayon worker, as the frames of a parallel game are.
pub fn by_alloc_on_two_threads() -> impl FnMut() -> u64 {
    let mut old = InPool::new(SharedPool::new(), |pool| Widget::build(pool, 0, 0, DEPTH));
    let mut frame: u32 = 0;
    move || {
        frame += 1;
        let (old_root, mut checksum): (Root<'_>, u64) = (old.borrow_dependent(), 0);
        let new = InPool::new(SharedPool::new(), |pool| {
            let half = |ids: [u32; CHILDREN as usize / 2]| {
                ids.map(|id| {
                    let child = Widget::build(pool, frame, id, DEPTH - 1);
                    (child, child.compare(old_root.children[id as usize - 1]))
                })
            };
            let halves = <[_; 2]>::from(rayon::join(|| half([1, 2]), || half([3, 4])));
            let built = halves.as_flattened().iter();

            let (width, label) = describe(frame, 0);
            let children = pool.slice(built.clone().map(|&(child, _)| child));
            let root = pool.value(Widget { id: 0, width, label: pool.text(label), children });
            checksum = built.fold(root.own_change(old_root), |sum, &(_, part)| mix(sum, part));
            root
        });
        old = new;
        checksum
    }
}

/// Two arenas take turns, so that neither ever frees its memory.
pub fn by_bumpalo() -> impl FnMut() -> u64 {
    let build = |bump, frame| InBump::new(bump, |bump| Widget::build(bump, frame, 0, DEPTH));
    let (mut frame, mut old, mut spare): (u32, InBump, Bump) =
        (0, build(Bump::new(), 0), Bump::new());
    move || {
        frame += 1;
        let new: InBump = build(std::mem::take(&mut spare), frame);
        let checksum: u64 = new.borrow_dependent().compare(old.borrow_dependent());
        spare = std::mem::replace(&mut old, new).into_owner();
        spare.reset();
        checksum
    }
}

struct KeyedWidget {
    id: u32,
    width: u32,
    label: Key<str>,
    children: Key<[Key<Self>]>,
}

impl KeyedWidget {
    fn build(frame: &Frame, number: u32, id: u32, depth: u32) -> Key<Self> {
        let (width, label) = describe(number, id);
        let label: Key<str> = frame.insert_str(label);
        let children = child_ids(id, depth).map(|id| Self::build(frame, number, id, depth - 1));
        frame.insert(Self { id, width, label, children: frame.insert_slice(children) })
    }

    /// Each tree is opened by its own frame.
    fn compare(frames: [&Frame; 2], new: Key<Self>, old: Key<Self>) -> Option<u64> {
        let (new, old) = (frames[0].get(new)?, frames[1].get(old)?);
        let has_changed: bool =
            new.width != old.width || *frames[0].get(new.label)? != *frames[1].get(old.label)?;
        let own: u64 = if has_changed { u64::from(new.id + new.width) } else { 0 };
        let (children, old_children) = (frames[0].get(new.children)?, frames[1].get(old.children)?);
        children.iter().zip(old_children.iter()).try_fold(own, |checksum, (&new, &old)| {
            Some(mix(checksum, Self::compare(frames, new, old)?))
        })
    }
}

/// The last frame is held until the next tree has been compared with its tree.
pub fn by_key() -> impl FnMut() -> u64 {
    let manager = PoolManager::builder().max_held_frames(1).build();
    let mut old_frame: Frame = manager.enter();
    let mut old: Key<KeyedWidget> = KeyedWidget::build(&old_frame, 0, 0, DEPTH);
    manager.end_frame();
    move || {
        let frame: Frame = manager.enter();
        let new: Key<KeyedWidget> = KeyedWidget::build(&frame, frame.number() as u32, 0, DEPTH);
        let checksum = KeyedWidget::compare([&frame, &old_frame], new, old);
        (old_frame, old) = (frame, new);
        manager.end_frame();
        checksum.expect("each key is of its frame")
    }
}
