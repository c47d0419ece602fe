//! Finds the image files in a folder or an archive.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use ebbpool::assets::{ImageLoader, Loader, Source, Zip};
use walkdir::WalkDir;

/// Every path is relative to the folder that was walked.
#[derive(Debug, Default)]
pub struct Listing {
    pub images: Vec<PathBuf>,
    /// Links that cannot be followed, folders that cannot be listed, and archive entries whose names leave the
    /// archive's root, each with its cause.
    pub unreadable: Vec<(PathBuf, String)>,
    /// How many other files there are with each extension, in lower case.
    pub skipped: BTreeMap<String, usize>,
}

impl Listing {
    fn add_file(&mut self, path: PathBuf) {
        if has_image_extension(&path) {
            self.images.push(path);
        } else {
            let extension: &OsStr = path.extension().unwrap_or_default();
            *self.skipped.entry(extension.to_string_lossy().to_lowercase()).or_default() += 1;
        }
    }
}

pub fn find_images_in_archive(archive: &Zip) -> io::Result<Listing> {
    let mut listing = Listing::default();
    for path in archive.list(Path::new(""), true)? {
        if !path.ancestors().any(is_hidden) {
            listing.add_file(path);
        }
    }
    let refusal = |name: &String| (name.into(), "the name leaves the archive's root".to_owned());
    listing.unreadable.extend(archive.refused_names().iter().map(refusal));
    Ok(listing)
}

pub fn find_images(root: &Path) -> Listing {
    let relative = |path: &Path| -> PathBuf {
        match path.strip_prefix(root) {
            Ok(inside) if !inside.as_os_str().is_empty() => inside.to_owned(),
            _ => PathBuf::from("."),
        }
    };
    let mut listing = Listing::default();
    // The folders being listed, from the root down. Some of walkdir's errors have a depth but no path, and are reported
    // against the folder that contains that depth's entries.
    let mut open_folders: Vec<PathBuf> = Vec::new();
    for step in WalkDir::new(root)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()))
    {
        match step {
            Ok(entry) if entry.file_type().is_dir() => {
                open_folders.truncate(entry.depth());
                open_folders.push(entry.into_path());
            }
            Ok(entry) if entry.file_type().is_file() => listing.add_file(relative(entry.path())),
            Ok(_) => {}
            Err(error) => {
                if let Some(cause) = cause_to_report(&error) {
                    let parent: &Path = open_folders
                        .get(error.depth().saturating_sub(1))
                        .map_or(root, PathBuf::as_path);
                    let path: PathBuf = relative(error.path().unwrap_or(parent));
                    listing.unreadable.push((path, cause));
                }
            }
        }
    }
    listing
}

/// `None` for a loop of links, and for what would have been skipped had it been readable.
fn cause_to_report(error: &walkdir::Error) -> Option<String> {
    // The only walkdir error that has no I/O error is a link that points to one of its own ancestors.
    let cause: &io::Error = error.io_error()?;
    let Some(path) = error.path() else {
        return Some(format!("cannot read an entry of this folder: {cause}"));
    };
    if is_link_loop(cause) || (error.depth() > 0 && is_hidden(path)) {
        None
    } else if path.is_dir() || !path.is_symlink() {
        Some(format!("cannot list the folder: {cause}"))
    } else if !has_image_extension(path) {
        None
    } else if cause.kind() == io::ErrorKind::NotFound {
        Some("dangling link: its target does not exist".to_owned())
    } else {
        Some(format!("cannot follow the link: {cause}"))
    }
}

#[cfg(unix)]
fn is_link_loop(error: &io::Error) -> bool {
    // `ErrorKind::FilesystemLoop` is not stable.
    error.raw_os_error() == Some(libc::ELOOP)
}

#[cfg(not(unix))]
fn is_link_loop(error: &io::Error) -> bool {
    const ERROR_CANT_RESOLVE_FILENAME: i32 = 1921;
    cfg!(windows) && error.raw_os_error() == Some(ERROR_CANT_RESOLVE_FILENAME)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn has_image_extension(path: &Path) -> bool {
    let extension: &OsStr = path.extension().unwrap_or_default();
    ImageLoader::new().folder_extensions().iter().any(|known| extension.eq_ignore_ascii_case(known))
}
