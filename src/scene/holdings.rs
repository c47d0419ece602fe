//! Tells leak reports which objects a node holds.

use super::child_list::Child;
use super::node::Node;
use super::places::Places;
use crate::leaks::{self, Holdings, Holds};

/// A node holds its children. It also holds whatever its data holds, if the data's type is
/// [registered](leaks::register).
impl<T: Send + Sync> Holds for Node<T> {
    fn visit_holdings(&self, holdings: &mut Holdings) {
        self.state.lock().children.each(|child| holdings.add(child));
        holdings.add_if_registered(self.data());
    }
}

impl<N: Send + Sync> Holds for Child<N> {
    fn visit_holdings(&self, holdings: &mut Holdings) {
        holdings.add(&self.node);
    }
}

impl<T: Send + Sync> Node<T> {
    pub(super) fn tell_leak_reports() {
        // The user may have registered `Self` too, so the private `Child` type is what shows whether this has already
        // run.
        if !leaks::is_registered::<Child<Self>>() {
            leaks::hide::<[Option<Child<Self>>]>();
            leaks::hide::<Vec<Places<Child<Self>>>>();
            leaks::register::<Self>();
            leaks::register::<Child<Self>>();
        }
    }
}
