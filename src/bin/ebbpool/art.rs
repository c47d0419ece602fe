//! The folder or archive that the images are loaded from.

use std::path::{Path, PathBuf};
use std::{fs, io};

use ebbpool::assets::{AssetsBuilder, Folder, Zip};

use crate::walk::{self, Listing};

pub enum Art {
    Folder(PathBuf),
    Archive(Zip),
}

impl Art {
    /// Any regular file is treated as an archive, whatever its extension.
    pub fn open(path: &Path, name_encoding: Option<&str>) -> Result<Self, String> {
        if path.is_file() {
            let mut archive = Zip::from_file(path);
            if let Some(label) = name_encoding {
                archive = archive.and_then(|archive| archive.with_name_encoding(label));
            }
            return archive.map(Self::Archive).map_err(|error| error.to_string());
        }
        fs::read_dir(path)
            .map(|_| Self::Folder(path.into()))
            .map_err(|error| format!("cannot open the folder {}: {error}", path.display()))
    }

    pub fn list(&self) -> io::Result<Listing> {
        match self {
            Self::Folder(folder) => Ok(walk::find_images(folder)),
            Self::Archive(archive) => walk::find_images_in_archive(archive),
        }
    }

    pub fn serve(&self, builder: AssetsBuilder) -> AssetsBuilder {
        match self {
            Self::Folder(folder) => builder.source(Folder::new(folder)),
            Self::Archive(archive) => builder.source(archive.clone()),
        }
    }
}
