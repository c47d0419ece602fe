//! Turns changes on disk into reloads, once each changed file is completely written.
//!
//! 1. `os_watches` receives the operating system's events. They are used only as hints of where to look.
//! 2. A `tree` remembers the metadata of every file under one watched folder, and reports what differs
//!    at the hinted paths. It also *patrols*: it periodically checks a few of its paths in turn, to find
//!    the changes that no event reported.
//! 3. `pending` holds each change until the file's writer seems to have finished. On Linux, `writers`
//!    finds out whether some process still has the file open.
//! 4. `watcher` runs these steps on a thread, and asks the service to reload the finished files.
//!
//! notify's own debouncers are not used, because they do not say whether a writer still has a file
//! open. That knowledge is what keeps a slow export from being read early.

mod os_watches;
mod pending;
mod tree;
mod watcher;

mod writers;

pub(super) use self::watcher::Watcher;
