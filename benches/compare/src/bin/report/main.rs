//! Reads rows on standard input, prints them as tables, and draws the charts into the given folder.

mod charts;
#[path = "../../results.rs"]
mod results;
mod targets;

use std::error::Error;
use std::path::PathBuf;

use results::Row;

const ALLOCATORS: [&str; 2] = ["system", "mimalloc"];

impl Row {
    /// The peer's figure over ebbpool's: above 1, ebbpool is the faster or the smaller.
    fn advantage(&self, peer: &str) -> Option<f64> {
        let (_, theirs) = self.figures.iter().find(|(name, _)| name == peer)?;
        Some(theirs / self.figures[0].1)
    }
}

fn find<'a>(rows: &'a [Row], case: &str, allocator: &str) -> Option<&'a Row> {
    rows.iter().find(|row| row.case == case && row.allocator == allocator)
}

fn three_digits(figure: f64) -> String {
    let decimals: usize = if figure >= 100.0 { 0 } else { 1 + usize::from(figure < 10.0) };
    format!("{figure:.decimals$}")
}

fn print_figures(rows: &[Row]) {
    println!("| Case | Contender | System allocator | mimalloc |\n|---|---|--:|--:|");
    for row in rows.iter().filter(|row| row.allocator == ALLOCATORS[0]) {
        for (index, (name, _)) in row.figures.iter().enumerate() {
            let cell = |allocator: &str| -> String {
                let Some(row) = find(rows, &row.case, allocator) else { return String::new() };
                let ratio: Option<f64> = row.advantage(name).filter(|_| index > 0);
                let ratio =
                    ratio.map_or(String::new(), |ratio| format!(" ({}×)", three_digits(ratio)));
                format!("{} {}{ratio}", three_digits(row.figures[index].1), row.unit)
            };
            let case: &str = if index == 0 { &row.case } else { "" };
            println!(
                "| {case} | {} | {} |",
                name.replace('<', "&lt;"),
                ALLOCATORS.map(cell).join(" | ")
            );
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let rows: Vec<Row> = serde_json::Deserializer::from_reader(std::io::stdin())
        .into_iter()
        .collect::<Result<_, _>>()?;
    targets::print(&rows);
    println!();
    print_figures(&rows);
    if let Some(folder) = std::env::args_os().nth(1).map(PathBuf::from) {
        charts::cases(&rows, &folder.join("cases.svg"))?;
        charts::teardown(&rows, &folder.join("teardown.svg"))?;
    }
    Ok(())
}
