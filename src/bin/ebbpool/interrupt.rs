//! Catches the signals that ask the program to stop, so that it can report and clean up first.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

/// The exit status that a shell reports for a program ended by Ctrl-C.
pub const STATUS: u8 = 130;

/// The flag guards no other data, so relaxed ordering is enough.
static IS_RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// The first signal raises the flag. A second one ends the program at once, in case it is stuck.
#[cfg(unix)]
pub fn catch() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::flag;

    // `nohup` starts a program with SIGHUP ignored, and a handler would undo that.
    let hang_up = (is_ignored(SIGHUP) == Some(false)).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
        // The actions run in this order, so the first signal finds the flag still clear.
        flag::register_conditional_shutdown(signal, STATUS.into(), Arc::clone(&IS_RAISED))?;
        flag::register(signal, Arc::clone(&IS_RAISED))?;
    }
    Ok(())
}

/// Returns `None` on systems other than Linux, where safe code cannot find out.
#[cfg(unix)]
fn is_ignored(signal: i32) -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    Some(u128::from_str_radix(mask.trim(), 16).ok()? & (1 << (signal - 1)) != 0)
}

/// The first Ctrl-C raises the flag. A second one ends the program at once, in case it is stuck.
#[cfg(not(unix))]
pub fn catch() -> io::Result<()> {
    let handler = || {
        if IS_RAISED.swap(true, Ordering::Relaxed) {
            std::process::exit(STATUS.into());
        }
    };
    ctrlc::set_handler(handler).map_err(io::Error::other)
}

pub fn raise() {
    IS_RAISED.store(true, Ordering::Relaxed);
}

pub fn is_raised() -> bool {
    IS_RAISED.load(Ordering::Relaxed)
}
