//! Empty versions of the hooks in `mod.rs`, for builds without `leak-detection`. They compile to nothing.

use super::header::HeaderPtr;

#[derive(Clone, Copy)]
pub(super) struct Origin;

impl Origin {
    pub(super) const NONE: Self = Self;

    #[inline(always)]
    pub(super) const fn in_frame(_manager: u64, _frame: u64) -> Self {
        Self
    }

    #[inline(always)]
    pub(super) const fn pooled(self) -> Self {
        Self
    }
}

#[inline(always)]
pub(super) fn note_frame(_: u64) {}
#[inline(always)]
pub(super) fn note_manager(_: impl FnOnce() -> Option<u64>) {}
#[inline(always)]
pub(super) unsafe fn born(_: HeaderPtr, _: Origin) {}
#[inline(always)]
pub(super) fn died(_: HeaderPtr) {}
#[inline(always)]
pub(super) fn pooled(_: HeaderPtr) {}
#[inline(always)]
pub(super) fn unpooled(_: HeaderPtr) {}
#[inline(always)]
pub(super) fn check_retain(_: usize) {}
#[inline(always)]
pub(super) fn check_release(_: usize) {}
#[inline(always)]
pub(super) fn lent_mutably(_: HeaderPtr) {}
#[inline(always)]
pub(super) unsafe fn shared(_: HeaderPtr) {}
#[inline(always)]
pub(super) unsafe fn retained(_: HeaderPtr) {}
#[inline(always)]
pub(super) unsafe fn retyped(_: HeaderPtr, _: &'static super::header::TypeTable) {}
#[inline(always)]
pub(super) fn count_retired(_: HeaderPtr, _: i32) {}
#[inline(always)]
pub(super) fn count_slots(_: HeaderPtr, _: i32) {}
