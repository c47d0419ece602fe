//! The asset service beside bare rayon and assets_manager, and the `ebbpool` program at scale.
//!
//! Its argument is that program. `EBBPOOL_BENCH_DIR` names a folder of art; without it, this draws some.

mod frames;
#[path = "../../harness.rs"]
#[allow(dead_code)]
mod harness;
#[path = "../../../../../examples/gltf/src/loader.rs"]
#[allow(dead_code)]
mod loader;
#[path = "../../../../../examples/gltf/src/meshes.rs"]
mod meshes;
mod model;
mod peers;
mod program;
#[path = "../../results.rs"]
mod results;
#[path = "../../../../../examples/gltf/src/sample.rs"]
#[allow(dead_code)]
mod sample;
#[path = "../../../../../src/bin/ebbpool/sample_art.rs"]
mod sample_art;
#[path = "../../../../../src/bin/ebbpool/walk.rs"]
#[allow(dead_code)]
mod walk;

use std::env;
use std::path::PathBuf;

use tempfile::TempDir;

fn main() {
    let program: PathBuf = env::args_os().nth(1).expect("give the `ebbpool` program").into();
    let sample: TempDir;
    let art: PathBuf = match env::var_os("EBBPOOL_BENCH_DIR") {
        Some(folder) => folder.into(),
        None => {
            sample = sample_art::draw(if *harness::ONCE { 30 } else { 4000 }).unwrap();
            sample.path().into()
        }
    };
    // These go first: a child's peak memory starts from its parent's.
    program::streaming(&program, &art);
    program::many_files(&program);

    let walk::Listing { images, unreadable, .. } = walk::find_images(&art);
    assert!(!images.is_empty() && unreadable.is_empty(), "{art:?} will not do: {unreadable:?}");
    peers::whole_folder(&art, &images);
    peers::whole_archive(&art, &images);
    peers::read_handles(&art, &images);
    model::many_meshes();
}
