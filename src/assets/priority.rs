//! The order of loads.

/// How soon a load begins: the highest first, and equals in the order of asking.
///
/// ```
/// use ebbpool::assets::Priority;
///
/// assert!(Priority::LOW < Priority::default() && Priority::default() < Priority(1));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Priority(pub i32);

impl Priority {
    /// For what may be needed later.
    pub const LOW: Self = Self(-100);
    /// The default.
    pub const NORMAL: Self = Self(0);
    /// For what is needed now.
    pub const HIGH: Self = Self(100);
}
