//! Polling, waiting, awaiting, callbacks, groups and errors.

use std::error::Error;
use std::fmt;
use std::num::ParseIntError;
use std::sync::mpsc;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use ebbpool::assets::{Assets, Group, Handle, LoadErrorKind, LoadState};

use crate::rig::{PATIENCE, Rig, failure, text};
use crate::support::{Graveyard, OnDrop, on_drop, panic_message, spin, wait_until};

#[test]
fn a_handle_comes_at_once_and_its_asset_appears_in_a_frame_already_open() {
    let rig = Rig::new(1, &[("a", "gate:a hello")]);
    let frame = rig.manager.enter();
    let handle = rig.load("a");

    assert!(handle.wait_timeout(Duration::from_millis(5)).is_none());
    assert!(handle.get(&frame).is_none());
    assert!(matches!(handle.state(), LoadState::Loading));

    rig.script.open("a");
    wait_until(|| matches!(handle.state(), LoadState::Ready));
    assert_eq!(handle.get(&frame).unwrap().text, "hello");
}

#[test]
fn a_handle_is_awaited_on_an_executor() {
    let rig = Rig::new(1, &[("a", "gate:a hello")]);
    let mut loaded = rig.load("a").into_future();
    assert!(std::pin::pin!(&mut loaded).poll(&mut Context::from_waker(Waker::noop())).is_pending());

    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let (doc, ()) = runtime.block_on(async {
        tokio::join!(tokio::spawn(loaded), async {
            tokio::task::yield_now().await;
            rig.script.open("a");
        })
    });

    assert_eq!(doc.unwrap().unwrap().text, "hello");
}

#[test]
fn a_missing_file_a_corrupt_one_and_a_panicking_loader_each_give_one_error_with_the_path() {
    let rig = Rig::new(1, &[("corrupt", "fail"), ("explosive", "panic"), ("good", "fine")]);
    let (log, calls) = mpsc::channel::<String>();
    let handles = ["absent", "corrupt", "explosive", "good"].map(|path| rig.load(path));
    for (handle, log) in handles.iter().zip(std::iter::repeat(log)) {
        let main_thread = thread::current().id();
        let path = handle.path().to_owned();
        _ = handle.clone().on_loaded(move |result| {
            assert_eq!(thread::current().id(), main_thread);
            assert!(result.as_ref().err().is_none_or(|error| error.path() == path));
            log.send(result.map_or_else(|error| error.to_string(), |doc| doc.text.clone()))
                .unwrap();
        });
    }

    let mut delivered = 0;
    wait_until(|| {
        delivered += rig.frame();
        delivered == 4
    });

    let calls: Vec<String> = calls.iter().collect();
    assert_eq!(
        calls[0],
        "cannot load \"absent\": cannot read the file: the source has no such file"
    );
    assert_eq!(calls[2..], ["cannot load \"explosive\": the load panicked: scripted", "fine"]);
    let error = failure(&handles[1]);
    assert!(matches!(error.kind(), LoadErrorKind::Loader(cause) if cause.is::<std::fmt::Error>()));
}

#[test]
fn an_error_leads_to_what_lies_behind_its_cause() {
    #[derive(Debug)]
    struct BadLevel(ParseIntError);

    impl fmt::Display for BadLevel {
        fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("bad level")
        }
    }

    impl Error for BadLevel {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(&self.0)
        }
    }

    let rig = Rig::with(&[("a", "")], |builder| {
        builder.loader_fn::<u8>(&[], |_, _| Ok("x".parse().map_err(BadLevel)?))
    });

    let error = failure(&rig.assets.load::<u8>("a"));

    assert_eq!(error.to_string(), "cannot load \"a\": bad level");
    assert!(error.source().unwrap().is::<ParseIntError>());
}

#[test]
fn a_scene_that_goes_gets_no_callback_and_its_loads_are_never_read() {
    let rig = Rig::new(1, &[("last", "")]);
    let graveyard = Graveyard::default();
    let mut scene = vec![rig.occupy()];
    scene.extend(rig.load_many(100, ""));
    for handle in &scene {
        let probe = graveyard.probe(0);
        _ = handle.clone().on_loaded(move |_| unreachable!("{probe:?}"));
    }

    // Each of the 101 callbacks is dropped, with its probe.
    drop(scene);
    assert_eq!(graveyard.count(), 101);
    assert_eq!(rig.listed(), ["busy"]);

    rig.script.open("busy");
    text(&rig.load("last"));
    assert_eq!(rig.frame(), 0);
    assert_eq!(rig.script.runs(), ["busy", "last"]);
}

#[test]
fn cancelling_one_requester_leaves_the_other_its_asset_and_its_callback() {
    let rig = Rig::new(1, &[("a", "shared")]);
    let _busy = rig.occupy();
    let quitter = rig.load("a");
    let stayer = rig.load("a");
    _ = quitter.clone().on_loaded(|_| unreachable!());
    _ = stayer.clone().on_loaded(|doc| assert_eq!(doc.unwrap().text, "shared"));

    drop(quitter);
    rig.script.open("busy");

    wait_until(|| rig.frame() == 1);
}

#[test]
fn callbacks_are_spread_over_frames_and_a_panic_loses_no_other() {
    let rig = Rig::with(&[], |builder| builder.callback_budget(Duration::from_millis(1)));
    let handles = rig.load_many(30, "");
    for handle in &handles {
        text(handle);
    }

    _ = handles[0].clone().on_loaded(|_| panic!("callback"));
    for handle in &handles {
        _ = handle.clone().on_loaded(|_| spin(Duration::from_micros(400)));
    }

    assert_eq!(panic_message(|| rig.frame()), "callback");

    // Three callbacks of 400 µs use up the budget of 1 ms.
    let counts: Vec<usize> = (0..30).map(|_| rig.frame()).collect();
    assert_eq!(counts.iter().sum::<usize>(), 30, "{counts:?}");
    assert!(counts.iter().all(|&count| count <= 3), "{counts:?}");
}

#[test]
fn a_group_counts_each_load_once() {
    let rig = Rig::new(1, &[("early", ""), ("late", "gate:late")]);
    let mut group = Group::new();
    assert_eq!(group.progress().fraction(), 1.0);

    let early = rig.load("early");
    let absent = rig.assets.load::<String>("absent");
    text(&early);
    failure(&absent);
    group.add(&early);
    group.add(&absent);
    for _ in 0..2 {
        group.add(&rig.load("late"));
    }
    assert_eq!(group.progress().fraction(), 0.5);

    rig.script.open("late");
    let progress = group.wait();
    assert_eq!(progress.total, 4);
    assert_eq!(progress.ready, 3);
    assert_eq!(progress.failed, 1);
    assert_eq!(group.errors()[0].path(), absent.path());
}

#[test]
fn dropping_the_service_with_a_full_queue_runs_none_of_it_and_leaks_nothing() {
    let graveyard = Graveyard::default();
    let (start, started) = mpsc::channel();
    let rig = Rig::with(&[("a", "kept")], |builder| {
        builder.threads(1).loader_fn::<u8>(&[], move |_, context| {
            start.send(())?;
            loop {
                context.reserve(0)?;
            }
        })
    });

    // One asset is ready, one keeps the only worker until it is cancelled, and the rest are queued.
    let ready = rig.load("a");
    text(&ready);
    let slow: Handle<u8> = rig.assets.load("a");
    started.recv().unwrap();
    let queued = rig.load_many(1000, "");
    for handle in [&ready, &queued[0]] {
        // The callback owns the handle that it waits on, which makes a cycle.
        let cycle = (handle.clone(), graveyard.probe(0));
        _ = handle.clone().on_loaded(move |_| unreachable!("{cycle:?}"));
    }

    let Rig { assets, manager, script, .. } = rig;
    drop(assets);

    for error in [failure(&slow), failure(&queued[999])] {
        assert!(matches!(error.kind(), LoadErrorKind::Cancelled));
    }
    assert_eq!(script.runs().len(), 1);
    assert_eq!(graveyard.count(), 2);
    assert_eq!(text(&ready), "kept");

    drop(ready);
    assert_eq!(script.graveyard.count(), 0);
    manager.flush();
    assert_eq!(script.graveyard.count(), 1);
}

#[test]
fn a_service_dropped_by_its_own_loader_does_not_hang() {
    let (give, take) = mpsc::channel::<Assets>();
    let take = std::sync::Mutex::new(take);
    let rig = Rig::with(&[("a", "")], |builder| {
        builder.threads(1).loader_fn(&[], move |_, _| {
            let assets = take.lock().unwrap().recv()?;
            drop(assets);
            Ok(())
        })
    });
    let first = rig.assets.load::<()>("a");
    let second = rig.load("a");

    give.send(rig.assets).unwrap();

    first.wait().unwrap();
    assert!(matches!(failure(&second).kind(), LoadErrorKind::Cancelled));
}

#[test]
fn a_waker_that_panics_keeps_no_other_waiter_asleep() {
    struct Explosive;
    struct Bell(mpsc::Sender<()>);

    impl Wake for Explosive {
        fn wake(self: Arc<Self>) {
            panic!("its executor has gone");
        }
    }

    impl Wake for Bell {
        fn wake(self: Arc<Self>) {
            _ = self.0.send(());
        }
    }

    let rig = Rig::new(1, &[("a", "gate:a")]);
    let (bell, rung) = mpsc::channel();
    let wakers: [Waker; 2] = [Arc::new(Explosive).into(), Arc::new(Bell(bell)).into()];
    let _futures = wakers.map(|waker| {
        let mut future = Box::pin(rig.load("a").into_future());
        assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        future
    });

    rig.script.open("a");

    rung.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn what_a_callback_owns_may_wait_or_panic_as_the_service_goes() {
    let rig = Rig::new(1, &[("a", "")]);
    let graveyard = Graveyard::default();
    let ready = rig.load("a");
    text(&ready);

    // With no barrier, the budget keeps these two from loading.
    let stalled = Rig::with(&[("a", "a")], |builder| builder.threads(1).memory_budget(1));
    text(&stalled.load("a"));
    let queued = stalled.load_many(2, "text");

    // Each handle gets two callbacks. Dropping one panics, and dropping the other waits for a queued load.
    for (id, handle) in [(0, &ready), (1, &queued[0])] {
        let other = queued[1].clone();
        let probe = graveyard.probe(id);
        let waits = on_drop(move || {
            failure(&other);
            drop(probe);
        });
        for owned in [graveyard.bomb(id + 2), waits] {
            _ = handle.clone().on_loaded(move |_| drop(owned));
        }
    }

    drop(stalled);
    drop(rig);

    assert_eq!(graveyard.sorted_ids(), [0, 1, 2, 3]);
}

#[test]
fn a_callback_and_a_destructor_may_call_the_service() {
    let rig = Rig::with(&[("a", "1"), ("b", "2")], |builder| {
        builder.threads(1).memory_budget(0).loader_fn(&[], |_, _| Ok(OnceLock::<OnDrop>::new()))
    });
    let assets = rig.assets.clone();
    let (log, lines) = mpsc::channel::<String>();
    let meddle = move || {
        assets.reload("").unwrap();
        assets.remove_unused();
        log.send(text(&assets.load("b"))).unwrap();
    };

    // `meddle` runs twice: in the callback, and then in the asset's destructor.
    let handle: Handle<OnceLock<OnDrop>> = rig.assets.load("a");
    _ = handle.clone().on_loaded(move |asset| {
        assert!(asset.unwrap().set(on_drop(meddle.clone())).is_ok());
        meddle();
    });
    wait_until(|| rig.frame() == 1);

    drop(handle);
    let mut seen: Vec<String> = Vec::new();
    wait_until(|| {
        rig.frame();
        seen.extend(lines.try_iter());
        seen == ["2", "2"]
    });
}

/// This test fails by not compiling.
#[test]
fn the_public_types_cross_threads() {
    use ebbpool::assets::{
        AssetInfo, AssetsBuilder, Embedded, Event, Folder, Layers, LoadError, LoadFuture, Memory,
        TextError,
    };

    fn is_shareable<T: Send + Sync + Unpin + std::fmt::Debug + 'static>() {}
    is_shareable::<(Assets, AssetsBuilder, Group, Handle<String>, LoadFuture<String>)>();
    is_shareable::<(AssetInfo, Event, LoadError, TextError, Embedded, Folder, Layers, Memory)>();
}

#[cfg(feature = "leak-detection")]
#[test]
fn a_leaked_asset_is_reported_with_its_path_and_the_line_that_asked_for_it() {
    let rig = Rig::new(1, &[("in/a", "1")]);
    let checkpoint = ebbpool::LeakCheckpoint::new().including(&rig.manager);
    let events = rig.assets.subscribe();

    let (folder, line) = (rig.assets.load_folder::<String>("in", Default::default()), line!());
    folder.wait().unwrap();
    rig.save("in/a", "2");
    events.recv().unwrap();
    wait_until(|| {
        rig.manager.flush();
        checkpoint.report().len() == 2
    });

    let report = checkpoint.report();
    assert!(
        report.objects().all(|it| (it.location.file(), it.location.line()) == (file!(), line)),
        "{report}"
    );
    let [root] = report.roots() else { panic!("{report}") };
    assert_eq!(root.object.label.as_deref(), Some("in"));
    assert_eq!(root.object.in_slots, 1);
    assert_eq!(root.kept_count, 2);
}

#[cfg(feature = "leak-detection")]
#[test]
fn a_leak_report_names_the_line_that_waited_for_an_asset() {
    let rig = Rig::new(1, &[("a", "")]);
    let checkpoint = ebbpool::LeakCheckpoint::new().including(&rig.manager);
    let handle = rig.load("a");

    let (_waited, first_line) = (handle.wait(), line!());
    let (_timed, second_line) = (handle.wait_timeout(PATIENCE), line!());
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let (_awaited, third_line) = runtime.block_on(async { ((&handle).await, line!()) });

    let report = checkpoint.report();
    let asset = report.objects().find(|object| object.type_name.ends_with("Doc")).unwrap();
    let lines = Vec::from_iter(asset.retained_at.iter().map(|location| location.line()));
    assert_eq!(lines, [third_line, second_line, first_line]);
}

#[cfg(feature = "leak-detection")]
#[test]
fn a_leak_report_names_the_line_of_the_loader_that_waited_for_a_dependency() {
    let rig = Rig::with(&[("a", ""), ("b", "")], |builder| {
        builder.loader_fn(&[], |_, context| {
            let first = (context.load::<crate::rig::Doc>("b").wait()?, line!());
            let second = (context.load_and_wait::<crate::rig::Doc>("b")?, line!());
            Ok([first, second])
        })
    });
    let checkpoint = ebbpool::LeakCheckpoint::new().including(&rig.manager);

    let waits = rig.assets.load::<[(ebbpool::Ref<crate::rig::Doc>, u32); 2]>("a").wait().unwrap();

    let report = checkpoint.report();
    let asset = report.objects().find(|object| object.label.as_deref() == Some("b")).unwrap();
    let lines = Vec::from_iter(asset.retained_at.iter().map(|location| location.line()));
    assert_eq!(lines, [waits[1].1, waits[0].1]);
}
