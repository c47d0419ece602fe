//! The order of loads.

/// The priority of a load. Higher priorities start first, and equal priorities start in the order requested, except
/// that dependencies and reloads go ahead of the other loads with their priority.
///
/// ```
/// use ebbpool::assets::Priority;
///
/// assert!(Priority::LOW < Priority::default() && Priority::default() < Priority(1));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Priority(pub i32);

impl Priority {
    /// The priority for assets that may be needed later.
    pub const LOW: Self = Self(-100);
    /// The default priority.
    pub const NORMAL: Self = Self(0);
    /// The priority for assets that are needed now.
    pub const HIGH: Self = Self(100);
}
