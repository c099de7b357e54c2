//! Tables of results, and their place in the docs.

use std::path::PathBuf;
use std::{fmt, fs};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::run::is_quick;

pub struct Table(Vec<Vec<String>>);

/// A bound on a figure.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        let rule = headings.iter().map(|_| "---".into()).collect();
        Self(vec![headings.iter().map(|&heading| heading.into()).collect(), rule])
    }

    /// Cells left out at the end are empty.
    pub fn row(&mut self, name: &str, cells: impl IntoIterator<Item = String>) {
        let row = [name.to_owned()].into_iter().chain(cells);
        let row = row.pad_using(self.0[0].len(), |_| String::new()).collect_vec();
        eprintln!("{}", row.join("\t"));
        self.0.push(row);
    }

    fn print(&self) -> String {
        let table: String = self.0.iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
        println!("{table}");
        table
    }

    /// A table that lacks some of its rows is only printed.
    pub fn publish_if(&self, is_whole: bool, part: &str) -> Result<()> {
        if is_whole {
            return self.publish(part);
        }
        self.print();
        Ok(())
    }

    /// Prints it, and puts it between the part's two comments in the docs.
    pub fn publish(&self, part: &str) -> Result<()> {
        let table = self.print();
        let (path, opening) = (docs("benchmarks.md"), format!("<!-- {part} -->\n"));
        let page = fs::read_to_string(&path)?;
        let (before, rest) = page.split_once(&opening).context("the page has no place for it")?;
        let end = rest.find("<!-- end -->").context("its place has no end")?;
        save(path, [before, &opening, &table, &rest[end..]].concat())
    }
}

impl Target {
    pub fn is_met(self, figure: f64) -> bool {
        match self {
            Self::AtLeast(bound) => figure >= bound,
            Self::AtMost(bound) => figure <= bound,
        }
    }

    pub fn verdict(is_met: bool) -> &'static str {
        if is_met { "met" } else { "**missed**" }
    }

    pub fn judge(self, figure: f64) -> String {
        format!("{self}: {}", Self::verdict(self.is_met(figure)))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(f, "≥ {bound}"),
            Self::AtMost(bound) => write!(f, "≤ {bound}"),
        }
    }
}

/// Writes a file of the docs, unless this run's figures say nothing of the product.
pub fn save(path: PathBuf, text: String) -> Result<()> {
    if is_quick() || cfg!(debug_assertions) {
        eprintln!("{} is left as it is: this is a quick run, or a debug build", path.display());
        return Ok(());
    }
    Ok(fs::write(path, text)?)
}

pub fn docs(file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "docs", file].iter().collect()
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let sorted = figures.into_iter().sorted_by(f64::total_cmp).collect_vec();
    sorted[sorted.len() / 2]
}

/// Three significant digits, with commas between thousands.
pub fn number(figure: f64) -> String {
    let magnitude = if figure == 0.0 { 2 } else { figure.log10().floor() as i32 };
    if magnitude < 2 {
        return format!("{figure:.*}", (2 - magnitude).min(3) as usize);
    }
    let unit = 10_f64.powi(magnitude - 2);
    let digits = format!("{:.0}", (figure / unit).round() * unit);
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}
