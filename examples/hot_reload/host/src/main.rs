//! Runs two frames with each build of the game that is named on the command line. A real host would watch the
//! library's file, and load a copy of it under a new name after each change.

use std::error::Error;
use std::ffi::OsStr;

use engine::ebbpool::{PoolManager, unsize};
use engine::{Update, World};
use libloading::Library;

fn load(path: &OsStr) -> Result<Update, libloading::Error> {
    // SAFETY: the library was built by the same compiler against the same `engine`, and `update` has this type.
    unsafe {
        // It is never unloaded, because each object points to the code and tables of the library that made it.
        let library: &'static Library = Box::leak(Box::new(Library::new(path)?));
        Ok(*library.get::<Update>(b"update")?)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let title = PoolManager::new().enter().create("the reef").retain();
    let mut world: World = vec![unsize!(title => dyn std::fmt::Display + Send + Sync)];

    let manager = PoolManager::new();
    for path in std::env::args_os().skip(1) {
        let update: Update = load(&path)?;
        for _ in 0..2 {
            let frame = manager.enter();
            update(&frame, &mut world);
            frame.end();
        }
    }
    for object in world {
        println!("{object}");
    }
    Ok(())
}
