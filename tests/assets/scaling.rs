//! Work that must grow no faster than the job. Each test counts the calls that the service makes.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ebbpool::assets::{Folder, LoadFolderOptions, Memory, Source};

use crate::rig::{Doc, Rig, becomes, text};

/// Counts each file that it is asked about or lists.
struct Counted {
    files: Memory,
    calls: Arc<AtomicUsize>,
}

impl Source for Counted {
    fn size(&self, path: &Path) -> io::Result<u64> {
        self.calls.fetch_add(1, Relaxed);
        self.files.size(path)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        self.files.open(path)
    }

    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        let listed = self.files.list(folder, recursive)?;
        self.calls.fetch_add(listed.len(), Relaxed);
        Ok(listed)
    }
}

#[test]
fn a_request_is_not_compared_with_every_setting_that_its_path_ever_had() {
    static COMPARISONS: AtomicUsize = AtomicUsize::new(0);
    struct Size(usize);

    impl PartialEq for Size {
        fn eq(&self, other: &Self) -> bool {
            COMPARISONS.fetch_add(1, Relaxed);
            self.0 == other.0
        }
    }

    let rig = Rig::with(&[("font", "")], |builder| {
        builder.loader_fn(&[], |_, context| Ok(context.settings::<Size>().unwrap().0))
    });

    for size in 0..1000 {
        assert_eq!(
            *rig.assets.load_with_settings::<usize>("font", Size(size)).wait().unwrap(),
            size
        );
    }

    // Fewer than 100 comparisons per request. Comparing with every earlier setting would take about 500.
    assert!(COMPARISONS.load(Relaxed) < 100 * 1000, "{COMPARISONS:?}");
}

#[test]
fn reloading_each_file_of_a_loaded_folder_does_not_list_it_each_time() {
    let files = Memory::new();
    let calls = Arc::<AtomicUsize>::default();
    for name in 0..500 {
        files.insert(format!("in/{name}"), "");
    }
    let rig = Rig::with(&[], |builder| builder.source(Counted { files, calls: calls.clone() }));
    let folder = rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new());
    folder.wait().unwrap();

    for name in 0..500 {
        rig.assets.reload(format!("in/{name}")).unwrap();
    }

    assert!(calls.load(Relaxed) < 10 * 500, "{calls:?}");
}

#[test]
fn a_small_mount_is_not_asked_about_every_loaded_asset() {
    let rig = Rig::new(1, &[]);
    let calls = Arc::<AtomicUsize>::default();
    let handles = rig.load_many(500, "");
    for handle in &handles {
        text(handle);
    }

    for name in 0..500 {
        let files = Memory::new();
        files.insert(format!("extra/{name}"), "");
        rig.assets.mount(Counted { files, calls: calls.clone() }).unwrap();
    }

    assert!(calls.load(Relaxed) < 10 * 500, "{calls:?}");
}

#[test]
fn a_mount_among_many_assets_covers_a_file_that_its_listing_hides() {
    let rig = Rig::new(1, &[(".config", "base")]);
    let folder = tempfile::tempdir().unwrap();
    let handles = rig.load_many(500, "");
    let config = rig.load(".config");
    for handle in handles.iter().chain([&config]) {
        text(handle);
    }

    std::fs::write(folder.path().join(".config"), "mod").unwrap();
    rig.assets.mount(Folder::new(folder.path())).unwrap();
    becomes(&config, "mod");
}
