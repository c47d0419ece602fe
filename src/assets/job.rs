//! One run of a loader: finding the file and its loader, the read, the call, and handing over the results.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use super::context::{FolderRecipe, LoadContext, Output};
use super::error::{LoadError, LoadErrorKind};
use super::guarded::{catching, lock};
use super::home::{Errand, LastStage, LoaderProduct, StageContext};
use super::listing::FileFilter;
use super::loader::{AnyLoader, Loaders};
use super::paths::possible_files;
use super::reading::{SourceFile, file_of, rival_file};
use super::settings::Settings;
use super::shared::{LoadHost, Shared};
use super::source::{Source, is_absent, names_file};
use super::state::{Id, Job, SizedValue, WhoDecodes};
use crate::AutoreleasePool;

/// How much of a file [`Loader::inspect`](super::Loader::inspect) is shown.
const HEAD_BYTES: u64 = 64 << 10;

/// Runs the job, and hands its results to the state or to their home stages.
pub(super) fn run(host: &dyn LoadHost, loaders: &Loaders, job: Job) {
    let result = catching_for_load(&job.path, || load(host, loaders, &job));
    let id: Id = job.id;
    let settings: Settings = job.settings.clone();
    let shared: &Arc<Shared> = host.shared();
    _ = catching(|| drop(job));

    match result {
        Ok(Some(outputs)) => hand_over(shared, id, &settings, outputs),
        // Another run is decoding the same file, and will supply this job's result.
        Ok(None) => {}
        Err(error) => shared.change(|state| state.finish(id, Err(error))),
    }
    _ = catching(|| drop(settings));
}

/// Runs `work`, and turns a panic into a `LoadError` for `path`.
fn catching_for_load<R>(
    path: &Path,
    work: impl FnOnce() -> Result<R, LoadError>,
) -> Result<R, LoadError> {
    catching(work).unwrap_or_else(|text| Err(LoadError::new(path, LoadErrorKind::Panicked(text))))
}

/// Gives the finished outputs to the state, and sends the others to their home stages. The run finishes now if no
/// output needs a stage.
fn hand_over(shared: &Arc<Shared>, id: Id, settings: &Settings, outputs: Vec<Output>) {
    let mut errands = Vec::new();
    let priority = shared.change(|state| {
        for Output { receiver, path, loaded, bytes, must_read_settings } in outputs {
            match loaded {
                LoaderProduct::Asset(value) => {
                    state.set_result(id, receiver, Ok(SizedValue { value, bytes }))
                }
                LoaderProduct::ForHome(home, stage) => {
                    let context = StageContext::new(path, settings.clone(), must_read_settings);
                    let errand =
                        errand(Arc::downgrade(shared), (id, receiver), stage, context, bytes);
                    errands.push((home, errand));
                }
            }
        }
        if errands.is_empty() {
            state.finish(id, Ok(()));
            return None;
        }
        Some(state.send_home(id, errands.len()))
    });
    for (home, errand) in errands {
        home.push(priority.unwrap_or_default(), errand);
    }
}

/// Returns the closure that a home thread calls to finish one of a run's results.
fn errand(
    shared: Weak<Shared>,
    (id, receiver): (Id, Id),
    stage: LastStage,
    context: StageContext,
    bytes: u64,
) -> Errand {
    Box::new(move |is_at_home| {
        let Some(shared) = shared.upgrade() else { return };
        let path: &Path = context.path();
        let result: Result<SizedValue, LoadError> = catching_for_load(path, || {
            shared.change(|state| state.check_wanted(id))?;
            if !is_at_home {
                return Err(LoadError::new(path, LoadErrorKind::HomeThreadGone));
            }
            let value = stage(&context).map_err(|error| LoadError::from_loader(path, error))?;
            match context.unread_settings() {
                Some(type_name) => {
                    Err(LoadError::new(path, LoadErrorKind::UnusedSettings { type_name }))
                }
                None => Ok(SizedValue { value, bytes }),
            }
        });
        shared.change(|state| state.finish_stage(id, receiver, result));
    })
}

/// Returns all that the loader made, or `None` if another run is decoding the same file.
fn load(
    host: &dyn LoadHost,
    loaders: &Loaders,
    job: &Job,
) -> Result<Option<Vec<Output>>, LoadError> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("load", path = %job.path.display()).entered();
    let shared: &Shared = host.shared();
    let pool = AutoreleasePool::named("asset load");
    if let Some(recipe) = job.settings.get::<FolderRecipe>() {
        let context = LoadContext::new(host, job, &job.path, &pool);
        let loaded: LoaderProduct = load_folder(shared, loaders, job, recipe, &context)?;
        return context.into_outputs(Some(job.id), loaded).map(Some);
    }

    let parent_file: Option<&Path> = file_of(&*job.source, &job.path);
    let is_sub_asset: bool = parent_file.is_some();
    let file: Arc<Path> = parent_file.map_or_else(|| job.path.clone(), Arc::from);
    let mut file_type: TypeId = job.asset_type;
    if is_sub_asset || job.may_follow {
        let types: Vec<TypeId> =
            if is_sub_asset { loaders.types_for(&file) } else { vec![file_type] };
        if types.is_empty() {
            return Err(no_loader(job));
        }
        match shared.change(|state| state.lead_or_follow(job.id, &file, &types))? {
            WhoDecodes::ThisJob(chosen) => file_type = chosen,
            WhoDecodes::Another => return Ok(None),
        }
    }

    let loader: &dyn AnyLoader = loaders.find(file_type, &file).ok_or_else(|| no_loader(job))?;
    let context = LoadContext::new(host, job, &file, &pool);
    let loaded: Result<LoaderProduct, LoadError> = catching_for_load(&job.path, || {
        load_file(SourceFile { shared, source: &*job.source, path: &file }, loader, &context)
    });
    let has_sub_assets: bool = is_sub_asset || context.has_sub_asset();
    if has_sub_assets {
        enlist_missing(shared, job, &file);
    }

    let loaded: LoaderProduct = loaded?;
    let receiver: Option<Id> = if has_sub_assets {
        let checksum: u32 = context.checksum();
        shared.change(|state| state.end_decoding(job.id, checksum))
    } else {
        Some(job.id)
    };
    context.into_outputs(receiver, loaded).map(Some)
}

/// Makes the queued sub-assets of `file` that its loader did not add fail with this run, except for those whose path
/// now names another file. The source is asked afterwards, because it must not be called while the state is locked.
fn enlist_missing(shared: &Shared, job: &Job, file: &Path) {
    for (id, path) in shared.change(|state| state.enlist_missing(job.id)) {
        if rival_file(&*job.source, &path, file).is_some() {
            shared.change(|state| state.leave_family(id));
        }
    }
}

fn no_loader(job: &Job) -> LoadError {
    // A sub-asset's type needs no loader, so for a path with a label the likelier cause is a missing file.
    let has_label: bool = possible_files(&job.path).nth(1).is_some();
    if has_label && !possible_files(&job.path).any(|file| names_file(&*job.source, file)) {
        let missing = LoadErrorKind::Read(io::Error::new(io::ErrorKind::NotFound, "no such file"));
        return LoadError::new(&job.path, missing).after_looking_in(job.source.search_paths());
    }
    LoadError::new(&job.path, LoadErrorKind::NoLoader { type_name: job.type_name })
}

fn load_file(
    file: SourceFile<'_>,
    loader: &dyn AnyLoader,
    context: &LoadContext<'_>,
) -> Result<LoaderProduct, LoadError> {
    let size: u64 = file.size()?;
    if size > HEAD_BYTES {
        // The file is closed after this read and opened again for the full read, because `reserve` may wait a long time
        // in between for room in the memory budget.
        let head: Vec<u8> = file.read_start(HEAD_BYTES, HEAD_BYTES)?;
        loader.inspect(&head).map_err(|error| LoadError::from_loader(file.path, error))?;
    }

    context.reserve(size)?;
    let bytes: Vec<u8> = file.read(size)?;
    context.note_file(&bytes);
    loader.load(bytes, context).map_err(|error| LoadError::from_loader(file.path, error))
}

fn load_folder(
    shared: &Shared,
    loaders: &Loaders,
    job: &Job,
    recipe: &FolderRecipe,
    context: &LoadContext<'_>,
) -> Result<LoaderProduct, LoadError> {
    if loaders.folder_endings(recipe.filter.asset_type).is_none() {
        return Err(no_loader(job));
    }

    // Until the folder has been listed, any change nearby reloads it. A mount since the job began did not know of
    // this folder, so fetch the current source rather than use the job's.
    let source: Arc<dyn Source> = shared.change(|state| {
        state.reloads.note_listing(job.id, None);
        state.mounts.source.clone()
    });

    let folder = SourceFile { shared, source: &*source, path: &job.path };
    let files: Arc<[PathBuf]> = match list(shared, loaders, &*source, &job.path, &recipe.filter) {
        // A folder that was there and has gone has no files.
        Err(error) if is_absent(&error) && job.has_value => Arc::new([]),
        listed => listed.map_err(|error| folder.error(error, LoadErrorKind::List))?.into(),
    };
    shared.change(|state| state.reloads.note_listing(job.id, Some(files.clone())));
    (recipe.load)(context, &files).map(LoaderProduct::Asset)
}

/// Lists a folder's files, except for new files that are still being written.
pub(super) fn list(
    shared: &Shared,
    loaders: &Loaders,
    source: &dyn Source,
    folder: &Path,
    filter: &FileFilter,
) -> io::Result<Vec<PathBuf>> {
    let endings: &[String] = loaders.folder_endings(filter.asset_type).unwrap_or_default();
    let mut files: Vec<PathBuf> = filter.files(source, folder, endings)?;
    let being_written: Arc<BTreeMap<PathBuf, bool>> = lock(&shared.being_written).clone();
    // A file that is new in its own layer may override a file that has already loaded, and must then stay listed.
    files.retain(|path| {
        being_written.get(path) != Some(&true) || shared.read(|state| state.has_loaded(path))
    });
    Ok(files)
}
