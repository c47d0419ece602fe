//! A `.glb` file of 300 meshes, loaded as sub-assets and with no service.

use std::fs;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::time::Instant;

use ebbpool::PoolManager;
use ebbpool::assets::{Assets, Folder, Handle, Image};

use crate::harness::{Contender, race_in};
use crate::loader::GltfLoader;
use crate::meshes::Mesh;
use crate::sample::Sample;

const MESHES: usize = 300;
/// With this many in each mesh, the file has 8 MiB.
const TRIANGLES: u32 = 1160;

/// Each side's time includes reading the file, and leaves out freeing the meshes.
pub fn many_meshes() {
    let (folder, manager) = (tempfile::tempdir().unwrap(), PoolManager::new());
    let (names, path): (Vec<String>, PathBuf) =
        ((0..MESHES).map(|index| format!("part{index}")).collect(), folder.path().join("city.glb"));
    Sample::new(&names, TRIANGLES).write_glb(&path).unwrap();
    let builder = Assets::builder(&manager).source(Folder::new(folder.path())).threads(2);
    let assets: Assets = builder.loader(GltfLoader::<Image>(PhantomData)).build().unwrap();
    let expected = MESHES as u64 * u64::from(TRIANGLES * 24 + 24);

    let service = Contender::self_timed("ebbpool", || {
        let start = Instant::now();
        let meshes: Vec<Handle<Mesh>> =
            names.iter().map(|name| assets.load(format!("city.glb#{name}"))).collect();
        let bytes: u64 = meshes.iter().map(|mesh| mesh.wait().unwrap().bytes()).sum();
        let time = start.elapsed();

        drop(meshes);
        while !assets.list().is_empty() {
            assets.remove_unused();
            manager.flush();
        }
        assert_eq!(bytes, expected);
        time
    });
    let bare = Contender::self_timed("the same decoding with no service", || {
        let start = Instant::now();
        let bytes: Vec<u8> = fs::read(&path).unwrap();
        let file = gltf::Gltf::from_slice(&bytes).unwrap();
        let buffers: [Vec<u8>; 1] = [file.blob.unwrap()];
        let meshes: Vec<Mesh> =
            file.document.meshes().map(|mesh| Mesh::decode(&mesh, &buffers).unwrap()).collect();
        drop((bytes, buffers, file.document));
        let time = start.elapsed();

        assert_eq!(meshes.iter().map(Mesh::bytes).sum::<u64>(), expected);
        time
    });
    race_in("A .glb of 300 meshes", ("ms", 1e3), [service, bare]);
}
