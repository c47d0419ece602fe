//! Conversions to `Ref<Path>`, `Ref<OsStr>` and `Ref<CStr>`. Each is stored as an object that is a slice of bytes.

use std::ffi::{CStr, OsStr};
use std::path::Path;

use super::strong::Ref;

macro_rules! from_bytes {
    ($($type:ty: $bytes:expr;)*) => {$(
        impl From<&$type> for Ref<$type> {
            #[cfg_attr(feature = "leak-detection", track_caller)]
            fn from(text: &$type) -> Self {
                let bytes: &[u8] = $bytes(text);
                // std does not promise that the type is a slice of those bytes, so that is checked.
                assert!(std::ptr::eq(std::ptr::from_ref(text) as *const [u8], bytes));
                // SAFETY: the type has the same layout as its bytes, and has no destructor.
                unsafe { Self::from_raw(Ref::into_raw(Ref::from_iter(bytes.iter().copied())) as *const $type) }
            }
        }
    )*};
}

fn bytes_of_path(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

from_bytes! {
    Path: bytes_of_path;
    OsStr: OsStr::as_encoded_bytes;
    CStr: CStr::to_bytes_with_nul;
}
