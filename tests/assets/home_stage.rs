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

fn upload(deaths: mpsc::Sender<ThreadId>) -> HomeStage<String, Texture> {
    HomeStage::new(move |text: String| {
        assert_ne!(text, "panic");
        let deaths = deaths.clone();
        let name = ThreadBound::new(on_drop(move || _ = deaths.send(thread::current().id())));
        Ok(Texture { text, made_on: thread::current().id(), _name: name })
    })
}

/// Files 0 to 9, and word of each decode.
fn staged(
    stage: HomeStage<String, Texture>,
    set: fn(AssetsBuilder) -> AssetsBuilder,
) -> (Rig, mpsc::Receiver<()>) {
    let (sender, decodes) = mpsc::channel();
    let rig =
        Rig::with(&[], |builder| set(builder.threads(1).staged_loader(Decoder(sender), stage)));
    (0..10).for_each(|name| rig.files.insert(name.to_string(), "old"));
    (rig, decodes)
}

#[test]
fn an_asset_is_ready_only_after_its_stage_and_each_update_keeps_to_the_budget() {
    let (rig, _) =
        staged(upload(mpsc::channel().0), |builder| builder.callback_budget(Duration::ZERO));
    let mut group = Group::new();
    (0..10).for_each(|name| group.add(&rig.assets.load::<Texture>(name.to_string())));
    thread::scope(|scope| {
        scope.spawn(|| (rig.load("0").wait().unwrap(), rig.frame()));
    });
    for ready in 0..10 {
        assert_eq!(group.progress().ready, ready);
        rig.frame();
    }
    assert!(group.progress().is_done());
}

#[test]
fn a_reload_goes_through_the_stage_and_the_old_value_dies_at_home() {
    let ((sender, deaths), here) = (mpsc::channel(), thread::current().id());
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
    assert_eq!((death, new.made_on, new.text.as_str()), (Some(here), here, "new"));
}

#[test]
fn decoding_keeps_within_the_memory_budget_while_the_home_thread_is_busy() {
    let (rig, decodes) = staged(upload(mpsc::channel().0), |builder| builder.memory_budget(3500));
    let handles = Vec::from_iter((0..10).map(|name| rig.assets.load::<Texture>(name.to_string())));
    (0..3).for_each(|_| decodes.recv_timeout(PATIENCE).unwrap());
    assert!(decodes.recv_timeout(Duration::from_millis(50)).is_err());
    wait_until(|| (rig.frame(), handles.iter().all(|it| matches!(it.state(), LoadState::Ready))).1);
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
    let ((sender, stages), (quit, told)) = (mpsc::channel(), mpsc::channel::<()>());
    let home = thread::spawn(move || {
        (sender.send(HomeStage::new(|text: String| Ok(text.len()))).unwrap(), told.recv())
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
    let (busy, idle) = (rig.occupy(), Arc::new(Idle));
    let poll = pin!(busy.into_future()).poll(&mut Context::from_waker(&idle.clone().into()));
    assert_eq!((poll.is_pending(), Arc::strong_count(&idle)), (true, 1));
    rig.script.open("busy");
}
