//! The paced frame loop, which reads each asset in the first frame that finds it ready.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use ebbpool::assets::{Assets, Handle, LoadError, LoadState};
use ebbpool::{Borrowed, Frame, PoolManager};

/// Runs frames until every load is over, and returns the time of each: its work and its barrier.
///
/// `handles` are in the order in which `assets` was asked for them. `on_finished` is called once
/// for each, inside a frame. `after_frame` is told how many are over, outside the frame's time.
pub fn run<T: Send + Sync + 'static>(
    manager: &PoolManager,
    assets: &Assets,
    handles: &[Handle<T>],
    fps: u32,
    mut on_finished: impl FnMut(usize, Result<&T, &LoadError>),
    mut after_frame: impl FnMut(usize),
) -> Vec<Duration> {
    let interval: Duration = Duration::from_secs(1) / fps;
    let mut pending: VecDeque<usize> = (0..handles.len()).collect();
    let mut frame_times: Vec<Duration> = Vec::new();
    let mut next_frame: Instant = Instant::now();
    loop {
        let started: Instant = Instant::now();
        let frame: Frame = manager.enter();
        remove_finished(&mut pending, assets.threads(), |index| {
            let handle: &Handle<T> = &handles[index];
            match (handle.get(&frame), handle.state()) {
                (Some(asset), _) => on_finished(index, Ok(Borrowed::get_ref(asset))),
                (None, LoadState::Failed(error)) => on_finished(index, Err(error)),
                (None, _) => return false,
            }
            true
        });
        frame.end();
        frame_times.push(started.elapsed());

        after_frame(handles.len() - pending.len());
        if pending.is_empty() {
            return frame_times;
        }
        // A late frame moves the schedule, so that no burst of frames follows it.
        let now: Instant = Instant::now();
        next_frame = (next_frame + interval).max(now);
        thread::sleep(next_frame - now);
    }
}

/// Loads begin in order, one to a thread, so all that lies behind `threads` unfinished ones is
/// still queued. Stopping there makes a frame cost what finished in it, whatever the folder's size.
fn remove_finished(
    pending: &mut VecDeque<usize>,
    threads: usize,
    mut is_finished: impl FnMut(usize) -> bool,
) {
    let mut unfinished: usize = 0;
    while unfinished < threads
        && let Some(&index) = pending.get(unfinished)
    {
        if is_finished(index) {
            pending.remove(unfinished);
        } else {
            unfinished += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_frame_looks_past_a_slow_load_but_not_down_the_queue() {
        let mut pending: super::VecDeque<usize> = (0..10_000).collect();
        let mut asked: Vec<usize> = Vec::new();
        super::remove_finished(&mut pending, 2, |index| {
            asked.push(index);
            (1..=3).contains(&index)
        });
        assert_eq!(asked, [0, 1, 2, 3, 4]);
        assert!(pending.into_iter().eq([0].into_iter().chain(4..10_000)));
    }
}
