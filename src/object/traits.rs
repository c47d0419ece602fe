//! Implements the standard traits and conversions that `Arc` has, for this crate's pointers.

use std::borrow::{Borrow, BorrowMut, Cow};
use std::cmp::Ordering;
use std::error::Error;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::raw::is_bulky;
use crate::raw::{Borrowed, MappedBorrowed, MappedRef, Ref, Unique};

macro_rules! forward_to_value {
    ($pointer:ty) => {
        impl<T: ?Sized> AsRef<T> for $pointer {
            fn as_ref(&self) -> &T {
                self
            }
        }

        impl<T: ?Sized> Borrow<T> for $pointer {
            fn borrow(&self) -> &T {
                self
            }
        }

        impl<T: ?Sized + fmt::Debug> fmt::Debug for $pointer {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                T::fmt(self, formatter)
            }
        }

        impl<T: ?Sized + fmt::Display> fmt::Display for $pointer {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                T::fmt(self, formatter)
            }
        }

        impl<T: ?Sized> fmt::Pointer for $pointer {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Pointer::fmt(&std::ptr::from_ref::<T>(self), formatter)
            }
        }

        impl<T: ?Sized + PartialEq> PartialEq for $pointer {
            fn eq(&self, other: &Self) -> bool {
                T::eq(self, other)
            }
        }

        impl<T: ?Sized + Eq> Eq for $pointer {}

        impl<T: ?Sized + PartialOrd> PartialOrd for $pointer {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                T::partial_cmp(self, other)
            }
        }

        impl<T: ?Sized + Ord> Ord for $pointer {
            fn cmp(&self, other: &Self) -> Ordering {
                T::cmp(self, other)
            }
        }

        impl<T: ?Sized + Hash> Hash for $pointer {
            fn hash<H: Hasher>(&self, state: &mut H) {
                T::hash(self, state);
            }
        }

        #[cfg(feature = "serde")]
        impl<T: ?Sized + serde::Serialize> serde::Serialize for $pointer {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                T::serialize(self, serializer)
            }
        }
    };
}

forward_to_value!(Ref<T>);
forward_to_value!(Borrowed<'_, T>);
forward_to_value!(Unique<'_, T>);
forward_to_value!(MappedRef<T>);
forward_to_value!(MappedBorrowed<'_, T>);

impl<T: ?Sized> AsMut<T> for Unique<'_, T> {
    fn as_mut(&mut self) -> &mut T {
        self
    }
}

impl<T: ?Sized> BorrowMut<T> for Unique<'_, T> {
    fn borrow_mut(&mut self) -> &mut T {
        self
    }
}

impl<T: ?Sized + Error> Error for Ref<T> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        T::source(self)
    }
}

/// As with `Arc`, each `Ref` is deserialized as a separate object, so sharing is not restored.
#[cfg(feature = "serde")]
impl<'de, T: ?Sized> serde::Deserialize<'de> for Ref<T>
where
    Box<T>: serde::Deserialize<'de> + Into<Self>,
{
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<T>::deserialize(deserializer).map(Into::into)
    }
}

/// A `Weak` is serialized as an `Option` of its value.
#[cfg(feature = "serde")]
impl<T: ?Sized + serde::Serialize> serde::Serialize for crate::raw::Weak<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.upgrade().serialize(serializer)
    }
}

/// As with `std::sync::Weak`, the deserialized value has no owner, so the result never upgrades.
#[cfg(feature = "serde")]
impl<'de, T: serde::Deserialize<'de>> serde::Deserialize<'de> for crate::raw::Weak<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::<T>::deserialize(deserializer).map(|_| Self::new())
    }
}

macro_rules! conversions {
    ($([$($generics:tt)*] $name:ident: $source:ty => $target:ty = $body:expr;)*) => {$(
        impl<$($generics)*> From<$source> for Ref<$target> {
            #[cfg_attr(feature = "leak-detection", track_caller)]
            fn from($name: $source) -> Self {
                $body
            }
        }
    )*};
}

conversions! {
    [T: Send + Sync] value: T => T = if const { is_bulky::<T>() } {
        Self::from_box(Box::new(value))
    } else {
        Self::new(value)
    };
    [T: Send + Sync] value: Box<T> => T = Self::from_box(value);
    [T: Send + Sync] items: Box<[T]> => [T] = Self::from(items.into_vec());
    [T: Send + Sync, const N: usize] items: [T; N] => [T] = Self::from_iter(items);
    [T: Send + Sync + Clone] items: &[T] => [T] = Self::from_iter(items.iter().cloned());
    [T: Send + Sync + Clone] items: Cow<'_, [T]> => [T] = match items {
        Cow::Borrowed(items) => Self::from(items),
        Cow::Owned(items) => Self::from(items),
    };
    [T: Send + Sync + Clone] items: &mut [T] => [T] = Self::from(&*items);
    [] text: &mut str => str = Self::from(&*text);
    [] text: String => str = Self::from(&*text);
    [] text: Box<str> => str = Self::from(&*text);
    [] text: Cow<'_, str> => str = Self::from(&*text);
    [] text: &mut Path => Path = Self::from(&*text);
    [] text: PathBuf => Path = Self::from(&*text);
    [] text: Box<Path> => Path = Self::from(&*text);
    [] text: Cow<'_, Path> => Path = Self::from(&*text);
    [] text: &mut OsStr => OsStr = Self::from(&*text);
    [] text: OsString => OsStr = Self::from(&*text);
    [] text: Box<OsStr> => OsStr = Self::from(&*text);
    [] text: Cow<'_, OsStr> => OsStr = Self::from(&*text);
    [] text: &mut CStr => CStr = Self::from(&*text);
    [] text: CString => CStr = Self::from(&*text);
    [] text: Box<CStr> => CStr = Self::from(&*text);
    [] text: Cow<'_, CStr> => CStr = Self::from(&*text);
}

impl<T: Default + Send + Sync> Default for Ref<T> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Send + Sync> Default for Ref<[T]> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn default() -> Self {
        Self::from_iter([])
    }
}

impl Default for Ref<str> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn default() -> Self {
        Self::from("")
    }
}

impl Default for Ref<CStr> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn default() -> Self {
        Self::from(c"")
    }
}
