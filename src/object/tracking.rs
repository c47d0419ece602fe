//! Tells the leak registry of each object's life. Without `leak-detection` it compiles to nothing.

#[cfg(not(feature = "leak-detection"))]
pub(crate) use self::off::*;
#[cfg(feature = "leak-detection")]
pub(crate) use self::on::*;

#[cfg(feature = "leak-detection")]
mod on {
    use std::panic::Location;
    use std::ptr::{self, NonNull};

    use crate::leaks::{self, LiveObject, Record};
    pub(crate) use crate::leaks::{Origin, note_frame, note_manager};
    use crate::object::header::{Header, HeaderPtr};

    #[track_caller]
    pub(in crate::object) fn born(header: HeaderPtr, origin: Origin) {
        // SAFETY: the caller has just written the header.
        let (type_name, layout) =
            unsafe { (header.table().type_name, (header.table().layout)(header)) };
        let address: usize = header.value().expose_provenance();
        leaks::insert(address, type_name, layout.whole.size(), Location::caller(), origin);
    }

    pub(in crate::object) fn died(header: HeaderPtr) {
        leaks::mark_dead(header.value().addr());
    }

    pub(in crate::object) fn pooled(header: HeaderPtr) {
        leaks::add_pool_entries(header.value().addr(), 1);
    }

    pub(in crate::object) fn unpooled(header: HeaderPtr) {
        leaks::add_pool_entries(header.value().addr(), -1);
    }

    /// # Safety
    /// The registry must be lending `record`, as that of `address`.
    unsafe fn strong_count(address: usize, record: &Record) -> usize {
        if !record.is_live {
            return 0;
        }
        let value: *mut Header = ptr::with_exposed_provenance_mut(address);
        // SAFETY: `died` needs the lock that lends the record, and comes before the block is freed.
        unsafe { HeaderPtr(NonNull::new_unchecked(value).sub(1)).counts().strong() }
    }

    pub(crate) fn live_objects(wanted: impl Fn(&Record) -> bool) -> Vec<LiveObject> {
        let mut objects: Vec<LiveObject> = Vec::new();
        leaks::for_each(|address, record| {
            if record.is_live && wanted(record) {
                // SAFETY: the registry is lending it.
                objects.push(record.describe(address, unsafe { strong_count(address, record) }));
            }
        });
        objects
    }

    #[track_caller]
    fn expect_alive(address: usize, action: &str) -> LiveObject {
        let found: Option<LiveObject> = leaks::look_up(address, |record| {
            // SAFETY: the registry is lending it.
            record.describe(address, unsafe { strong_count(address, record) })
        });
        match found {
            Some(object) if object.strong_count > 0 => object,
            Some(object) => panic!("tried to {action} a dead object: {object}"),
            None => {
                panic!("tried to {action} {address:#x}, which is long dead or was never an object")
            }
        }
    }

    #[track_caller]
    pub(in crate::object) fn check_retain(address: usize) {
        expect_alive(address, "retain");
    }

    #[track_caller]
    pub(in crate::object) fn check_release(address: usize) {
        let object: LiveObject = expect_alive(address, "release");
        assert!(
            object.strong_count > object.pool_entries,
            "tried to release a count that a pool owns; retain it first: {object}"
        );
    }
}

#[cfg(not(feature = "leak-detection"))]
mod off {
    use crate::object::header::HeaderPtr;

    #[derive(Clone, Copy)]
    pub(crate) struct Origin;

    impl Origin {
        pub(crate) const PLAIN: Self = Self;

        #[inline(always)]
        pub(crate) const fn in_frame(_manager: u64, _frame: u64) -> Self {
            Self
        }

        #[inline(always)]
        pub(crate) const fn pooled(self) -> Self {
            Self
        }
    }

    #[inline(always)]
    pub(crate) fn note_frame(_: u64) {}
    #[inline(always)]
    pub(crate) fn note_manager(_: impl FnOnce() -> Option<u64>) {}
    #[inline(always)]
    pub(in crate::object) fn born(_: HeaderPtr, _: Origin) {}
    #[inline(always)]
    pub(in crate::object) fn died(_: HeaderPtr) {}
    #[inline(always)]
    pub(in crate::object) fn pooled(_: HeaderPtr) {}
    #[inline(always)]
    pub(in crate::object) fn unpooled(_: HeaderPtr) {}
    #[inline(always)]
    pub(in crate::object) fn check_retain(_: usize) {}
    #[inline(always)]
    pub(in crate::object) fn check_release(_: usize) {}
}
