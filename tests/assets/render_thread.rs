//! A render thread that runs stages and nothing else, waits that could never end, and shutting down.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use ebbpool::assets::{Assets, BoxError, HomeStage, LoadContext, LoadErrorKind, Loader, Memory};
use ebbpool::{PoolManager, ThreadBound};

use crate::rig::{PATIENCE, Rig, failure};
use crate::support::{Graveyard, Probe, wait_until};

struct Bytes;

impl Loader for Bytes {
    type Asset = Vec<u8>;

    fn load(&self, bytes: Vec<u8>, _: &LoadContext<'_>) -> Result<Vec<u8>, BoxError> {
        Ok(bytes)
    }
}

#[test]
fn a_sleeping_render_thread_is_woken_for_each_stage_and_runs_no_callback() {
    let (send_stage, stages) = mpsc::channel();
    let (send_assets, service) = mpsc::channel::<Assets>();
    let renderer = thread::spawn(move || {
        let (wake, wakings) = mpsc::channel();
        let stage = HomeStage::new(|bytes: Vec<u8>| Ok(bytes.len()));
        send_stage.send(stage.on_due(move || _ = wake.send(()))).unwrap();

        let assets = service.recv().unwrap();
        let mut finished = 0;
        while finished < 20 {
            wakings.recv_timeout(PATIENCE).expect("a stage is due, and nobody said so");
            finished += assets.run_stages();
        }
    });

    // With no budget, each call runs one stage and must ask for the next.
    let rig = Rig::with(&[], |builder| {
        builder.callback_budget(Duration::ZERO).staged_loader(Bytes, stages.recv().unwrap())
    });
    send_assets.send(rig.assets.clone()).unwrap();

    let here = thread::current().id();
    let (tell, callers) = mpsc::channel();
    let load = |name: usize| {
        let tell = tell.clone();
        rig.files.insert(name.to_string(), "four");
        rig.assets
            .load::<usize>(name.to_string())
            .on_loaded(move |_| _ = tell.send(thread::current().id()))
    };
    let handles = Vec::from_iter((0..20).map(load));
    renderer.join().unwrap();

    assert!(handles.iter().all(|handle| *handle.wait().unwrap() == 4));
    assert!(callers.try_recv().is_err());

    wait_until(|| rig.frame() > 0);
    assert_eq!(callers.recv().unwrap(), here);
}

#[test]
fn a_loader_that_waits_on_a_handle_fails_clearly() {
    let awaited = Arc::new(OnceLock::<ebbpool::assets::Handle<String>>::new());
    let loaders_copy = awaited.clone();
    let rig = Rig::with(&[("a", ""), ("b", "text")], |builder| {
        builder.threads(1).loader_fn(&[], move |_, _| {
            let handle = loaders_copy.wait();
            let error = handle.wait().unwrap_err();
            Ok(matches!(error.kind(), LoadErrorKind::WaitInsideLoad))
        })
    });

    let waiter = rig.assets.load::<bool>("a");
    awaited.set(rig.assets.load("b")).unwrap();

    assert!(*waiter.wait_timeout(PATIENCE).expect("it hung").unwrap());
    assert_eq!(*awaited.get().unwrap().wait().unwrap(), "text");
}

#[test]
fn stages_that_wait_for_staged_loads_neither_nest_nor_hang() {
    let last = Arc::new(OnceLock::<ebbpool::assets::Handle<usize>>::new());
    let own = last.clone();
    // Every stage waits for the last load, which needs a stage itself.
    let stage = HomeStage::new(move |_: Vec<u8>| Ok(*own.get().unwrap().wait()?));
    let rig = Rig::with(&[], |builder| builder.memory_budget(0).staged_loader(Bytes, stage));
    let load = |name: usize| {
        rig.files.insert(name.to_string(), "");
        rig.assets.load::<usize>(name.to_string())
    };

    let handles = Vec::from_iter((0..5000).map(load));
    last.set(handles[4999].clone()).unwrap();

    let message = failure(&handles[0]).to_string();
    assert!(message.contains("wait"), "{message}");
    for handle in &handles {
        failure(handle);
    }
}

#[test]
fn a_render_thread_that_drops_the_last_assets_and_exits_destroys_its_cached_textures() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let files = Memory::new();
    files.insert("a", "");
    let own_manager = manager.clone();
    let own_graveyard = graveyard.clone();

    let renderer = thread::spawn(move || {
        let stage = HomeStage::new(move |_: Vec<u8>| Ok(ThreadBound::new(own_graveyard.probe(0))));
        let assets =
            Assets::builder(&own_manager).source(files).staged_loader(Bytes, stage).build();
        assets.unwrap().load::<ThreadBound<Probe>>("a").wait().unwrap();
    });
    renderer.join().unwrap();
    manager.flush();

    assert_eq!(graveyard.count(), 1);
}

#[test]
fn a_thread_bound_that_a_loader_made_is_destroyed_after_the_service_has_gone() {
    let graveyard = Graveyard::default();
    let own = graveyard.clone();
    let rig = Rig::with(&[("a", "")], |builder| {
        builder.loader_fn(&[], move |_, _| Ok(ThreadBound::new(own.probe(0))))
    });
    rig.assets.load::<ThreadBound<Probe>>("a").wait().unwrap();

    drop(rig.assets);
    rig.manager.flush();
    wait_until(|| graveyard.count() == 1);
}
