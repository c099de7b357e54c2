//! Checks a layout of your own: `cargo run --release --example own_model`.
//!
//! Here two nodes share the main site, the third is a standby elsewhere, and the sequencer is also
//! the processor.

use std::process::ExitCode;

use diarchy::{
    models::{Bounds, Budget, Control, Lane, Properties, Property, Scope, ScopeError, Verdict},
    protocol::Term,
};

fn main() -> Result<ExitCode, ScopeError> {
    let standby = Lane { standby: true, ..Lane::new("remote", "slough") };
    let nodes = vec![Lane::new("main1", "london"), Lane::new("main2", "london"), standby];
    let mut scope = Scope::new("london", "A failover with one command.", nodes).established();
    scope.settings.classic_layout = true;
    scope.bounds = Bounds { terms: Term(2), entries: 1, crashes: Budget::Any, ..Bounds::default() };
    // Without witnesses, a scope in which nothing can happen would hold too.
    scope.expects = Properties::of(&[Property::CommandCommits, Property::SecondTermCommits]);

    let report = scope.model()?.check(&Control::default());
    for (property, verdict) in &report.properties {
        println!("{verdict:<9} {property}");
    }
    if let Some(counterexample) = &report.counterexample {
        for (number, step) in (1..).zip(&counterexample.steps) {
            println!("{number}. {}", step.sentence());
        }
        println!("{}", counterexample.violation);
    }
    println!("{} after {} states", report.verdict, report.states);
    Ok(if report.verdict == Verdict::Holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
