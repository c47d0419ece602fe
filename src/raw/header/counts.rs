//! An object's two counts, in one atomic word.
//!
//! The high half is the strong count. The low half is the weak count, plus one that the strong
//! counts share until the value is destroyed. So one load of the word can prove that nobody else
//! has the object, which two separate counts cannot do without a write.

use crate::raw::sync::{AtomicU64, Ordering};

/// With the strong count on top, its overflow is the word's sign, so x86 retains with a plain `lock add`.
const STRONG: u64 = 1 << 32;
const WEAK: u64 = 1;
const UNIQUE: u64 = STRONG | WEAK;

/// Past this an increment aborts. The 2^31 counts above it absorb threads that race to the abort.
const MAX_COUNT: u32 = i32::MAX as u32;

const fn strong_of(word: u64) -> u32 {
    (word >> 32) as u32
}

const fn weak_of(word: u64) -> u32 {
    word as u32
}

#[inline(always)]
fn abort_if_full(count_before: u32) {
    if count_before >= MAX_COUNT {
        std::process::abort();
    }
}

pub(in crate::raw) struct Counts(AtomicU64);

impl Counts {
    #[inline(always)]
    pub(in crate::raw) fn unique() -> Self {
        Self(AtomicU64::new(UNIQUE))
    }

    /// One weak count and no strong one: the value is still being built.
    pub(in crate::raw) fn unborn() -> Self {
        Self(AtomicU64::new(WEAK))
    }

    /// Gives an unborn object its first strong count. Its weak count becomes the shared one.
    ///
    /// # Safety
    /// It must be unborn, and its value written.
    pub(in crate::raw) unsafe fn finish_birth(&self) {
        // Release pairs with the Acquire in `try_retain`, so that an upgrade sees the value.
        // Model: `a_cyclic_object_is_whole_when_it_first_upgrades`.
        self.0.fetch_add(STRONG, Ordering::Release);
    }

    #[inline]
    pub(in crate::raw) fn strong(&self) -> usize {
        strong_of(self.0.load(Ordering::Relaxed)) as usize
    }

    pub(in crate::raw) fn weak(&self) -> usize {
        let word: u64 = self.0.load(Ordering::Relaxed);
        match strong_of(word) {
            0 => 0,
            _ => weak_of(word) as usize - 1,
        }
    }

    /// Whether the caller's strong count is the only count of either kind.
    #[inline(always)]
    pub(in crate::raw) fn is_unique(&self) -> bool {
        // Acquire pairs with the Release in `release` and `release_weak`: all that other owners
        // did comes before what the caller does next. Model: `autorelease_against_the_barrier`.
        self.0.load(Ordering::Acquire) == UNIQUE
    }

    /// Adds a strong count. True if there was only one count of either kind.
    #[inline(always)]
    pub(in crate::raw) fn retain(&self) -> bool {
        // Relaxed: the count that backs the caller already keeps the object alive.
        let before: u64 = self.0.fetch_add(STRONG, Ordering::Relaxed);
        if before.wrapping_add(STRONG).cast_signed() < 0 {
            std::process::abort();
        }
        before == UNIQUE
    }

    /// As [`Self::retain`], for a weak count.
    #[inline]
    pub(in crate::raw) fn retain_weak(&self) -> bool {
        let before: u64 = self.0.fetch_add(WEAK, Ordering::Relaxed);
        abort_if_full(weak_of(before));
        before == UNIQUE
    }

    /// Adds a strong count, unless none is left.
    #[inline]
    pub(in crate::raw) fn try_retain(&self) -> bool {
        let add = |word: u64| -> Option<u64> {
            abort_if_full(strong_of(word));
            (strong_of(word) != 0).then_some(word + STRONG)
        };
        // Acquire pairs with the Release in `finish_birth`, where the model is named.
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, add).is_ok()
    }

    /// Gives up a strong count. True if it was the last, and the caller now owns the value.
    ///
    /// # Safety
    /// The caller must own that count.
    #[inline(always)]
    pub(in crate::raw) unsafe fn release(&self) -> bool {
        // Release pairs with the Acquire below, and those in `is_unique` and `try_release_last`.
        // Model, for both here: `autorelease_against_the_barrier`.
        if strong_of(self.0.fetch_sub(STRONG, Ordering::Release)) != 1 {
            return false;
        }
        // Acquire pairs with every other owner's Release above. It is a load because
        // ThreadSanitizer misreads a fence.
        self.0.load(Ordering::Acquire);
        true
    }

    /// [`Self::release`], with no atomic write if the count is the only one. Looking first costs a
    /// release that is not the last, so this is for those that probably are.
    ///
    /// # Safety
    /// The caller must own that count.
    #[inline(always)]
    pub(in crate::raw) unsafe fn release_expecting_last(&self) -> bool {
        // SAFETY: the caller owns the count.
        unsafe {
            if !self.is_unique() {
                return self.release();
            }
            self.release_unique();
        }
        true
    }

    /// Gives up a count that [is unique](Self::is_unique).
    ///
    /// # Safety
    /// The caller must own that count.
    #[inline(always)]
    pub(in crate::raw) unsafe fn release_unique(&self) {
        // Relaxed: nobody else has the object.
        self.0.store(WEAK, Ordering::Relaxed);
    }

    /// Gives up a strong count only if it is the last. The caller then owns the value.
    ///
    /// # Safety
    /// The caller must own that count.
    pub(in crate::raw) unsafe fn try_release_last(&self) -> bool {
        let take = |word: u64| -> Option<u64> { (strong_of(word) == 1).then(|| word - STRONG) };
        // Acquire pairs with the Release in `release`. No model sees it, but ThreadSanitizer does.
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, take).is_ok()
    }

    /// Gives up a weak count. True if it was the last count, and the caller now owns the block.
    ///
    /// # Safety
    /// The caller must own that count.
    #[inline(always)]
    pub(in crate::raw) unsafe fn release_weak(&self) -> bool {
        // Model, for all three: `the_last_weak_pointer_frees_its_place_only_after_the_destructor`.
        // Acquire pairs with the Release below, on the thread that left this count alone.
        if self.0.load(Ordering::Acquire) == WEAK {
            return true;
        }
        // Release pairs with both Acquires here, and the one in `is_unique`.
        if self.0.fetch_sub(WEAK, Ordering::Release) != WEAK {
            return false;
        }
        // Acquire pairs with every other owner's Release above.
        self.0.load(Ordering::Acquire);
        true
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Output};

    use super::*;

    const CASE: &str = "EBBPOOL_OVERFLOW_CASE";
    const SIGABRT: i32 = 6;

    #[test]
    fn each_increment_aborts_above_the_limit() {
        if let Ok(case) = std::env::var(CASE) {
            let almost: u64 = u64::from(MAX_COUNT) - 1;
            let counts: Counts = Counts(AtomicU64::new(almost * STRONG + almost * WEAK));
            for step in ["reached", "passed"] {
                match case.as_str() {
                    "retain" => _ = counts.retain(),
                    "downgrade" => _ = counts.retain_weak(),
                    _ => assert!(counts.try_retain()),
                }
                eprintln!("{step}");
            }
            return;
        }
        for case in ["retain", "downgrade", "upgrade"] {
            let child: Output = Command::new(std::env::current_exe().unwrap())
                .args(["each_increment_aborts_above_the_limit", "--nocapture"])
                .env(CASE, case)
                .output()
                .unwrap();
            assert_eq!(child.status.signal(), Some(SIGABRT), "{case}");
            assert_eq!(String::from_utf8_lossy(&child.stderr), "reached\n", "{case}");
        }
    }
}
