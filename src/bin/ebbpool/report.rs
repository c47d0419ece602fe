//! What a run found. The field names are those of the JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use image::RgbaImage;
use serde::Serialize;

use crate::gallery::LoadResult;
use crate::picture::Summary;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub assets: Vec<LoadedImage>,
    pub failed: Vec<Failure>,
    pub skipped: BTreeMap<String, usize>,
    pub frames: FrameTimes,
    pub leaked: Option<usize>,
    pub decoded_bytes: u64,
    pub threads: usize,
    pub load_ms: f64,
    pub unload_ms: f64,
    #[serde(skip)]
    pub thumbnail_side: u32,
}

#[derive(Debug, Serialize)]
pub struct LoadedImage {
    pub path: String,
    pub width: u32,
    pub height: u32,
    pub crc32: String,
    #[serde(skip)]
    pub thumbnail: Option<Arc<RgbaImage>>,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    pub path: String,
    pub error: String,
}

#[derive(Debug, Default, Serialize)]
pub struct FrameTimes {
    pub count: usize,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
}

impl Report {
    pub fn list(&mut self, outcomes: impl IntoIterator<Item = (PathBuf, LoadResult)>) {
        for (path, outcome) in outcomes {
            let path: String = portable_path(&path);
            match outcome {
                Ok(Summary { width, height, crc32, thumbnail }) => {
                    self.decoded_bytes += u64::from(width) * u64::from(height) * 4;
                    let crc32 = format!("{crc32:08x}");
                    self.assets.push(LoadedImage { path, width, height, crc32, thumbnail });
                }
                Err(error) => self.failed.push(Failure { path, error }),
            }
        }
        self.assets.sort_by(|a, b| a.path.cmp(&b.path));
        self.failed.sort_by(|a, b| a.path.cmp(&b.path));
    }
}

impl FrameTimes {
    /// Percentiles are by nearest rank, so each is the time of a real frame.
    pub fn of(mut times: Vec<Duration>) -> Self {
        times.sort_unstable();
        let percentile = |percent: usize| -> f64 {
            let rank: usize = (times.len() * percent).div_ceil(100);
            times[..rank].last().copied().map_or(0.0, milliseconds)
        };
        Self {
            count: times.len(),
            p50_ms: percentile(50),
            p99_ms: percentile(99),
            max_ms: percentile(100),
        }
    }
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// A relative path with `/` between its names on every system, and U+FFFD for what is not UTF-8.
pub fn portable_path(path: &Path) -> String {
    let names: Vec<Cow<'_, str>> = path.iter().map(|name| name.to_string_lossy()).collect();
    // An archive entry that was refused may have an absolute name. Its first component is then `/`, which the join
    // doubles.
    names.join("/").replacen("//", "/", 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let times = FrameTimes::of((1..=151).rev().map(Duration::from_millis).collect());
        assert_eq!(
            (times.count, times.p50_ms, times.p99_ms, times.max_ms),
            (151, 76.0, 150.0, 151.0)
        );
    }
}
