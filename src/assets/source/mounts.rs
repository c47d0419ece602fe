//! A service's source, with the layers that have been mounted on it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::interface::{Source, is_absent};
use super::layers::Layers;

/// Identifies a layer that [`Assets::mount`](crate::assets::Assets::mount) added. Ids are never reused.
///
/// ```
/// use ebbpool::assets::{Assets, Memory};
///
/// let assets = Assets::builder(&ebbpool::PoolManager::new()).build()?;
/// let patch = assets.mount(Memory::new())?;
/// assert!(assets.unmount(patch) && !assets.unmount(patch));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MountId(u64);

impl MountId {
    pub(in crate::assets) fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// The base source and the layers mounted on it. Mounting makes a new `Mounts` rather than changing this one, so a job
/// finds and reads its own file in one fixed set of layers. `LoadContext::read` and the listing of a folder fetch the
/// current layers instead.
pub(in crate::assets) struct Mounts {
    /// The base source, and then one layer for each of `ids`.
    layers: Arc<Layers>,
    /// Ids increase with time, so these are both sorted and in order from the bottom up.
    ids: Vec<MountId>,
    /// All the layers as one source.
    pub(in crate::assets) source: Arc<dyn Source>,
}

impl Mounts {
    pub(in crate::assets) fn new(base: Arc<dyn Source>) -> Self {
        Self { layers: Arc::new(Layers(vec![base.clone()])), ids: Vec::new(), source: base }
    }

    /// Returns a copy with `layer` added under this id, or with that id's layer removed if it is `None`.
    pub(in crate::assets) fn with(&self, id: MountId, layer: Option<Arc<dyn Source>>) -> Self {
        let mut ids: Vec<MountId> = self.ids.clone();
        let mut layers: Vec<Arc<dyn Source>> = self.layers.0.clone();
        let index = ids.partition_point(|other| other.0 < id.0);
        if self.layer(id).is_some() {
            ids.remove(index);
            layers.remove(index + 1);
        }
        if let Some(layer) = layer {
            ids.insert(index, id);
            layers.insert(index + 1, layer);
        }
        let layers = Arc::new(Layers(layers));
        Self { source: layers.clone(), layers, ids }
    }

    /// The layer with this id, followed by the layers above it. Empty if there is no such layer.
    fn layers_from(&self, id: MountId) -> &[Arc<dyn Source>] {
        let index = self.ids.binary_search_by_key(&id.0, |other| other.0);
        index.map_or(&[], |index| &self.layers.0[index + 1..])
    }

    pub(in crate::assets) fn layer(&self, id: MountId) -> Option<Arc<dyn Source>> {
        self.layers_from(id).first().cloned()
    }

    /// Returns whether the layer with this id has the file, and no layer above it does.
    pub(in crate::assets) fn serves(&self, id: MountId, path: &Path) -> bool {
        // Any error other than absence also ends a lookup at that layer.
        let has_file =
            |layer: &Arc<dyn Source>| !layer.size(path).is_err_and(|error| is_absent(&error));
        self.layers_from(id)
            .split_first()
            .is_some_and(|(layer, above)| has_file(layer) && !above.iter().any(has_file))
    }
}
