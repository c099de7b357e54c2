//! Writes the figures into the docs, as a table and a plot.

use std::path::Path;
use std::time::Duration;
use std::{fmt, fs, thread};

use anyhow::Context;
use itertools::Itertools;
use plotters::prelude::*;

pub const DELAYS: [Duration; 3] =
    [Duration::from_micros(150), Duration::from_millis(1), Duration::from_millis(5)];
pub const STAGES: [usize; 3] = [1, 2, 4];

/// The part of the page that is replaced.
const MARKS: [&str; 2] = ["<!-- latency -->\n", "<!-- /latency -->"];

const SPLIT: RGBColor = RGBColor(0, 114, 178);
const CLASSIC: RGBColor = RGBColor(230, 159, 0);

/// In milliseconds.
#[derive(Clone, Copy)]
pub struct Latency {
    p50: f64,
    p99: f64,
}

pub struct Row {
    pub delay: Duration,
    pub stages: usize,
    pub split: Latency,
    pub classic: Latency,
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

impl Latency {
    pub fn of(mut samples: Vec<Duration>) -> Self {
        samples.sort();
        let at =
            |percent: usize| milliseconds(samples[(samples.len() * percent).div_ceil(100) - 1]);
        Self { p50: at(50), p99: at(99) }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { delay, stages, split, classic } = self;
        write!(f, "| {} | {stages} ", milliseconds(*delay))?;
        for Latency { p50, p99 } in [split, classic] {
            write!(f, "| {p50:.2} | {p99:.2} ")?;
        }
        write!(f, "| {:.2} | {:.2} |", classic.p50 - split.p50, split.p50 / classic.p50)
    }
}

pub fn publish(rows: &[Row]) -> anyhow::Result<()> {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    plot(rows, &docs.join("pipeline-latency.svg"))?;
    let path = docs.join("pipelines.md");
    let mut page = fs::read_to_string(&path)?;
    let [start, end] = MARKS.map(|mark| page.find(mark).context("the page has lost its marks"));
    page.replace_range(start? + MARKS[0].len()..end?, &table(rows)?);
    fs::write(&path, page)?;
    println!("wrote the table and the plot of {}", path.display());
    Ok(())
}

fn table(rows: &[Row]) -> anyhow::Result<String> {
    let at = |delay, stages| rows.iter().find(|row| (row.delay, row.stages) == (delay, stages));
    let pairs =
        STAGES.iter().filter_map(|&it| at(DELAYS[1], it).zip(at(DELAYS[2], it))).collect_vec();
    let slopes = |layout: fn(&Row) -> Latency| {
        let slope = |&(near, far): &(&Row, &Row)| {
            (layout(far).p50 - layout(near).p50) / milliseconds(far.delay - near.delay)
        };
        pairs.iter().map(|pair| format!("{:.1}", slope(pair))).join(", ")
    };
    let near = at(DELAYS[0], 2).context("a row is missing")?;
    let processor = fs::read_to_string("/proc/cpuinfo")?;
    let processor =
        processor.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    Ok(format!(
        "Times in milliseconds, on {} cores of {}:\n\n\
         | one-way delay | stages | split p50 | split p99 | classic p50 | classic p99 | p50 saved | split / classic |\n\
         | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n{}\n\n\
         From 1 ms to 5 ms, the median for 1, 2 and 4 stages grows by {} times the added delay when\n\
         split, and by {} times when classic. At 30 km, two stages save {:.0} µs.\n",
        thread::available_parallelism()?,
        processor.map_or("an unnamed processor", |(_, name)| name),
        rows.iter().join("\n"),
        slopes(|row| row.split),
        slopes(|row| row.classic),
        (near.classic.p50 - near.split.p50) * 1000.0,
    ))
}

fn plot(rows: &[Row], path: &Path) -> anyhow::Result<()> {
    let page = SVGBackend::new(path, (960, 380)).into_drawing_area();
    page.fill(&WHITE)?;
    let panels =
        page.titled("Submit to output: bars are p50, lines reach p99", ("sans-serif", 20))?;
    for (panel, rows) in
        panels.split_evenly((1, DELAYS.len())).iter().zip(rows.chunks(STAGES.len()))
    {
        let all = || rows.iter().flat_map(|row| [row.split, row.classic]);
        let highest = |of: fn(Latency) -> f64| all().map(of).fold(0.0, f64::max);
        // A stray p99 runs off the top, so that it does not flatten the bars.
        let top = 1.1 * highest(|it| it.p99).min(2.0 * highest(|it| it.p50));
        let mut chart = ChartBuilder::on(panel)
            .caption(format!("{} ms one way", milliseconds(rows[0].delay)), ("sans-serif", 17))
            .margin(12)
            .x_label_area_size(40)
            .y_label_area_size(50)
            .build_cartesian_2d(-0.5..STAGES.len() as f64 - 0.5, 0.0..top)?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .x_labels(STAGES.len())
            .y_labels(6)
            .x_label_formatter(&|place| STAGES[place.round() as usize].to_string())
            .label_style(("sans-serif", 15))
            .x_desc("stages")
            .y_desc("ms")
            .draw()?;
        let sides: [fn(&Row) -> Latency; 2] = [|row| row.split, |row| row.classic];
        let layouts = [("split", SPLIT, -0.19, sides[0]), ("classic", CLASSIC, 0.19, sides[1])];
        for (name, colour, shift, layout) in layouts {
            let bars = (0..).zip(rows).map(|(place, row)| (f64::from(place) + shift, layout(row)));
            let bar = |(x, it): (f64, Latency)| {
                Rectangle::new([(x - 0.17, 0.0), (x + 0.17, it.p50)], colour.filled())
            };
            let line = |(x, it): (f64, Latency)| {
                PathElement::new([(x, it.p50), (x, it.p99.min(top))], BLACK)
            };
            chart.draw_series(bars.clone().map(line))?;
            let key = move |(x, y)| Rectangle::new([(x, y - 5), (x + 12, y + 5)], colour.filled());
            chart.draw_series(bars.map(bar))?.label(name).legend(key);
        }
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperLeft)
            .background_style(WHITE)
            .label_font(("sans-serif", 15))
            .draw()?;
    }
    Ok(page.present()?)
}
