//! Prints what a model finds wrong, and fails if it finds nothing. `by_hand models` builds it in
//! place of the whole command line, which takes far longer to compile.

use std::time::Duration;

use diarchy::models::{Control, find};

fn main() {
    let name = std::env::args().nth(1).expect("give the name of a model");
    // The search for the shortest counterexample may be cut off; any will do.
    let control = Control::new(1, Some(Duration::from_secs(60)));
    let report = find(&name, &[]).unwrap().check(&control);
    let found = report.counterexample.expect("the model finds no violation");
    println!("{name}: {}: {}", found.violation.property, found.violation.sentence);
}
