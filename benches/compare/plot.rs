//! Draws the headline figures as bars.

use anyhow::Result;
use plotters::prelude::*;

use crate::support::report::{docs, number, save};

const OURS: RGBColor = RGBColor(0, 114, 178);
const PEER: RGBColor = RGBColor(150, 150, 150);

/// Where the bars begin, to the right of the longest name.
const LEFT: i32 = 220;

type Panel<'a> = (&'a str, [f64; 4]);

/// One panel for each measure, each with its own scale from zero. The first system is ours.
pub fn bars(file: &str, systems: [String; 4], panels: &[Panel]) -> Result<()> {
    let mut svg = String::new();
    draw(&mut svg, &systems, panels)?;
    save(docs(file), svg)
}

fn draw(svg: &mut String, systems: &[String], panels: &[Panel]) -> Result<()> {
    let page = SVGBackend::with_string(svg, (760, 145 * panels.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    for (area, (title, figures)) in page.split_evenly((panels.len(), 1)).iter().zip(panels) {
        let text =
            |text: &str, at, size| area.draw(&Text::new(text.to_owned(), at, ("sans-serif", size)));
        text(title, (12, 10), 19)?;
        let longest = figures.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        for (row, (system, figure)) in systems.iter().zip(figures).enumerate() {
            let (top, end) = (36 + 25 * row as i32, LEFT + (450.0 * figure / longest) as i32);
            let colour = if row == 0 { OURS } else { PEER };
            text(system, (12, top + 3), 17)?;
            area.draw(&Rectangle::new([(LEFT, top), (end, top + 19)], colour.filled()))?;
            text(&number(*figure), (end + 8, top + 3), 17)?;
        }
    }
    Ok(page.present()?)
}
