//! One run of a loader: the checks, the read, the call, and the hand-over of its result.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, thread};

use super::context::{FolderRecipe, Host, LoadContext};
use super::error::{LoadError, LoadErrorKind};
use super::guarded::{catching, lock};
use super::home::Errand;
use super::listing::{Listing, digest};
use super::loader::{AnyLoader, LastStage, Loaded, Loaders};
use super::priority::Priority;
use super::shared::{Locked, Shared};
use super::source::{Source, is_absent};
use super::state::{Id, Job, Made};
use crate::AutoreleasePool;

/// How much of a file [`Loader::inspect`](super::Loader::inspect) is shown.
const HEAD_BYTES: u64 = 64 << 10;
/// A file that is being written is read until it is the same twice, this far apart.
const REREAD_GAP: Duration = Duration::from_millis(3);
const MOST_REREADS: usize = 30;

/// Runs and finishes the job, and returns with the lock that finishing took.
pub(super) fn run<'h>(host: &'h dyn Host, loaders: &Loaders, job: Job) -> Locked<'h> {
    let result: Result<(Loaded, u64), LoadError> =
        guarding(&job.path, || load(host, loaders, &job));
    let (id, path, shared): (Id, Arc<Path>, &Arc<Shared>) =
        (job.id, job.path.clone(), host.shared());
    _ = catching(|| drop(job));
    let mut state: Locked<'h> = shared.lock();
    match result {
        Ok((Loaded::Asset(value), bytes)) => state.finish(id, Ok(Made { value, bytes })),
        Ok((Loaded::ForHome(home, stage), bytes)) => {
            let errand: Errand = errand(Arc::downgrade(shared), (id, path), stage, bytes);
            let priority: Priority = state.send_home(id);
            state.afterwards.push(Box::new(move || home.push(priority, errand)));
        }
        Err(error) => state.finish(id, Err(error)),
    }
    // The lock is let go, so that those who wait hear of the result before this worker goes on.
    drop(state);
    shared.lock()
}

fn guarding<R>(path: &Path, work: impl FnOnce() -> Result<R, LoadError>) -> Result<R, LoadError> {
    catching(work).unwrap_or_else(|text| Err(LoadError::new(path, LoadErrorKind::Panicked(text))))
}

fn errand(
    shared: Weak<Shared>,
    (id, path): (Id, Arc<Path>),
    stage: LastStage,
    bytes: u64,
) -> Errand {
    Box::new(move |is_at_home| {
        let Some(shared) = shared.upgrade() else { return };
        let result: Result<Made, LoadError> = guarding(&path, || {
            shared.lock().check_wanted(id)?;
            if !is_at_home {
                return Err(LoadError::new(&path, LoadErrorKind::HomeThreadGone));
            }
            let value = stage().map_err(|error| LoadError::from_loader(&path, error))?;
            Ok(Made { value, bytes })
        });
        shared.lock().finish(id, result);
    })
}

fn load(host: &dyn Host, loaders: &Loaders, job: &Job) -> Result<(Loaded, u64), LoadError> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("load", path = %job.path.display()).entered();
    let pool: AutoreleasePool = AutoreleasePool::named("asset load");
    let context: LoadContext<'_> = LoadContext::new(host, job, &pool);
    let loaded: Loaded = match job.settings.get::<FolderRecipe>() {
        Some(recipe) => load_folder(host.shared(), loaders, job, recipe, &context)?,
        None => load_file(host.shared(), loaders, job, &context)?,
    };
    Ok((loaded, context.size()))
}

fn source_error(job: &Job, error: io::Error, kind: fn(io::Error) -> LoadErrorKind) -> LoadError {
    let places: Vec<PathBuf> =
        if is_absent(&error) { job.source.search_paths() } else { Vec::new() };
    LoadError::new(&job.path, kind(error)).after_looking_in(places)
}

fn no_loader(job: &Job) -> LoadError {
    LoadError::new(&job.path, LoadErrorKind::NoLoader { type_name: job.type_name })
}

fn load_file(
    shared: &Shared,
    loaders: &Loaders,
    job: &Job,
    context: &LoadContext<'_>,
) -> Result<Loaded, LoadError> {
    let (source, path): (&dyn Source, &Path) = (&*job.source, &job.path);
    let unreadable = |error: io::Error| source_error(job, error, LoadErrorKind::Read);
    let check_size = |size: u64| match shared.limits.max_file_size {
        limit if size > limit => Err(LoadError::new(path, LoadErrorKind::TooLarge { limit })),
        _ => Ok(size),
    };
    let loader: &dyn AnyLoader =
        loaders.find(job.asset_type, path).ok_or_else(|| no_loader(job))?;
    let inspect = |head: &[u8]| loader.inspect(head).map_err(|e| LoadError::from_loader(path, e));

    let size: u64 = check_size(source.size(path).map_err(unreadable)?)?;
    if size > HEAD_BYTES {
        // The file is closed again, since the wait for room may be long.
        inspect(&read(source, path, HEAD_BYTES, HEAD_BYTES).map_err(unreadable)?)?;
    }
    context.reserve(size)?;
    let read_all = || read(source, path, size, shared.limits.max_file_size.saturating_add(1));
    let mut bytes: Vec<u8> = read_all().map_err(unreadable)?;
    if lock(&shared.being_written).contains_key(path) {
        bytes = reread_until_steady(bytes, read_all).map_err(unreadable)?;
    }
    context.set_size(check_size(bytes.len() as u64)?);
    let loaded: Loaded =
        loader.load(bytes, context).map_err(|error| LoadError::from_loader(path, error))?;
    match job.settings.type_name().filter(|_| !context.has_read_settings.get()) {
        Some(type_name) => Err(LoadError::new(path, LoadErrorKind::UnusedSettings { type_name })),
        None => Ok(loaded),
    }
}

fn read(source: &dyn Source, path: &Path, expected: u64, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes: Vec<u8> = Vec::new();
    bytes.try_reserve_exact(usize::try_from(expected).unwrap_or(usize::MAX))?;
    source.read_into(path, most, &mut bytes)?;
    Ok(bytes)
}

/// A save in place empties the file and then fills it, so one read may fall in between.
fn reread_until_steady(
    mut bytes: Vec<u8>,
    read: impl Fn() -> io::Result<Vec<u8>>,
) -> io::Result<Vec<u8>> {
    for _ in 0..MOST_REREADS {
        thread::sleep(REREAD_GAP);
        if std::mem::replace(&mut bytes, read()?) == bytes && !bytes.is_empty() {
            break;
        }
    }
    Ok(bytes)
}

fn load_folder(
    shared: &Shared,
    loaders: &Loaders,
    job: &Job,
    recipe: &FolderRecipe,
    context: &LoadContext<'_>,
) -> Result<Loaded, LoadError> {
    loaders.folder_endings(recipe.listing.asset_type).ok_or_else(|| no_loader(job))?;
    // Until it has been listed, any change nearby counts. A mount since the job began has missed it.
    let mut state: Locked<'_> = shared.lock();
    state.reloads.note_listing(job.id, None);
    let source: Arc<dyn Source> = state.mounts.source.clone();
    drop(state);
    let files: Vec<PathBuf> = match list(shared, loaders, &*source, &job.path, &recipe.listing) {
        // A folder that was there and has gone has no files.
        Err(error) if is_absent(&error) && job.has_value => Vec::new(),
        listed => listed.map_err(|error| source_error(job, error, LoadErrorKind::List))?,
    };
    shared.lock().reloads.note_listing(job.id, Some(digest(&files)));
    (recipe.load)(context, &recipe.listing.options.settings, files).map(Loaded::Asset)
}

/// A folder's files, but for new ones that are still being written.
pub(super) fn list(
    shared: &Shared,
    loaders: &Loaders,
    source: &dyn Source,
    folder: &Path,
    listing: &Listing,
) -> io::Result<Vec<PathBuf>> {
    let endings: &[String] = loaders.folder_endings(listing.asset_type).unwrap_or_default();
    let mut files: Vec<PathBuf> = listing.files(source, folder, endings)?;
    let being_written: Arc<BTreeMap<PathBuf, bool>> = lock(&shared.being_written).clone();
    // One that is new in its own layer may cover a file that has loaded.
    files.retain(|path| being_written.get(path) != Some(&true) || shared.lock().has_loaded(path));
    Ok(files)
}
