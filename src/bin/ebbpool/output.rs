//! Turns a report into text that is safe for a terminal, and writes it without panicking.

use std::io::{self, Write};

use indicatif::HumanBytes;

use crate::report::{FrameTimes, Report};

pub fn json(report: &Report) -> io::Result<String> {
    // serde_json leaves DEL and the C1 controls raw. They occur only inside strings.
    Ok(escape_controls(&serde_json::to_string(report)?) + "\n")
}

pub fn summary(report: &Report) -> String {
    let frames: &FrameTimes = &report.frames;
    let mut lines: Vec<String> = vec![
        format!(
            "Loaded    {}, {} decoded, in {:.1} ms on {}",
            counted(report.assets.len(), "file"),
            HumanBytes(report.decoded_bytes),
            report.load_ms,
            counted(report.threads, "thread"),
        ),
        format!(
            "Frames    {}: median {:.3} ms, p99 {:.3} ms, worst {:.3} ms",
            frames.count, frames.p50_ms, frames.p99_ms, frames.max_ms,
        ),
        format!("Unloaded  in {:.1} ms", report.unload_ms),
    ];
    if !report.skipped.is_empty() {
        let kind = |(extension, count): (&String, &usize)| match extension.as_str() {
            "" => format!("{count} with no extension"),
            _ => format!("{count} .{extension}"),
        };
        let kinds: Vec<String> = report.skipped.iter().map(kind).collect();
        let total: usize = report.skipped.values().sum();
        lines.push(format!("Skipped   {}: {}", counted(total, "file"), kinds.join(", ")));
    }
    if let Some(leaked) = report.leaked {
        lines.push(format!("Leaked    {}", counted(leaked, "object")));
    }
    if !report.failed.is_empty() {
        lines.push(format!("Failed    {}", counted(report.failed.len(), "file")));
    }
    for failure in &report.failed {
        lines.push(format!("  {}: {}", failure.path, failure.error));
    }
    lines.iter().map(|line| escape_controls(line) + "\n").collect()
}

/// Writes to standard output. A reader that has gone away is not an error.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout: io::StdoutLock<'_> = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

pub fn print_line(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_controls(line))
}

/// Writes a line to standard error.
pub fn complain(line: &str) {
    // If this fails, there is nowhere left to say so.
    let _ = writeln!(io::stderr(), "{}", escape_controls(line));
}

/// Shows the library's warnings, such as that the system will watch no more folders.
pub struct Warnings;

impl log::Log for Warnings {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.level() <= log::Level::Warn && metadata.target().starts_with("ebbpool")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            complain(&format!("warning: {}", record.args()));
        }
    }

    fn flush(&self) {}
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Spells each control character as JSON does, so that a file name cannot send commands to a terminal.
fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
