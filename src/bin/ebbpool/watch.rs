//! `--watch`: follows the folder until Ctrl-C, with a line for each change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;

use ebbpool::assets::Event;

use crate::frame_loop::FrameLoop;
use crate::gallery::{Gallery, LoadResult, Requester};
use crate::report::portable_path;
use crate::walk::{self, Listing};
use crate::{interrupt, output};

/// With `--json` the lines go to standard error, since standard output is the report alone.
#[derive(Clone, Copy)]
pub struct ChangePrinter {
    pub to_stderr: bool,
}

impl ChangePrinter {
    fn print_line(self, line: &str) {
        if self.to_stderr {
            output::complain(line);
        } else if output::print_line(line).is_err() {
            // Nobody is listening any more.
            interrupt::raise();
        }
    }

    fn print_result(self, path: &Path, outcome: &LoadResult, is_new: bool) {
        let path: String = portable_path(path);
        self.print_line(&match outcome {
            Ok(_) if is_new => format!("added {path}"),
            Ok(_) => format!("reloaded {path}"),
            Err(cause) => format!("failed {path}: {cause}"),
        });
    }
}

pub struct Watch<'a> {
    pub dir: &'a Path,
    pub events: Receiver<Event>,
    pub gallery: &'a mut Gallery,
    pub requester: &'a Requester,
    pub printer: ChangePrinter,
}

impl Watch<'_> {
    pub fn run(mut self, frames: &mut FrameLoop<'_>) {
        for (path, outcome) in &self.gallery.outcomes {
            if outcome.is_err() {
                self.printer.print_result(path, outcome, true);
            }
        }

        // A file may have come between the first walk and the start of the watcher.
        let mut unseen: usize = self.rescan(&BTreeSet::new());
        self.printer.print_line(&format!(
            "watching {} for changes; press Ctrl-C to stop",
            self.dir.display()
        ));
        while !interrupt::is_raised() {
            unseen -= frames.step();
            self.gallery
                .collect(|path, outcome, is_new| self.printer.print_result(path, outcome, is_new));
            // New events wait until the earlier loads finish, so that the gallery is up to date.
            if unseen == 0 {
                unseen = self.follow_events();
            }
        }
    }

    /// Handles the service's events, and returns how many files it requested.
    fn follow_events(&mut self) -> usize {
        let events: Vec<Event> = self.events.try_iter().collect();
        let changed = events.iter().filter_map(|event| match event {
            Event::Changed { path, .. } => Some(path.as_path()),
            _ => None,
        });
        let changed: BTreeSet<&Path> = changed.collect();
        let requested: usize = if changed.is_empty() { 0 } else { self.rescan(&changed) };
        for event in &events {
            let (path, cause): (&Path, Option<String>) = match event {
                Event::Reloaded { path, .. } => (path, None),
                Event::ReloadFailed { error, .. } => (error.path(), Some(error.kind().to_string())),
                _ => continue,
            };
            let newest = self.gallery.handles.get(path).map(|handle| handle.to_ref());
            match (newest, cause) {
                (Some(_), Some(cause)) => self.record(path.into(), Err(cause)),
                (Some(Some(picture)), None) => {
                    self.record(path.into(), Ok(picture.summary.clone()))
                }
                _ => {}
            }
        }
        requested
    }

    fn record(&mut self, path: PathBuf, outcome: LoadResult) {
        self.printer.print_result(&path, &outcome, false);
        self.gallery.outcomes.insert(path, outcome);
    }

    /// The service reloads the images that have handles. This finds the files that are new or removed,
    /// or that changed after being unloaded. Returns how many files it requested.
    fn rescan(&mut self, changed: &BTreeSet<&Path>) -> usize {
        let has_changed = |path: &Path| path.ancestors().any(|above| changed.contains(above));
        let Listing { images, unreadable, .. } = walk::find_images(self.dir);
        let present: BTreeSet<&PathBuf> =
            images.iter().chain(unreadable.iter().map(|(path, _)| path)).collect();
        self.gallery.outcomes.retain(|path, _| {
            if !present.contains(path) {
                self.gallery.handles.remove(path);
                self.printer.print_line(&format!("removed {}", portable_path(path)));
            }
            present.contains(path)
        });

        let Gallery { outcomes, handles, .. } = &*self.gallery;
        // A new file may be only partly written, so it is normally requested only when its own `Changed` event arrives.
        // It is requested without one in the first scan, and if its path goes through a symbolic link, since no event
        // may come in those cases.
        let is_missed = |path: &PathBuf| {
            !outcomes.contains_key(path) && (changed.is_empty() || is_behind_link(self.dir, path))
        };
        let is_due =
            |path: &PathBuf| (has_changed(path) || is_missed(path)) && !handles.contains_key(path);
        let due: Vec<&PathBuf> = images.iter().filter(|path| is_due(path)).collect();
        for path in &due {
            self.requester.request(path);
        }
        let failures: Vec<_> = unreadable.iter().filter(|(path, _)| is_due(path)).collect();
        for (path, cause) in failures {
            self.record(path.clone(), Err(cause.clone()));
        }
        due.len()
    }
}

fn is_behind_link(dir: &Path, path: &Path) -> bool {
    path.ancestors().any(|above| above.file_name().is_some() && dir.join(above).is_symlink())
}
