//! `Publication`: changes to several slots, which frames see together.

use std::fmt;

use super::manager::PoolManager;
use super::slot::{OptionSlot, Slot};
use crate::raw::{Ref, SlotChange, Versions};

/// A set of changes to slots that take effect together. They are seen by every frame that nobody had entered before the
/// [`commit`](Self::commit).
///
/// Frames that were entered earlier keep seeing the old values, however long they are held, so no frame sees a mix of
/// old and new. This applies to the whole frame, not to one `Frame` value: if anyone entered the open frame before the
/// commit, then a later `enter` sees the old values too, until a barrier opens the next frame.
///
/// `Slot::load_ref` sees the new values as soon as they are committed. A later `Slot::store` overrides the
/// publication's change to that slot, for every frame. Dropping a publication without committing it changes nothing.
///
/// ```
/// use ebbpool::{PoolManager, Publication, Ref, Slot};
///
/// let manager = PoolManager::new();
/// let (mesh, skin) = (Slot::new(&manager, Ref::new(1)), Slot::new(&manager, Ref::new(1)));
/// let frame = manager.enter();
///
/// let mut reload = Publication::new(&manager);
/// reload.store(&mesh, Ref::new(2));
/// reload.store(&skin, Ref::new(2));
/// reload.commit();
/// assert_eq!((*mesh.load(&frame), *skin.load(&frame)), (1, 1));
///
/// frame.end();
/// let frame = manager.enter();
/// assert_eq!((*mesh.load(&frame), *skin.load(&frame)), (2, 2));
/// ```
#[must_use = "a publication changes nothing until it is committed"]
pub struct Publication<'s> {
    changes: Vec<SlotChange<'s>>,
    manager: PoolManager,
}

impl<'s> Publication<'s> {
    /// Creates a publication with no changes.
    pub fn new(manager: &PoolManager) -> Self {
        Self { changes: Vec::new(), manager: manager.clone() }
    }

    /// Records a change to a slot. If several changes to one slot are recorded, the last one wins.
    ///
    /// # Panics
    /// If the slot belongs to another manager.
    #[track_caller]
    pub fn store<T: ?Sized>(&mut self, slot: &'s Slot<T>, object: Ref<T>) {
        self.record(&slot.0, Some(object));
    }

    /// Like [`Self::store`], but for an [`OptionSlot`].
    ///
    /// # Panics
    /// If the slot belongs to another manager.
    #[track_caller]
    pub fn store_option<T: ?Sized>(&mut self, slot: &'s OptionSlot<T>, object: Option<Ref<T>>) {
        self.record(&slot.0, object);
    }

    #[track_caller]
    fn record<T: ?Sized, const MAY_BE_EMPTY: bool>(
        &mut self,
        slot: &'s Versions<T, MAY_BE_EMPTY>,
        object: Option<Ref<T>>,
    ) {
        assert!(
            slot.belongs_to(self.manager.epochs()),
            "this slot was given to a Publication of another PoolManager: use the manager that the slot was made with"
        );
        self.changes.push(slot.change(object));
    }

    /// Makes all the changes, and retires the old values.
    pub fn commit(self) {
        self.manager.epochs().commit(self.changes);
    }
}

impl fmt::Debug for Publication<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Publication")
            .field("changes", &self.changes.len())
            .finish_non_exhaustive()
    }
}
