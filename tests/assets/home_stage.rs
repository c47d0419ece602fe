//! Loads that finish on a thread of the program's.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake};
use std::thread::{self, ThreadId};
use std::time::Duration;

use ebbpool::ThreadBound;
use ebbpool::assets::{
    AssetsBuilder, BoxError, Group, HomeStage, LoadContext, LoadErrorKind, LoadState, Loader,
};

use crate::rig::{PATIENCE, Rig, failure};
use crate::support::{OnDrop, on_drop, wait_until};

/// Reserves 1,000 bytes for each file, and sends a message as it decodes the file.
struct Decoder(mpsc::Sender<()>);

impl Loader for Decoder {
    type Asset = String;

    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<String, BoxError> {
        context.reserve(1000)?;
        _ = self.0.send(());
        Ok(String::from_utf8(bytes)?)
    }
}

struct Texture {
    text: String,
    made_on: ThreadId,
    _name: ThreadBound<OnDrop>,
}

/// A stage that makes a `Texture`, or panics if the text is `panic`. Each texture sends the id of the thread that
/// destroys it to `deaths`.
fn upload(deaths: mpsc::Sender<ThreadId>) -> HomeStage<String, Texture> {
    HomeStage::new(move |text: String| {
        assert_ne!(text, "panic");
        let deaths = deaths.clone();
        let name = ThreadBound::new(on_drop(move || _ = deaths.send(thread::current().id())));
        Ok(Texture { text, made_on: thread::current().id(), _name: name })
    })
}

/// A service with one worker and files named 0 to 9, and a channel that gets a message for each decode.
fn staged(
    stage: HomeStage<String, Texture>,
    set: fn(AssetsBuilder) -> AssetsBuilder,
) -> (Rig, mpsc::Receiver<()>) {
    let (sender, decodes) = mpsc::channel();
    let rig =
        Rig::with(&[], |builder| set(builder.threads(1).staged_loader(Decoder(sender), stage)));
    for name in 0..10 {
        rig.files.insert(name.to_string(), "old");
    }
    (rig, decodes)
}

#[test]
fn an_asset_is_ready_only_after_its_stage_and_each_update_keeps_to_the_budget() {
    let (rig, _) =
        staged(upload(mpsc::channel().0), |builder| builder.callback_budget(Duration::ZERO));
    let mut group = Group::new();
    for name in 0..10 {
        group.add(&rig.assets.load::<Texture>(name.to_string()));
    }

    // Frames on another thread run no stage.
    thread::scope(|scope| {
        scope.spawn(|| {
            let _doc = rig.load("0").wait().unwrap();
            rig.frame();
        });
    });

    // With a budget of zero, each frame at home runs one stage.
    for ready in 0..10 {
        assert_eq!(group.progress().ready, ready);
        rig.frame();
    }
    assert!(group.progress().is_done());
}

#[test]
fn a_reload_goes_through_the_stage_and_the_old_value_dies_at_home() {
    let (sender, deaths) = mpsc::channel();
    let here = thread::current().id();
    let (rig, _) = staged(upload(sender), |builder| builder);
    let handle = rig.assets.load::<Texture>("0");
    assert_eq!(handle.wait_timeout(PATIENCE).unwrap().unwrap().made_on, here);

    rig.save("0", "new");
    let mut death = None;
    wait_until(|| {
        rig.assets.update(&rig.manager.enter());
        thread::scope(|scope| _ = scope.spawn(|| rig.manager.end_frame()));
        death = deaths.try_recv().ok();
        death.is_some()
    });

    let new = handle.to_ref().unwrap();
    assert_eq!(death, Some(here));
    assert_eq!(new.made_on, here);
    assert_eq!(new.text, "new");
}

#[test]
fn decoding_keeps_within_the_memory_budget_while_the_home_thread_is_busy() {
    let (rig, decodes) = staged(upload(mpsc::channel().0), |builder| builder.memory_budget(3500));
    let handles = Vec::from_iter((0..10).map(|name| rig.assets.load::<Texture>(name.to_string())));

    // Three reservations of 1,000 bytes fit in the budget, and a fourth does not.
    for _ in 0..3 {
        decodes.recv_timeout(PATIENCE).unwrap();
    }
    assert!(decodes.recv_timeout(Duration::from_millis(50)).is_err());

    rig.run_frames_until(|| handles.iter().all(|it| matches!(it.state(), LoadState::Ready)));
}

#[test]
fn a_loader_can_depend_on_a_staged_asset_and_a_panic_fails_that_load_alone() {
    let (rig, _) = staged(upload(mpsc::channel().0), |builder| {
        builder.loader_fn(&[], |_, context| Ok(context.load_and_wait::<Texture>("0")?.text.len()))
    });
    rig.files.insert("1", "panic");

    let error = rig.assets.load::<Texture>("1").wait_timeout(PATIENCE).unwrap().err().unwrap();
    assert!(matches!(error.kind(), LoadErrorKind::Panicked(_)));

    assert_eq!(*rig.assets.load::<usize>("2").wait_timeout(PATIENCE).unwrap().unwrap(), 3);
}

#[test]
fn loads_fail_once_their_home_thread_has_exited() {
    let (sender, stages) = mpsc::channel();
    let (quit, told) = mpsc::channel::<()>();
    let home = thread::spawn(move || {
        sender.send(HomeStage::new(|text: String| Ok(text.len()))).unwrap();
        // The thread lives until `quit` is dropped.
        _ = told.recv();
    });
    let (decoded, decodes) = mpsc::channel();
    let rig = Rig::with(&[("a", ""), ("b", "")], |it| {
        it.staged_loader(Decoder(decoded), stages.recv().unwrap())
    });
    let early = rig.assets.load::<usize>("a");
    decodes.recv().unwrap();

    drop(quit);
    _ = home.join();

    for handle in [early, rig.assets.load("b")] {
        assert!(matches!(failure(&handle).kind(), LoadErrorKind::HomeThreadGone));
    }
}

#[test]
fn a_wait_that_is_given_up_leaves_no_waker_at_home() {
    struct Idle;
    impl Wake for Idle {
        fn wake(self: Arc<Self>) {}
    }

    let (rig, _) = staged(upload(mpsc::channel().0), |builder| builder);
    let busy = rig.occupy();
    let idle = Arc::new(Idle);

    let poll = pin!(busy.into_future()).poll(&mut Context::from_waker(&idle.clone().into()));

    assert!(poll.is_pending());
    assert_eq!(Arc::strong_count(&idle), 1);
    rig.script.open("busy");
}
