//! Ctrl-C and SIGTERM, which end the run in good order.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

/// What a shell gives a program that Ctrl-C has ended.
pub const STATUS: u8 = 130;

/// It guards no data, so it is Relaxed.
static IS_RAISED: AtomicBool = AtomicBool::new(false);

/// A second signal ends the program at once, in case the first finds it stuck.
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
