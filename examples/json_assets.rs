//! Adds JSON to the asset service, through serde: a level that names its monsters' files.

use std::marker::PhantomData;

use ebbpool::assets::{Assets, BoxError, Dependency, LoadContext, Loader, Memory, decode_text};
use ebbpool::{PoolManager, Ref};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Loads any type that serde can read.
struct Json<T>(PhantomData<fn() -> T>);

impl<T: DeserializeOwned + Send + Sync + 'static> Loader for Json<T> {
    type Asset = T;

    fn extensions(&self) -> Vec<&str> {
        vec!["json"]
    }

    fn load(&self, bytes: Vec<u8>, _: &LoadContext<'_>) -> Result<T, BoxError> {
        Ok(serde_json::from_str(&decode_text(&bytes)?)?)
    }
}

#[derive(Debug, Deserialize)]
struct Monster {
    name: String,
    health: u32,
}

#[derive(Debug)]
struct Level {
    monsters: Vec<Ref<Monster>>,
}

fn load_level(bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<Level, BoxError> {
    let paths: Vec<String> = serde_json::from_str(&decode_text(&bytes)?)?;
    // Request every monster's file before waiting for any, so that they load in parallel.
    let asked: Vec<Dependency<'_, Monster>> = paths.iter().map(|path| context.load(path)).collect();
    Ok(Level { monsters: asked.into_iter().map(Dependency::wait).collect::<Result<_, _>>()? })
}

fn main() -> Result<(), BoxError> {
    let files = Memory::new();
    files.insert("cave.json", r#"["bat.json", "troll.json", "bat.json"]"#);
    files.insert("lair.json", r#"["dragon.json"]"#);
    files.insert("bat.json", r#"{"name": "bat", "health": 3}"#);
    files.insert("troll.json", r#"{"name": "troll", "health": 40}"#);
    files.insert("dragon.json", r#"{"name": "dragon"}"#);

    let assets = Assets::builder(PoolManager::global())
        .source(files)
        .loader(Json::<Monster>(PhantomData))
        .loader_fn(&["json"], load_level)
        .build()?;
    for monster in &assets.load::<Level>("cave.json").wait()?.monsters {
        println!("a {} with {} health", monster.name, monster.health);
    }
    println!("{}", assets.load::<Level>("lair.json").wait().expect_err("its dragon has no health"));
    Ok(())
}
