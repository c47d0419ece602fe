//! The crate's monotonic clock. A time is a `Duration` rather than an `Instant`, so that sums can saturate.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Whether the target has a clock. On bare WebAssembly `Instant::now` panics.
pub(crate) const EXISTS: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// The time since the first call. It is always zero on a target with no clock, and under loom.
#[inline]
pub(crate) fn now() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    if EXISTS && !cfg!(all(loom, feature = "loom")) { START.elapsed() } else { Duration::ZERO }
}
