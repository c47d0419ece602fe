//! The README's two charts.

use std::error::Error;
use std::path::Path;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::results::Row;
use crate::{ALLOCATORS, find, three_digits};

const OURS: RGBColor = RGBColor(0, 114, 178);
const THEIRS: RGBColor = RGBColor(213, 130, 60);
const FONT: &str = "sans-serif";
const CHARTED: [&str; 11] = [
    "Widgets",
    "Rollback",
    "Script",
    "Sprites",
    "No destructor",
    "With a destructor",
    "Strings",
    "One in 16 kept",
    "Two threads",
    "Tree by Key",
    "Hot read",
];

/// Bars of each contender's time, scaled within its case, with a column for each allocator.
pub fn cases(rows: &[Row], path: &Path) -> Result<(), Box<dyn Error>> {
    const LINE: i32 = 17;
    const BARS_LEFT: i32 = 330;
    const COLUMN: i32 = 290;
    const LONGEST_BAR: f64 = 205.0;
    let both = |case: &str| -> Option<[&Row; 2]> {
        Some([find(rows, case, ALLOCATORS[0])?, find(rows, case, ALLOCATORS[1])?])
    };
    let cases: Vec<[&Row; 2]> =
        CHARTED.into_iter().map(both).collect::<Option<_>>().ok_or("a case is missing")?;
    let height =
        60 + cases.iter().map(|[row, _]| row.figures.len() as i32 * LINE + 10).sum::<i32>();
    let canvas =
        SVGBackend::new(path, ((BARS_LEFT + 2 * COLUMN) as u32, height as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let write = |text: &str, at: (i32, i32), size: u32, side: HPos| {
        canvas.draw_text(text, &TextStyle::from((FONT, size)).pos(Pos::new(side, VPos::Center)), at)
    };
    write("Time; shorter is better", (10, 22), 17, HPos::Left)?;
    write("System allocator", (BARS_LEFT, 22), 17, HPos::Left)?;
    write("mimalloc", (BARS_LEFT + COLUMN, 22), 17, HPos::Left)?;
    let mut top: i32 = 55;
    for pair in cases {
        write(&pair[0].case, (10, top), 16, HPos::Left)?;
        let longest =
            pair.iter().flat_map(|row| &row.figures).map(|figure| figure.1).fold(0.0, f64::max);
        for (index, (name, _)) in pair[0].figures.iter().enumerate() {
            write(name, (BARS_LEFT - 8, top), 14, HPos::Right)?;
            let colour: RGBColor = if name.starts_with("ebbpool") { OURS } else { THEIRS };
            for (row, left) in pair.iter().zip([BARS_LEFT, BARS_LEFT + COLUMN]) {
                let time: f64 = row.figures[index].1;
                let right = left + (time / longest * LONGEST_BAR).ceil() as i32;
                canvas
                    .draw(&Rectangle::new([(left, top - 6), (right, top + 6)], colour.filled()))?;
                write(
                    &format!("{} {}", three_digits(time), row.unit),
                    (right + 5, top),
                    14,
                    HPos::Left,
                )?;
            }
            top += LINE;
        }
        top += 10;
    }
    Ok(canvas.present()?)
}

pub fn teardown(rows: &[Row], path: &Path) -> Result<(), Box<dyn Error>> {
    let row: &Row =
        find(rows, "Teardown, worst frame", ALLOCATORS[0]).ok_or("the teardown is missing")?;
    let highest = row.figures.iter().map(|figure| figure.1).fold(0.0, f64::max);
    let canvas = SVGBackend::new(path, (910, 320)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption("Dropping a tree of 1.1 million nodes in a running frame loop", (FONT, 19))
        .margin(12)
        .x_label_area_size(38)
        .y_label_area_size(58)
        .build_cartesian_2d(0..row.series[0].len(), (0.003..highest * 2.0).log_scale())?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .x_desc("frame")
        .y_desc("milliseconds, on a log scale")
        .y_label_formatter(&|time| time.to_string())
        .label_style((FONT, 14))
        .draw()?;
    for (((name, worst), times), colour) in row.figures.iter().zip(&row.series).zip([OURS, THEIRS])
    {
        let style: ShapeStyle = colour.stroke_width(2);
        chart
            .draw_series(LineSeries::new(times.iter().copied().enumerate(), style))?
            .label(format!("{name}: worst frame {} ms", three_digits(*worst)))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperRight)
        .label_font((FONT, 16))
        .background_style(WHITE)
        .draw()?;
    Ok(canvas.present()?)
}
