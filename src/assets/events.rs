//! Events that report file changes and reloads. A channel receives each event as it happens. An `EventReader` holds
//! each event back until it is read with a frame that sees the change.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use super::entry::Generations;
use super::error::LoadError;
use crate::Frame;

/// Reports a file change or the result of a reload. Events come from an [`EventReader`], or from
/// [`Assets::subscribe`](super::Assets::subscribe).
///
/// ```
/// use ebbpool::assets::{Assets, Event, Memory};
///
/// # let files = Memory::new();
/// # let manager = ebbpool::PoolManager::new();
/// let assets = Assets::builder(&manager).source(files).build()?;
/// let mut events = assets.event_reader();
/// // Once a frame:
/// let frame = manager.enter();
/// for event in events.read(&frame) {
///     match event {
///         Event::Reloaded { path, .. } => println!("upload {path:?} again"),
///         Event::ReloadFailed { error, .. } => eprintln!("{error}"),
///         _ => {}
///     }
/// }
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The watcher saw this file or folder added, saved or removed, whether or not it is loaded.
    /// The empty path means that anything may have changed.
    #[non_exhaustive]
    Changed {
        /// Its path within the source.
        path: PathBuf,
    },
    /// This asset has a new value. Frames that are first entered from now on see it.
    #[non_exhaustive]
    Reloaded {
        /// Its path within the source.
        path: PathBuf,
        /// The asset's type, as [`std::any::type_name`] gives it. One file may be loaded as several types.
        type_name: &'static str,
    },
    /// A reload failed. The asset keeps its last good value, if it had one.
    #[non_exhaustive]
    ReloadFailed {
        /// Which asset, and why.
        error: LoadError,
    },
}

/// An event, and the generation that a frame must see to be told of it.
type DatedEvent = (u64, Event);

/// Yields each [`Event`] in the first frame that sees the change that the event reports. Created by
/// [`Assets::event_reader`](super::Assets::event_reader).
///
/// Events accumulate until they are read or the reader is dropped.
///
/// ```
/// use ebbpool::assets::{Assets, Memory};
///
/// let (files, manager) = (Memory::new(), ebbpool::PoolManager::new());
/// files.insert("motd.txt", "old");
/// let assets = Assets::builder(&manager).source(files.clone()).build()?;
/// let (motd, mut events) = (assets.load::<String>("motd.txt"), assets.event_reader());
/// motd.wait()?;
///
/// files.insert("motd.txt", "new");
/// assets.reload("motd.txt")?;
/// loop {
///     let frame = manager.enter();
///     if events.read(&frame).next().is_some() {
///         break assert_eq!(*motd.get(&frame).unwrap(), "new");
///     }
///     assert_eq!(*motd.get(&frame).unwrap(), "old");
///     frame.end();
/// }
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
pub struct EventReader {
    events: Receiver<DatedEvent>,
    /// An event that has been received, but whose change the last frame did not see.
    too_early: Option<DatedEvent>,
    generations: Arc<Generations>,
}

impl EventReader {
    /// Returns the unread events in order, stopping before the first reload that `frame` does not see.
    ///
    /// # Panics
    /// If `frame` does not belong to the service's manager.
    #[track_caller]
    pub fn read<'a>(&'a mut self, frame: &Frame) -> impl Iterator<Item = Event> + use<'a> {
        let seen: u64 = self.generations.seen_by(frame);
        std::iter::from_fn(move || {
            if self.too_early.is_none() {
                self.too_early = self.events.try_recv().ok();
            }
            self.too_early.take_if(|(generation, _)| *generation <= seen).map(|(_, event)| event)
        })
    }
}

impl fmt::Debug for EventReader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("EventReader").finish_non_exhaustive()
    }
}

#[derive(Default)]
pub(super) struct Subscribers {
    channels: Vec<Sender<Event>>,
    readers: Vec<Sender<DatedEvent>>,
}

impl Subscribers {
    pub(super) fn add_channel(&mut self) -> Receiver<Event> {
        let (sender, receiver): (Sender<Event>, Receiver<Event>) = mpsc::channel();
        self.channels.push(sender);
        receiver
    }

    pub(super) fn add_reader(&mut self, generations: Arc<Generations>) -> EventReader {
        let (sender, events): (Sender<DatedEvent>, Receiver<DatedEvent>) = mpsc::channel();
        self.readers.push(sender);
        EventReader { events, too_early: None, generations }
    }

    /// Sends `event` to the channels. Call this after making the change.
    pub(super) fn tell_channels(&mut self, event: &Event) {
        self.channels.retain(|channel| channel.send(event.clone()).is_ok());
    }

    /// Sends `event` to the readers. Call this before making the change, so that no frame sees the change without
    /// the event.
    pub(super) fn tell_readers(&mut self, event: &Event, generation: u64) {
        self.readers.retain(|reader| reader.send((generation, event.clone())).is_ok());
    }
}
