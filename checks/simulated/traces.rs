//! A run as a file.

use diarchy::{
    models::{Happening, Recording, StepKind, Trace, TraceError, TraceFile},
    protocol::Index,
};

use crate::drawn;

const SAMPLE: &str = r#"{"format":"diarchy-trace","version":1,"run":{"title":"seed 0","notes":[],"failure":null,
"founding":ROSTER,"settings":SETTINGS,"moments":[
{"micros":0,"node":0,"what":{"start":[7,{"ballot":{"term":0,"vote":null,"lost":null},"base":{"term":0,"index":0},
"term_starts":[],"applied":{"last":{"term":0,"index":0},"roster":ROSTER},"entries":[]},SETTINGS]}},
{"micros":500000,"node":0,"what":{"input":{"Timer":"NoSequencer"}}},
{"micros":500000,"node":0,"what":{"input":"BatchEnd"}},
{"micros":600000,"node":0,"what":"stop"}]}}"#;
const ROSTER: &str = r#"{"members":[{"id":0,"name":"a1","site":"a","address":"a1:1","standby":false,"incarnation":null}],
"voters":1,"in_sync":0,"processor":0,"min_sites":1,"preferred_site":"a","dropped":0,"newest":0}"#;
const SETTINGS: &str = r#"{"timeout":{"secs":0,"nanos":500000000},"recovery_time":{"secs":60,"nanos":0},"min_sites":1,
"classic_layout":false,"resizing":true,"limits":{"batch":1,"window":1,"backlog":1,"cache":1}}"#;

fn sample() -> String {
    SAMPLE.replace("ROSTER", ROSTER).replace("SETTINGS", SETTINGS)
}

fn run(json: &[u8]) -> Recording {
    match TraceFile::from_json(json).unwrap() {
        TraceFile::Run(recording) => *recording,
        TraceFile::Path(_) => panic!("it is no run"),
    }
}

#[test]
fn a_run_is_saved_read_and_told_step_by_step() {
    let (_, recordings) = drawn(2).record();
    let mut json = Vec::new();
    recordings[0].write(&mut json).unwrap();
    let read = run(&json);
    assert!(read == recordings[0]);

    let told: Vec<_> = read.narrate().unwrap().collect();
    assert_eq!(told.len(), read.moments.len());
    assert!(told.iter().any(|it| it.node.role == "sequencer" && it.node.commit > Index::ZERO));
    assert!(told.iter().all(|it| it.findings.is_empty()));
}

#[test]
fn version_1_still_opens() {
    let read = run(sample().as_bytes());
    let kinds: Vec<_> = read.narrate().unwrap().map(|told| told.step.kind).collect();
    assert_eq!(kinds, [StepKind::Local, StepKind::Timer, StepKind::Local, StepKind::Crash]);
}

#[test]
fn a_file_that_is_cut_newer_or_impossible_is_refused() {
    let read = |json: &str| TraceFile::from_json(json.as_bytes());
    assert!(matches!(read(&sample()[..400]), Err(TraceError::Damaged(_))));
    assert!(matches!(
        read(&sample().replace("\"version\":1", "\"version\":2")),
        Err(TraceError::Version(2))
    ));

    let mut unstarted = run(sample().as_bytes());
    unstarted.moments[0].what = Happening::Stop;
    assert!(unstarted.narrate().err().unwrap().to_string().contains("step 2"));

    let path = Trace { model: "naive-veto".into(), bounds: Vec::new(), actions: Vec::new() };
    assert_eq!(read(&path.to_json()).unwrap(), TraceFile::Path(path));
}
