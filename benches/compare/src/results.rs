//! What the measuring programs print, one JSON line each, and the report reads.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub allocator: String,
    pub case: String,
    pub unit: String,
    /// ebbpool's figure comes first.
    pub figures: Vec<(String, f64)>,
    /// Frame times in milliseconds, for a chart.
    pub series: Vec<Vec<f64>>,
}
