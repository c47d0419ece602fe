//! The code under test: a terrain that an editor changes while frames read it.

use ebbpool::{AutoreleasePool, Frame, PoolManager, Publication, Ref, Slot};

/// A terrain in two slots. Every frame must see the same number of heights and colours.
pub struct Terrain {
    manager: PoolManager,
    heights: Slot<[f32]>,
    colours: Slot<[u32]>,
}

impl Terrain {
    pub fn new(manager: &PoolManager) -> Self {
        Self {
            manager: manager.clone(),
            heights: Slot::new(manager, Ref::default()),
            colours: Slot::new(manager, Ref::default()),
        }
    }

    pub fn resize(&self, cells: usize) {
        let mut change = Publication::new(&self.manager);
        change.store(&self.heights, vec![0.0; cells].into());
        change.store(&self.colours, vec![0; cells].into());
        change.commit();
    }

    /// A deliberate bug, for a loom test to find: a frame can read between the two stores.
    pub fn resize_in_two_steps(&self, cells: usize) {
        self.heights.store(vec![0.0; cells].into());
        self.colours.store(vec![0; cells].into());
    }

    /// The vertices, built in a temporary `AutoreleasePool`.
    pub fn mesh(&self, frame: &Frame) -> Ref<[(f32, u32)]> {
        let (heights, colours): (&[f32], &[u32]) =
            (&self.heights.load(frame), &self.colours.load(frame));
        assert_eq!(heights.len(), colours.len(), "the terrain is torn");
        let scratch = AutoreleasePool::new();
        scratch.create_slice(heights.iter().copied().zip(colours.iter().copied())).retain()
    }
}
