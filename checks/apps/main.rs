//! The applications that ship, and the replicated state around any application.

mod child;
mod matching;
mod processing;
mod risk;
mod rows;

use diarchy::{
    protocol::Index,
    service::{Application, Outputs},
};

/// The reply and the outputs.
fn apply(application: &mut dyn Application, message: impl AsRef<[u8]>) -> (String, Vec<String>) {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut outputs = Outputs::default();
    outputs.begin(Index(1));
    let reply = application.apply(message.as_ref(), &mut outputs).unwrap();
    (text(&reply), outputs.take(Index(1)).outputs().map(|output| text(&output.bytes)).collect())
}

fn reply(application: &mut dyn Application, message: impl AsRef<[u8]>) -> String {
    apply(application, message).0
}

/// The outputs of all the lines.
fn outputs(application: &mut dyn Application, lines: &str) -> Vec<String> {
    lines.lines().flat_map(|line| apply(application, line).1).collect()
}

fn restored<A: Application + Default>(original: &mut A) -> A {
    let mut copy = A::default();
    copy.restore(&original.snapshot().unwrap().encode().unwrap()).unwrap();
    copy
}
