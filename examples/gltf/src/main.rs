//! Loads `.gltf` and `.glb` files, with meshes and images as sub-assets and textures made on a render thread.
//!
//! It writes its own sample files, edits one, and shuts down with nothing leaked.

mod loader;
mod meshes;
mod renderer;
mod sample;

use std::marker::PhantomData;
use std::path::Path;
use std::sync::mpsc;

use ebbpool::assets::{Assets, BoxError, Folder, Group};
use ebbpool::{LeakReport, PoolManager};

use loader::{GltfLoader, Model};
use meshes::Mesh;
use renderer::{Command, Texture};
use sample::Sample;

fn main() -> Result<(), BoxError> {
    let (folder, manager) = (tempfile::tempdir()?, PoolManager::new());
    let (render_thread, commands, upload) = renderer::start();
    let assets = Assets::builder(&manager)
        .source(Folder::new(folder.path()))
        .loader(GltfLoader::<Texture>(PhantomData))
        .stage(upload)
        .build()?;
    commands.send(Command::SetAssets(Some(assets.clone())))?;

    // Run the game, and then shut down in four steps, in this order.
    // 1. Drop every asset handle. `play` has them all, and drops them when it returns.
    play(&assets, &manager, folder.path())?;

    // 2. Drop every clone of the service, on all threads.
    let (reply, replies) = mpsc::channel();
    commands.send(Command::SetAssets(None))?;
    commands.send(Command::Sync(reply))?;
    replies.recv()?;
    drop(assets);

    // 3. Flush. That destroys the assets, and sends their `ThreadBound` parts to the render thread.
    manager.flush();

    // 4. Only now let the render thread exit.
    commands.send(Command::Exit)?;
    let textures_left: usize = render_thread.join().expect("the render thread does not panic");
    let leaks = LeakReport::all();
    assert!(textures_left == 0 && leaks.is_empty(), "{textures_left} textures are left. {leaks}");
    println!("Nothing is leaked");
    Ok(())
}

fn play(assets: &Assets, manager: &PoolManager, folder: &Path) -> Result<(), BoxError> {
    let names: [String; 2] = ["hull", "mast"].map(String::from);
    Sample::new(&names, 100).with_images(16).write_glb(&folder.join("ship.glb"))?;
    Sample::new(&names, 10).with_images(4).write_gltf(&folder.join("raft.gltf"))?;

    // One read of `ship.glb` serves both of its parts.
    let hull = assets.load::<Mesh>("ship.glb#hull");
    let paint = assets.load::<Texture>("ship.glb#paint");
    let raft = assets.load::<Model<Texture>>("raft.gltf");
    let mut level = Group::new();
    level.add(&hull);
    level.add(&paint);
    level.add(&raft);
    level.wait();
    if let Some(error) = level.errors().into_iter().chain(level.dependency_errors()).next() {
        return Err(error.into());
    }

    let draw = || -> (usize, u32) {
        let frame = manager.enter();
        let (hull, paint) =
            (hull.get(&frame).expect("it is ready"), paint.get(&frame).expect("it is ready"));
        let seen = (hull.primitives[0].indices.len() / 3, paint.width);
        frame.end();
        seen
    };
    let raft = raft.wait()?;
    println!("The raft has {} meshes and {} textures", raft.meshes.len(), raft.textures.len());
    println!("The hull's triangles and its paint's width: {:?}", draw());

    // The parts of a file change in the same frame.
    Sample::new(&names, 200).with_images(32).write_glb(&folder.join("ship.glb"))?;
    let events = assets.subscribe();
    assets.reload("ship.glb")?;
    events.recv()?;
    assert_eq!(draw(), (200, 32));
    println!("After an edit: {:?}", draw());
    Ok(())
}
