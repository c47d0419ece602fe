//! What a leak report is told of assets' handles.

use super::handle::Handle;
use super::loaded_folder::LoadedFolder;
use crate::leaks::{Holdings, Holds};

impl<T> Holds for Handle<T> {
    fn holdings(&self, holdings: &mut Holdings) {
        self.entry.slot.holdings(holdings);
    }
}

impl<T> Holds for LoadedFolder<T> {
    fn holdings(&self, holdings: &mut Holdings) {
        self.files.holdings(holdings);
    }
}
