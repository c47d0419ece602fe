//! Pacing, deltas, pausing and posting.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ebbpool::director::{Clock, Context, Director, DirectorHandle, ManualClock, Scene, Tick};
use ebbpool::{PoolManager, Ref};

use crate::support::panic_message;
use crate::switches::Log;

const MILLISECOND: Duration = Duration::from_millis(1);

/// A scene whose update is this function.
struct OnUpdate<F>(F);

impl<F: FnMut(&Context<'_>, Duration) + 'static> Scene for OnUpdate<F> {
    fn update(&mut self, context: &Context<'_>, delta: Duration) {
        self.0(context, delta);
    }
}

/// Makes a director whose scene has entered. With a fixed step, it runs at most three steps per loop.
///
/// Returns its handle, and a function that advances the clock by some milliseconds and runs a loop. The function
/// returns the delta, in milliseconds, and the interpolation of each update in that loop.
fn timed(
    fixed_step: Option<Duration>,
) -> (DirectorHandle, impl FnMut(u32) -> Vec<(u128, f32)> + use<>) {
    let clock = ManualClock::new();
    let mut builder = Director::builder(&PoolManager::new()).clock(clock.clone());
    if let Some(step) = fixed_step {
        builder = builder.fixed_step(step, 3);
    }

    let mut director = builder.build();
    let (log, updates) = mpsc::channel::<(u128, f32)>();
    director.run_with_scene(OnUpdate(move |context: &Context<'_>, delta: Duration| {
        log.send((delta.as_millis(), context.interpolation())).unwrap();
    }));
    director.tick();

    (director.handle(), move |passed: u32| {
        clock.advance(MILLISECOND * passed);
        director.tick();
        updates.try_iter().collect()
    })
}

#[test]
fn the_delta_is_the_clocks_and_zero_after_a_pause_or_a_stop() {
    let (handle, mut tick) = timed(None);
    assert_eq!(tick(16), [(16, 1.0)]);

    type Request = fn(&DirectorHandle);
    let rests: [[Request; 2]; 2] = [
        [DirectorHandle::pause, DirectorHandle::resume],
        [DirectorHandle::stop, DirectorHandle::start],
    ];
    for [rest, wake] in rests {
        rest(&handle);
        assert_eq!(tick(500), []);

        wake(&handle);
        assert_eq!(tick(500), [(0, 1.0)]);

        // Waking a director that is already running loses no time.
        wake(&handle);
        assert_eq!(tick(7), [(7, 1.0)]);
    }
}

#[test]
fn a_fixed_step_catches_up_within_its_bound() {
    let (_, mut tick) = timed(Some(MILLISECOND * 8));

    // 6 ms is less than a step. After 20 ms, two steps have run and half a step is left.
    assert_eq!(tick(6), []);
    assert_eq!(tick(14), [(8, 0.5); 2]);

    // A long stall runs only three steps, and keeps the 6 ms that are left over.
    assert_eq!(tick(8002), [(8, 0.75); 3]);
    assert_eq!(tick(2), [(8, 0.0)]);
}

#[test]
fn catching_up_stops_once_the_scene_asks_to_pause_switch_or_end() {
    let requests: [fn(&Context<'_>); 3] =
        [|context| context.pause(), |context| context.pop_scene(), |context| context.end()];
    for request in requests {
        let clock = ManualClock::default();
        let log = Log::default();
        let builder = Director::builder(&PoolManager::new()).clock(clock.clone());
        let mut director = builder.fixed_step(MILLISECOND, 5).build();
        let inner = log.clone();
        director.run_with_scene(OnUpdate(move |context: &Context<'_>, _| {
            inner.add("update");
            request(context);
        }));
        director.tick();

        clock.advance(MILLISECOND * 5);
        director.tick();

        assert_eq!(log.take(), ["update"]);
    }
}

#[test]
fn a_scene_whose_update_always_panics_can_be_replaced() {
    let log = Log::default();
    let mut director = Director::new(&PoolManager::new());
    director.run_with_scene(OnUpdate(|_: &Context<'_>, _| panic!("update")));
    director.tick();
    for _ in 0..2 {
        assert_eq!(panic_message(|| director.tick()), "update");
    }

    director.replace_scene(log.scene(1));
    director.tick();
    director.pop_scene();
    director.tick();

    assert_eq!(log.take(), ["enter 1", "draw 1", "update 1", "exit 1", "drop 1"]);
}

#[test]
fn an_interval_of_any_length_can_be_ended() {
    for interval in [Duration::ZERO, Duration::from_nanos(1), Duration::MAX] {
        let builder = Director::builder(&PoolManager::new()).interval(interval);
        let mut director = builder.fixed_step(Duration::MAX, u32::MAX).build();
        let handle = director.handle();
        let (log, loops) = mpsc::channel::<()>();
        director.post(move |_| log.send(()).unwrap());

        // The other thread ends the director once its first loop has begun.
        thread::scope(|scope| {
            scope.spawn(move || {
                if loops.recv().is_ok() {
                    handle.end();
                }
            });
            director.run();
        });
    }
}

#[test]
fn a_pause_still_draws_and_drains_and_a_stop_does_neither() {
    let log = Log::default();
    let mut director = Director::new(&PoolManager::new());
    director.run_with_scene(log.scene(1));
    director.tick();

    director.pause();
    director.post(|_| Ref::autorelease(Ref::new(1)));
    assert!(matches!(director.tick(), Tick::Ran(report) if report.released == 1));

    director.stop();
    assert!(matches!(director.tick(), Tick::Stopped));

    assert_eq!(log.take(), ["enter 1", "draw 1", "draw 1"]);
    assert_eq!(director.manager().totals().frames, 2);
}

#[test]
fn run_neither_drifts_nor_makes_up_missed_loops() {
    /// A clock whose every sleep is a millisecond too long.
    struct Oversleeper(ManualClock);

    impl Clock for Oversleeper {
        fn now(&self) -> Duration {
            self.0.now()
        }

        fn sleep(&self, time: Duration) {
            self.0.advance(time + MILLISECOND);
        }
    }

    let clock = ManualClock::default();
    let starts = Rc::new(RefCell::new(Vec::new()));
    let boxed: Box<dyn Clock> = Box::new(Oversleeper(clock.clone()));
    let builder = Director::builder(&PoolManager::new()).interval(MILLISECOND * 10);
    let mut director = builder.clock(boxed).build();
    let log = starts.clone();

    // How many milliseconds each update takes.
    let mut work = [3, 3, 35, 1, 3].into_iter();
    director.run_with_scene(OnUpdate(move |context: &Context<'_>, _| {
        log.borrow_mut().push(clock.now().as_millis());
        match work.next() {
            Some(time) => clock.advance(MILLISECOND * time),
            None => context.end(),
        }
    }));

    director.run();

    // Loops start 1 ms after each multiple of 10. The long update makes one loop late, and no extra loops follow it.
    assert_eq!(starts.take(), [11, 21, 31, 66, 71, 81]);
}

#[test]
fn posted_functions_run_in_order_and_what_they_post_waits_a_loop() {
    let log = Log::default();
    let mut director = Director::new(&PoolManager::new());
    for id in 0..2 {
        let log = log.clone();
        director.post(move |context| {
            log.add(format!("outer {id}"));
            context.post(move |_| log.add(format!("inner {id}")));
        });
    }

    director.tick();
    assert_eq!(log.take(), ["outer 0", "outer 1"]);

    director.tick();
    assert_eq!(log.take(), ["inner 0", "inner 1"]);
}

#[test]
fn a_panicking_posted_function_loses_no_other() {
    let mut director = Director::new(&PoolManager::new());
    director.post(|_| panic!("posted"));
    director.post(|context| context.pause());

    assert_eq!(panic_message(|| director.tick()), "posted");

    director.tick();
    assert!(director.is_paused());
}

#[test]
fn another_thread_starts_switches_and_ends_a_stopped_director() {
    // Nothing shows that `run` has blocked, so only some rounds have to wake it.
    for _ in 0..200 {
        start_switch_and_end_from_another_thread();
    }
}

fn start_switch_and_end_from_another_thread() {
    let mut director = Director::builder(&PoolManager::new()).interval(Duration::ZERO).build();
    let handle = director.handle();
    let (log, updates) = mpsc::channel::<thread::ThreadId>();
    director.stop();

    let other = thread::spawn(move || {
        handle.run_with_scene(OnUpdate(move |context: &Context<'_>, _| {
            context.stop();
            log.send(thread::current().id()).unwrap();
        }));
        handle.start();
        let updated_on = updates.recv().unwrap();
        handle.end();
        updated_on
    });
    director.run();

    assert_eq!(other.join().unwrap(), thread::current().id());
}

#[test]
fn a_fixed_step_has_one_update_in_each_loop_despite_jitter_and_does_not_drift() {
    const STEP: Duration = Duration::from_nanos(16_666_667);
    // The last display is slightly slow, as one of 59.94 Hz is, so a rare loop must have two updates.
    for (seed, period) in (0..8).map(|seed| (seed, STEP)).chain([(8, STEP * 1001 / 1000)]) {
        let clock = ManualClock::default();
        let log = Log::default();
        let builder = Director::builder(&PoolManager::new()).clock(clock.clone());
        let mut director = builder.fixed_step(STEP, 5).build();
        let updates = log.clone();
        director.run_with_scene(OnUpdate(move |context: &Context<'_>, _| {
            assert!((0.0..=1.0).contains(&context.interpolation()));
            updates.add("update");
        }));

        let mut random = fastrand::Rng::with_seed(seed);
        // Runs a loop up to 200 µs after it is due, and returns how many updates it had.
        let tick = |number: u32| {
            clock.advance(period * number + Duration::from_micros(random.u64(..200)) - clock.now());
            director.tick();
            log.take().len()
        };

        let irregular = Vec::from_iter((0..2500).map(tick).skip(1).filter(|&count| count != 1));
        assert_eq!(irregular, if period == STEP { vec![] } else { vec![2, 2] }, "seed {seed}");
    }
}

#[test]
fn run_has_one_update_in_each_loop_after_pauses_though_the_clock_oversleeps() {
    /// A clock whose every sleep is too long, by a random time of up to a millisecond.
    struct Oversleeper(ManualClock, RefCell<fastrand::Rng>);

    impl Clock for Oversleeper {
        fn now(&self) -> Duration {
            self.0.now()
        }

        fn sleep(&self, time: Duration) {
            self.0.advance(time + Duration::from_micros(self.1.borrow_mut().u64(..1000)));
        }
    }

    let log = Log::default();
    let step = Duration::from_secs(1) / 60;
    let updates = log.clone();
    let check = move |context: &Context<'_>| {
        // Three loops are paused, and the loop after a resume has a delta of zero.
        let number = context.frame().number();
        assert_eq!(log.take().len(), usize::from(number % 20 > 4), "loop {number}");
        match number % 20 {
            _ if number == 2000 => context.end(),
            3 => context.resume(),
            19 => context.pause(),
            _ => {}
        }
    };
    let mut director = Director::builder(&PoolManager::new())
        .clock(Oversleeper(ManualClock::new(), fastrand::Rng::with_seed(1).into()))
        .fixed_step(step, 5)
        .after_draw(check)
        .build();

    director.run_with_scene(OnUpdate(move |_: &Context<'_>, _| updates.add("update")));
    director.pause();
    director.run();
}
