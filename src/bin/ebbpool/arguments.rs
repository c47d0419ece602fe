//! The command line.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand, value_parser};

/// Autorelease pools and a frame barrier, shown at work.
#[derive(Debug, Parser)]
#[command(name = "ebbpool", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Load every image in a folder or a zip archive while a frame loop runs, then unload them all
    #[command(
        after_help = "Exit status: 0, or 1 if anything failed, 2 for a wrong call, or 130 if interrupted."
    )]
    Load(LoadArguments),
}

#[derive(Debug, Args)]
pub struct LoadArguments {
    /// The folder or zip archive to search for PNG, JPEG, GIF, BMP, TGA and WebP files [default: sample art]
    pub dir: Option<PathBuf>,

    /// Print one JSON object instead of the summary
    #[arg(long)]
    pub json: bool,

    /// Threads that read and decode, from 1 to 1024 [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,

    /// Frames a second, from 1 to 1000000
    #[arg(long, value_name = "N", default_value_t = 60)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub fps: u32,

    /// Stream within this much memory, such as 64MiB or 1.5GB: let each image go once it is seen
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory_budget: Option<ByteSize>,

    /// Keep running until Ctrl-C, and print each file that is reloaded, added, removed or fails
    #[arg(long)]
    pub watch: bool,

    /// Turn each image as its EXIF orientation says
    #[arg(long)]
    pub upright: bool,

    /// The code page of an archive's names that are not UTF-8, such as shift_jis or gbk [default: 437]
    #[arg(long, value_name = "LABEL")]
    pub name_encoding: Option<String>,

    /// Write a contact sheet of what loaded, as PNG
    #[arg(long, value_name = "FILE.png")]
    pub sheet: Option<PathBuf>,

    /// Write each thread's loads, frames and drains as Chrome trace JSON, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

fn size(text: &str) -> Result<ByteSize, &'static str> {
    text.parse().map_err(|_| "give a size such as 64MiB or 1.5GB")
}
