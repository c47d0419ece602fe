//! The `ebbpool` program: loads a folder of images on every core while a frame loop runs.

#![forbid(unsafe_code)]

mod arguments;
mod art;
mod frame_loop;
mod gallery;
mod interrupt;
mod load;
mod output;
mod picture;
mod report;
mod sample_art;
mod sheet;
mod trace;
mod walk;
mod watch;

use std::io;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use image::RgbaImage;
use tempfile::TempDir;

use arguments::{Arguments, Command, LoadArguments};
use art::Art;
use report::Report;
use trace::Trace;

const WRONG_CALL: u8 = 2;
const SAMPLE_FILES: u32 = 120;

fn main() -> ExitCode {
    let arguments: Arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() => {
            // clap's message quotes the wrong argument, which may be any file name that a shell pattern matched. So
            // print it with `complain`, which escapes control characters.
            error.to_string().lines().for_each(output::complain);
            return ExitCode::from(WRONG_CALL);
        }
        Err(help_or_version) => help_or_version.exit(),
    };
    let Command::Load(arguments) = arguments.command;

    if log::set_logger(&output::Warnings).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
    let open = |path: &Path| Art::open(path, arguments.name_encoding.as_deref());
    let art: Option<Art> = match arguments.dir.as_deref().map(open).transpose() {
        Ok(Some(Art::Archive(_))) if arguments.watch => {
            return wrong_call("--watch needs a folder, and this is an archive");
        }
        Ok(art) => art,
        Err(message) => return wrong_call(&message),
    };
    load_and_print(art, &arguments).unwrap_or_else(|error| {
        output::complain(&format!("error: {error}"));
        ExitCode::FAILURE
    })
}

fn wrong_call(message: &str) -> ExitCode {
    output::complain(&format!("error: {message}"));
    ExitCode::from(WRONG_CALL)
}

fn load_and_print(art: Option<Art>, arguments: &LoadArguments) -> io::Result<ExitCode> {
    interrupt::catch().map_err(failed_to("catch Ctrl-C"))?;
    let sample_folder: TempDir;
    let art: Art = match art {
        Some(art) => art,
        None => {
            sample_folder =
                sample_art::draw(SAMPLE_FILES).map_err(failed_to("draw the sample art"))?;
            Art::Folder(sample_folder.path().into())
        }
    };
    let writing = |path: &Path| failed_to(format!("write {}", path.display()));
    let trace: Option<(Trace, &Path)> = match arguments.trace.as_deref() {
        Some(path) => Some((Trace::start(path).map_err(writing(path))?, path)),
        None => None,
    };
    let report: Report = load::load_all(&art, arguments).map_err(failed_to("start the service"))?;

    let text: String =
        if arguments.json { output::json(&report)? } else { output::summary(&report) };
    // Each output is attempted, even if an earlier one failed.
    let printed: io::Result<()> = output::print(&text).map_err(failed_to("write the report"));
    let traced = trace.map_or(Ok(()), |(trace, path)| trace.finish().map_err(writing(path)));
    if let Some(path) = &arguments.sheet {
        let thumbnails: Vec<&RgbaImage> =
            report.assets.iter().filter_map(|image| image.thumbnail.as_deref()).collect();
        sheet::write(path, &thumbnails, report.thumbnail_side).map_err(writing(path))?;
    }
    printed.and(traced)?;

    if interrupt::is_raised() && !arguments.watch {
        return Ok(ExitCode::from(interrupt::STATUS));
    }
    Ok(if report.failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Returns a function that puts "cannot `step`" in front of an error's message.
fn failed_to(step: impl std::fmt::Display) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {step}: {error}"))
}
