//! A portable wrapper for the processor's prefetch hint.

/// Prefetches the cache line at an address on x86-64, where stable Rust can. Elsewhere it does nothing.
#[inline(always)]
pub(in crate::raw) fn prefetch(_at: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch accesses no memory.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_at.cast());
    }
}
