//! Finds the image files under a folder.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

const IMAGE_EXTENSIONS: [&str; 7] = ["png", "jpg", "jpeg", "gif", "bmp", "tga", "webp"];

/// Every path is relative to the folder that was walked.
#[derive(Debug, Default)]
pub struct Listing {
    pub images: Vec<PathBuf>,
    /// Dangling links and folders that cannot be listed, each with its cause.
    pub unreadable: Vec<(PathBuf, String)>,
}

pub fn find_images(root: &Path) -> Listing {
    let relative = |path: &Path| -> PathBuf {
        match path.strip_prefix(root) {
            Ok(inside) if !inside.as_os_str().is_empty() => inside.to_owned(),
            _ => PathBuf::from("."),
        }
    };
    let mut listing: Listing = Listing::default();
    // The folders being listed, from the root down: some of walkdir's errors have only a depth.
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
            Ok(entry) if entry.file_type().is_file() && has_image_extension(entry.path()) => {
                listing.images.push(relative(entry.path()));
            }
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
    // Only a link to a folder above it has no I/O error.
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
    IMAGE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}
