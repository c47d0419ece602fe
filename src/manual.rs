//! The manual, which is also in the repository's `docs` folder. Only the documentation has this
//! module.

#[cfg(feature = "assets")]
#[doc = include_str!("../docs/assets.md")]
pub mod assets {}
#[doc = include_str!("../docs/compile-errors.md")]
pub mod compile_errors {}
#[doc = include_str!("../docs/from-cocos2d-x.md")]
pub mod from_cocos2d_x {}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}
