//! The `ebbpool` program: loads a folder of images on every core while a frame loop runs.

#![forbid(unsafe_code)]

mod arguments;
mod frame_loop;
mod gallery;
mod load;
mod output;
mod picture;
mod report;
mod sample_art;
mod sheet;
mod trace;
mod walk;
mod watch;

use std::fs;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use image::RgbaImage;
use tempfile::TempDir;

use arguments::{Arguments, Command, LoadArguments};
use report::Report;
use trace::Trace;

const WRONG_CALL: u8 = 2;
const SAMPLE_FILES: u32 = 120;

fn main() -> ExitCode {
    let arguments: Arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() => {
            // clap quotes what it was given, and a shell pattern may have given it any file name.
            error.to_string().lines().for_each(output::complain);
            return ExitCode::from(WRONG_CALL);
        }
        Err(help_or_version) => help_or_version.exit(),
    };
    let Command::Load(arguments) = arguments.command;

    if let Some(dir) = &arguments.dir
        && let Err(error) = fs::read_dir(dir)
    {
        let dir: std::path::Display<'_> = dir.display();
        output::complain(&format!("error: cannot open the folder {dir}: {error}"));
        return ExitCode::from(WRONG_CALL);
    }
    load_and_print(&arguments).unwrap_or_else(|error| {
        output::complain(&format!("error: {error}"));
        ExitCode::FAILURE
    })
}

fn load_and_print(arguments: &LoadArguments) -> io::Result<ExitCode> {
    let sample_folder: TempDir;
    let dir: &Path = match &arguments.dir {
        Some(dir) => dir,
        None => {
            sample_folder = sample_art::draw(SAMPLE_FILES).map_err(doing("draw the sample art"))?;
            sample_folder.path()
        }
    };
    let writing = |path: &Path| doing(format!("write {}", path.display()));
    let trace: Option<(Trace, &Path)> = match arguments.trace.as_deref() {
        Some(path) => Some((Trace::start(path).map_err(writing(path))?, path)),
        None => None,
    };
    if arguments.watch {
        watch::catch_interrupts().map_err(doing("catch Ctrl-C"))?;
    }
    let report: Report = load::load_folder(dir, arguments).map_err(doing("start the service"))?;
    let text: String =
        if arguments.json { output::json(&report)? } else { output::summary(&report) };
    // Each is tried, whatever became of the others.
    let printed: io::Result<()> = output::print(&text).map_err(doing("write the report"));
    let traced = trace.map_or(Ok(()), |(trace, path)| trace.finish().map_err(writing(path)));
    if let Some(path) = &arguments.sheet {
        let thumbnails: Vec<&RgbaImage> =
            report.assets.iter().filter_map(|image| image.thumbnail.as_deref()).collect();
        sheet::write(path, &thumbnails, report.thumbnail_side).map_err(writing(path))?;
    }
    printed.and(traced)?;
    Ok(if report.failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn doing(step: impl std::fmt::Display) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {step}: {error}"))
}
