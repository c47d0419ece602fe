//! The global manager and the logger, which a process has one of.

use std::sync::Mutex;
use std::thread::{self, ThreadId};
use std::time::Duration;

use ebbpool::{Frame, PoolManager, Ref, ThreadBound, stack};

/// Keeps each warning with its thread, so that tests see only their own.
struct Warnings(Mutex<Vec<(ThreadId, String)>>);

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push((thread::current().id(), record.args().to_string()));
    }

    fn flush(&self) {}
}

fn warnings_of(work: impl FnOnce()) -> Vec<String> {
    static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));
    let _already_set = log::set_logger(&WARNINGS);
    log::set_max_level(log::LevelFilter::Warn);
    work();
    let mut all = WARNINGS.0.lock().unwrap();
    all.extract_if(.., |(thread, _)| *thread == thread::current().id())
        .map(|(_, text)| text)
        .collect()
}

#[test]
fn a_manager_that_fills_with_no_barrier_warns_once_and_names_the_cure() {
    let routes: [fn(&PoolManager, &Frame, Ref<u8>); 3] = [
        |_, frame, object| _ = frame.autorelease(object),
        |manager, _, object| manager.retire(object),
        |_, _, object| Ref::autorelease(object),
    ];
    for route in routes {
        let manager = PoolManager::new();
        let frame = manager.enter();
        let _attached = manager.attach();
        let object = Ref::new(0);
        let warnings = warnings_of(|| {
            for _ in 0..700_000 {
                route(&manager, &frame, object.clone());
            }
        });

        assert!(matches!(&warnings[..], [only] if only.contains("end_frame")), "{warnings:?}");
    }
}

#[test]
fn many_threads_with_a_few_objects_each_fill_a_manager_too() {
    let manager = PoolManager::new();
    let frame = manager.enter();
    let work = || {
        warnings_of(|| {
            for n in 0..140 {
                frame.create(n);
            }
        })
    };

    let mut warnings = 0;
    for _ in 0..4000 {
        warnings += thread::scope(|scope| scope.spawn(work).join().unwrap().len());
    }

    assert_eq!(warnings, 1);
}

#[test]
fn a_manager_whose_barrier_runs_does_not_warn() {
    let manager = PoolManager::new();
    let object = Ref::<u8>::default();
    let frames = || {
        for _ in 0..300 {
            for _ in 0..2048 {
                manager.retire(object.clone());
            }
            manager.end_frame();
        }
    };

    assert_eq!(warnings_of(frames), [""; 0]);
}

#[test]
fn a_guard_around_a_frame_loop_warns_once_but_a_large_one_that_does_not_grow_does_not() {
    let run = |each_frame: fn(&ebbpool::Pool, u32)| {
        let frames = move || {
            let manager = PoolManager::new();
            let guard = ebbpool::AutoreleasePool::new();
            for frame in 0..60 {
                each_frame(&guard, frame);
                manager.end_frame();
            }
        };
        thread::spawn(move || warnings_of(frames)).join().unwrap()
    };
    let autoreleasing = run(|_, _| {
        for n in 0..15_000 {
            Ref::autorelease(Ref::new(n));
        }
    });
    let creating = run(|guard, _| {
        for n in 0..15_000 {
            guard.create(n);
        }
    });

    for warnings in [autoreleasing, creating] {
        assert!(matches!(&warnings[..], [only] if only.contains("`clear`")), "{warnings:?}");
    }

    let loading_once = run(|guard, frame| {
        if frame == 0 {
            for n in 0..600_000 {
                guard.create(n);
            }
        }
    });
    assert_eq!(loading_once, [""; 0]);
}

#[test]
fn a_straggler_warns_once_with_its_line_and_the_cure() {
    let manager = PoolManager::builder().barrier_timeout(Duration::ZERO).build();
    let (_held, line) = (manager.enter(), line!());
    let warnings = warnings_of(|| {
        for _ in 0..3 {
            manager.end_frame();
        }
    });
    let parts: [&str; 2] = [&format!("{}:{line}", file!()), "max_held_frames"];

    assert!(
        matches!(&warnings[..], [only] if parts.iter().all(|part| only.contains(part))),
        "{warnings:?}"
    );
}

#[test]
fn values_that_pile_up_for_their_thread_warn_once_and_name_the_cure() {
    let send_home = |count: u16| -> Vec<String> {
        let values: Vec<ThreadBound<u16>> = (0..count).map(ThreadBound::new).collect();
        let warnings = thread::spawn(|| warnings_of(|| drop(values))).join().unwrap();
        assert_eq!(ebbpool::collect_thread_bound(), usize::from(count));
        warnings
    };
    let under_the_limit = send_home(4095);
    let over_the_limit = send_home(5000);
    let over_it_again = send_home(5000);

    assert_eq!(under_the_limit.len(), 0);
    assert_eq!(over_the_limit.len(), 1);
    assert_eq!(over_it_again.len(), 0);
    assert!(over_the_limit[0].contains("`u16`"));
    assert!(over_the_limit[0].contains("collect_thread_bound"));
}

/// The only test here that uses the global manager.
#[test]
fn the_global_manager_is_built_once_and_takes_what_an_empty_stack_cannot() {
    let built = PoolManager::builder().build_global().unwrap();
    assert_eq!(built, PoolManager::global());

    let refused = PoolManager::builder().build_global().unwrap_err();
    assert!(refused.to_string().contains("already exists"));

    let object: Ref<u8> = Ref::new(0);
    let count = object.clone();
    thread::spawn(move || Ref::autorelease(count)).join().unwrap();
    assert!(stack::contains(Ref::borrowed(&object)));
    assert_eq!(built.end_frame().released, 1);
    assert_eq!(Ref::strong_count(&object), 1);
}

#[cfg(feature = "tracing")]
mod spans {
    use std::panic::{self, AssertUnwindSafe};
    use std::sync::mpsc;

    use ebbpool::{PoolManager, Ref};
    use tracing::span::{Attributes, Id, Record};

    struct Subscriber<F>(F);

    impl<F: Fn(&'static str) + 'static> tracing::Subscriber for Subscriber<F> {
        fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
            true
        }
        fn new_span(&self, span: &Attributes<'_>) -> Id {
            self.0(span.metadata().name());
            Id::from_u64(1)
        }
        fn record(&self, _: &Id, _: &Record<'_>) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn event(&self, _: &tracing::Event<'_>) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }

    fn end_traced(manager: &PoolManager, on_span: impl Fn(&'static str) + Send + Sync + 'static) {
        // With one subscriber, tracing would cache another test thread's lack of interest.
        let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
        let frame = manager.enter();
        manager.retire(Ref::new(0));
        tracing::subscriber::with_default(Subscriber(on_span), || frame.end());
    }

    #[test]
    fn barriers_and_drains_are_spans() {
        let (sender, names) = mpsc::channel::<&str>();
        end_traced(&PoolManager::new(), move |name| sender.send(name).unwrap());
        assert_eq!(Vec::from_iter(names.try_iter()), ["barrier", "drain"]);
    }

    /// The registry's own thread-local is made later than the manager's, and so is destroyed first.
    #[cfg(feature = "cli")]
    #[test]
    fn a_manager_in_a_thread_local_drains_under_the_registry_as_its_thread_exits() {
        struct FlushAtExit(PoolManager);

        impl Drop for FlushAtExit {
            fn drop(&mut self) {
                self.0.flush();
            }
        }

        thread_local! {
            static WORLD: PoolManager = PoolManager::new();
            static FLUSHED: FlushAtExit = FlushAtExit(PoolManager::new());
        }

        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let object = Ref::new(0);
        let theirs = object.clone();
        let work = move || {
            for manager in [WORLD.with(Clone::clone), FLUSHED.with(|it| it.0.clone())] {
                manager.enter().end();
                manager.retire(theirs.clone());
            }
        };
        std::thread::spawn(work).join().unwrap();

        assert_eq!(Ref::strong_count(&object), 1);
    }

    #[test]
    fn a_subscriber_that_panics_leaves_the_manager_usable() {
        for fatal in ["barrier", "drain"] {
            let manager = PoolManager::new();
            let end = || end_traced(&manager, move |name| assert_ne!(name, fatal));

            assert!(panic::catch_unwind(AssertUnwindSafe(end)).is_err());
            assert_eq!(manager.end_frame().released, 1);
        }
    }
}

#[test]
fn a_render_thread_that_ends_a_directors_frame_is_named_once() {
    let manager = PoolManager::builder().barrier_timeout(Duration::ZERO).build();
    let (end, line) = (|frame: Frame| _ = frame.end(), line!());
    let render = move |context: &ebbpool::director::Context<'_>| {
        let frame = context.frame().clone();
        thread::spawn(move || end(frame)).join().unwrap();
    };
    let mut director = ebbpool::director::Director::builder(&manager).each_frame(render).build();
    let warnings = warnings_of(|| {
        for _ in 0..3 {
            director.tick();
        }
    });

    assert!(
        matches!(&warnings[..], [only] if only.contains(&format!("{}:{line}:", file!()))),
        "{warnings:?}"
    );
}
