//! A service's source, with the layers that have been mounted on it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::interface::{Source, has_file};
use super::layers::Layers;

/// Names a layer that [`Assets::mount`](crate::assets::Assets::mount) added. No other has it.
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

/// It never changes, so a load that holds one reads from one set of layers.
pub(in crate::assets) struct Mounts {
    base: Arc<dyn Source>,
    /// From the bottom up.
    layers: Vec<(MountId, Arc<dyn Source>)>,
    pub(in crate::assets) source: Arc<dyn Source>,
}

impl Mounts {
    pub(in crate::assets) fn new(base: Arc<dyn Source>) -> Self {
        Self { source: base.clone(), base, layers: Vec::new() }
    }

    /// These mounts with a layer on top, or with `None` without the one of this id.
    pub(in crate::assets) fn with(&self, id: MountId, layer: Option<Arc<dyn Source>>) -> Self {
        let others = self.layers.iter().filter(|(other, _)| *other != id).cloned();
        let layers: Vec<(MountId, Arc<dyn Source>)> =
            others.chain(layer.map(|layer| (id, layer))).collect();
        let bottom: Layers = Layers::new().with(self.base.clone());
        let all: Layers = layers.iter().fold(bottom, |all, (_, layer)| all.with(layer.clone()));
        Self { base: self.base.clone(), layers, source: Arc::new(all) }
    }

    pub(in crate::assets) fn layer(&self, id: MountId) -> Option<Arc<dyn Source>> {
        self.layers.iter().find(|(other, _)| *other == id).map(|(_, layer)| layer.clone())
    }

    /// Whether this file comes from that layer.
    pub(in crate::assets) fn serves(&self, id: MountId, path: &Path) -> bool {
        let mut upwards = self.layers.iter().skip_while(|(other, _)| *other != id);
        upwards.next().is_some_and(|(_, layer)| has_file(&**layer, path))
            && !upwards.any(|(_, above)| has_file(&**above, path))
    }
}
