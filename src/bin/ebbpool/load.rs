//! Loads the art, unloads it, and reports what happened.

use std::io;
use std::time::{Duration, Instant};

use ebbpool::PoolManager;
use ebbpool::assets::{Assets, AssetsBuilder, ImageLoader, ImageSettings};
use indicatif::ProgressBar;

use crate::arguments::LoadArguments;
use crate::art::Art;
use crate::frame_loop::FrameLoop;
use crate::gallery::{Gallery, Requester};
use crate::picture::PictureLoader;
use crate::report::{FrameTimes, Report, milliseconds};
use crate::walk::Listing;
use crate::watch::{ChangePrinter, Watch};
use crate::{interrupt, sheet};

/// The time budget in each frame for the callbacks, and separately for the drain.
fn frame_budget(arguments: &LoadArguments) -> Duration {
    (Duration::from_secs(1) / arguments.fps / 20).max(Duration::from_micros(500))
}

fn builder(manager: &PoolManager, art: &Art, arguments: &LoadArguments) -> AssetsBuilder {
    let builder: AssetsBuilder = art
        .serve(Assets::builder(manager))
        .threads(arguments.threads.map_or(0, usize::from))
        .callback_budget(frame_budget(arguments))
        .watch(arguments.watch);
    match arguments.memory_budget {
        Some(budget) => builder.memory_budget(budget.as_u64()),
        None => builder,
    }
}

pub fn load_all(art: &Art, arguments: &LoadArguments) -> io::Result<Report> {
    let started = Instant::now();
    let manager = PoolManager::builder().drain_budget(frame_budget(arguments)).build();
    let is_streaming: bool = arguments.memory_budget.is_some();
    let Listing { images, unreadable, skipped } = art.list()?;
    let decoder =
        ImageLoader::new().default_settings(ImageSettings::new().upright(arguments.upright));
    let thumbnail_side: Option<u32> =
        arguments.sheet.as_ref().map(|_| sheet::cell_side(images.len()));
    let assets: Assets = builder(&manager, art, arguments)
        .loader(PictureLoader { decoder, thumbnail_side })
        .build()?;
    let threads: usize = assets.threads();
    let events = assets.subscribe();

    let (mut gallery, requester): (Gallery, Requester) = Gallery::new(&assets, is_streaming);
    let mut frames = FrameLoop::new(&manager, &assets, arguments.fps, is_streaming);
    // indicatif draws on standard error, and only if that is a terminal.
    let progress = ProgressBar::new(images.len() as u64);
    frames.load_all(
        images.len(),
        |index| requester.request(&images[index]),
        |seen| {
            progress.set_position(seen as u64);
            !interrupt::is_raised()
        },
    );
    let load_time: Duration = started.elapsed();
    progress.finish_and_clear();

    gallery.outcomes.extend(unreadable.into_iter().map(|(path, cause)| (path, Err(cause))));
    gallery.collect(|_, _, _| ());
    if let Art::Folder(dir) = art
        && arguments.watch
        && !interrupt::is_raised()
    {
        let printer = ChangePrinter { to_stderr: arguments.json };
        Watch { dir, events, gallery: &mut gallery, requester: &requester, printer }
            .run(&mut frames);
    }

    let frames = FrameTimes::of(frames.times);
    let unloading = Instant::now();
    drop((requester, assets, gallery.handles));
    manager.flush();
    let mut report = Report {
        frames,
        skipped,
        leaked: live_objects(),
        threads,
        load_ms: milliseconds(load_time),
        unload_ms: milliseconds(unloading.elapsed()),
        thumbnail_side: thumbnail_side.unwrap_or_default(),
        ..Report::default()
    };
    report.list(gallery.outcomes);
    Ok(report)
}

#[cfg(feature = "leak-detection")]
fn live_objects() -> Option<usize> {
    Some(ebbpool::LeakReport::all().len())
}

#[cfg(not(feature = "leak-detection"))]
fn live_objects() -> Option<usize> {
    None
}
