//! One run of a loader: the checks, the read, and the call.

use std::io::{self, Read};
use std::path::Path;

use super::builder::Settings;
use super::entry::Value;
use super::loader::AnyLoader;
use super::shared::{Locked, catching};
use super::state::{Job, Made};
use super::workers::Worker;
use super::{LoadContext, LoadError, LoadErrorKind, Source};
use crate::AutoreleasePool;

/// How much of a file [`Loader::inspect`](super::Loader::inspect) is shown.
const HEAD_BYTES: u64 = 64 << 10;

/// Runs and finishes the job, and returns with the lock that finishing took.
pub(super) fn run<'w>(worker: &'w Worker, job: &Job) -> Locked<'w> {
    let result: Result<Made, LoadError> = catching(|| load(worker, job))
        .unwrap_or_else(|message| Err(LoadError::new(&job.path, LoadErrorKind::Panicked(message))));
    let mut state: Locked<'w> = worker.shared.lock();
    state.finish(job.id, result);
    state
}

fn load(worker: &Worker, job: &Job) -> Result<Made, LoadError> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("load", path = %job.path.display()).entered();
    let (settings, path): (&Settings, &Path) = (&worker.shared.settings, &job.path);
    let fail = |kind: LoadErrorKind| LoadError::new(path, kind);
    let unreadable = |error: io::Error| fail(LoadErrorKind::Read(error));
    let check_size = |size: u64| match settings.max_file_size {
        limit if size > limit => Err(fail(LoadErrorKind::TooLarge { limit })),
        _ => Ok(size),
    };
    let loader: &dyn AnyLoader = (settings.loaders.find(job.asset_type, path))
        .ok_or_else(|| fail(LoadErrorKind::NoLoader { type_name: job.type_name }))?;
    let inspect = |head: &[u8]| loader.inspect(head).map_err(|e| LoadError::from_loader(path, e));

    let size: u64 = check_size(settings.source.size(path).map_err(unreadable)?)?;
    if size > HEAD_BYTES {
        // The file is closed again, since the wait for room may be long.
        inspect(&read(&*settings.source, path, HEAD_BYTES, HEAD_BYTES).map_err(unreadable)?)?;
    }
    let pool: AutoreleasePool = AutoreleasePool::named("asset load");
    let context: LoadContext<'_> = LoadContext::new(worker, job, &pool);
    context.reserve(size)?;
    let most: u64 = settings.max_file_size.saturating_add(1);
    let bytes: Vec<u8> = read(&*settings.source, path, size, most).map_err(unreadable)?;
    context.set_size(check_size(bytes.len() as u64)?);
    let value: Value =
        loader.load(bytes, &context).map_err(|error| LoadError::from_loader(path, error))?;
    Ok(Made { value, bytes: context.size() })
}

fn read(source: &dyn Source, path: &Path, expected: u64, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes: Vec<u8> = Vec::new();
    bytes.try_reserve_exact(usize::try_from(expected).unwrap_or(usize::MAX))?;
    source.open(path)?.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
