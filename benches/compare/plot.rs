//! Draws the headline figures as bars.

use anyhow::Result;
use plotters::prelude::*;

use crate::report::{docs, number};

const OURS: RGBColor = RGBColor(0, 114, 178);
const PEER: RGBColor = RGBColor(150, 150, 150);

/// One panel for each measure, each with its own scale from zero. The first system is ours.
pub fn bars(file: &str, systems: [&str; 3], panels: &[(&str, [f64; 3])]) -> Result<()> {
    let path = docs(file);
    let page = SVGBackend::new(&path, (760, 120 * panels.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    for (area, (title, figures)) in page.split_evenly((panels.len(), 1)).iter().zip(panels) {
        let text =
            |text: &str, at, size| area.draw(&Text::new(text.to_owned(), at, ("sans-serif", size)));
        text(title, (12, 10), 19)?;
        let longest = figures.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        for (row, (system, figure)) in systems.into_iter().zip(figures).enumerate() {
            let (top, end) = (36 + 25 * row as i32, 110 + (560.0 * figure / longest) as i32);
            let colour = if row == 0 { OURS } else { PEER };
            text(system, (12, top + 3), 17)?;
            area.draw(&Rectangle::new([(110, top), (end, top + 19)], colour.filled()))?;
            text(&number(*figure), (end + 8, top + 3), 17)?;
        }
    }
    Ok(page.present()?)
}
