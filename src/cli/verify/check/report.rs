//! A model's verdict, in words or as JSON.

use std::io::{self, Write};

use diarchy::models::{About, Counterexample, Report, Step, Verdict, Violation};
use indicatif::HumanCount;
use itertools::Itertools;
use serde_json::json;

pub fn to_json(about: &About, report: &Report) -> serde_json::Value {
    let properties = report.properties.iter();
    let properties = properties.map(|(name, verdict)| json!({"name": name, "verdict": verdict}));
    let found = report.counterexample.as_ref();
    json!({
        "model": about.name,
        "verdict": report.verdict,
        "states": report.states,
        "seconds": report.elapsed.as_secs_f64(),
        "properties": properties.collect_vec(),
        "trace_steps": found.map(|it| it.steps.len()),
        "trace_is_shortest": found.map(|it| it.shortest),
        "trace": found.map(|it| it.steps.iter().map(Step::sentence).collect_vec()),
        "violation": found.map(|it| &it.violation),
        "collision_chance": report.collision_chance(),
    })
}

pub fn describe(about: &About, report: &Report, out: &mut impl Write) -> io::Result<()> {
    let (states, seconds) = (HumanCount(report.states), report.elapsed.as_secs_f64());
    writeln!(out, "{}: {} ({states} states, {seconds:.1} s)", about.name, report.verdict)?;
    writeln!(out, "  scope: {}", about.scope)?;
    let groups = [
        ("holds", Verdict::Holds, false),
        ("reached", Verdict::Holds, true),
        ("violated", Verdict::Violated, false),
        ("never reached, so the model proves too little", Verdict::Violated, true),
        ("not known", Verdict::CutOff, false),
    ];
    for (label, verdict, witnesses) in groups {
        let names =
            report.those(verdict).iter().filter(|it| it.is_witness() == witnesses).join(" ");
        if !names.is_empty() {
            writeln!(out, "  {label}: {names}")?;
        }
    }
    if report.verdict == Verdict::CutOff {
        writeln!(out, "  this is no pass: raise --timeout, or lower a --bound")?;
    }
    if report.collision_chance() > 1e-4 {
        let percent = 100.0 * report.collision_chance();
        writeln!(out, "  chance that a hash collision hid a state: {percent:.2}%")?;
    }
    if let Some(Counterexample { violation, steps, shortest }) = &report.counterexample {
        let which = if *shortest { "a shortest" } else { "perhaps not the shortest" };
        writeln!(out, "  counterexample ({which}):")?;
        describe_steps(steps, std::slice::from_ref(violation), out)?;
    }
    writeln!(out)
}

pub fn describe_steps(
    steps: &[Step],
    broken: &[Violation],
    out: &mut impl Write,
) -> io::Result<()> {
    for (number, step) in (1..).zip(steps) {
        writeln!(out, "  {number:>3}. {}", step.sentence())?;
    }
    if broken.is_empty() {
        writeln!(out, "  no property is broken")?;
    }
    broken.iter().try_for_each(|it| writeln!(out, "  {} is broken: {}", it.property, it.sentence))
}
