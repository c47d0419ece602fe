//! Lets leak reports follow handles and loaded folders to the assets that they hold.

use super::handle::Handle;
use super::loaded_folder::LoadedFolder;
use crate::leaks::{Holdings, Holds};

impl<T> Holds for Handle<T> {
    fn visit_holdings(&self, holdings: &mut Holdings) {
        self.entry.slot.visit_holdings(holdings);
    }
}

impl<T> Holds for LoadedFolder<T> {
    fn visit_holdings(&self, holdings: &mut Holdings) {
        self.files.visit_holdings(holdings);
    }
}
