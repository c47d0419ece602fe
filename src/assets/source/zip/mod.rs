//! Files in a zip archive.
//!
//! `storage` reads the archive's bytes, `directory` parses its central directory, and `names` decodes
//! the entries' names. `contents` finds and reads files in one version of the archive, and `entry`
//! streams one of them. `source` is the public type, which opens the archive again if it is replaced.

mod contents;
mod directory;
mod entry;
mod names;
mod source;
mod storage;

pub use self::source::Zip;
