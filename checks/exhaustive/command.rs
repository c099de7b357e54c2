//! `diarchy check`, as scripts see it.

use std::process::Command;

use serde_json::{Value, json};

/// The exit code, standard output and standard error.
pub fn check(arguments: &[&str]) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_diarchy")).arg("check").args(arguments).output();
    let (output, text) = (output.unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

pub fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn holds_is_0_violated_is_1_and_cut_off_is_3() {
    let cases: [(&[&str], _, _); 3] = [
        (&["recovers-election"], 0, "holds"),
        (&["naive-pre-vote"], 1, "violated"),
        (&["bursts", "--bound", "entries=99", "--timeout", "50ms", "--threads", "1"], 3, "cut-off"),
    ];
    for (arguments, code, verdict) in cases {
        let (actual, out, _) = check(&[arguments, &["--json"]].concat());
        let [report] = &lines(&out)[..] else { panic!("{out}") };
        assert_eq!((actual, &report["verdict"]), (code, &json!(verdict)));
        assert_eq!(
            (&report["model"], &report["properties"][0]["verdict"]),
            (&json!(arguments[0]), &json!(verdict))
        );
        assert!(report["states"].is_u64() && report["seconds"].is_f64());
        assert_eq!(report["trace_steps"], if code == 1 { json!(6) } else { Value::Null });
    }
}

#[test]
fn a_violation_is_numbered_steps_in_plain_words() {
    let (code, out, _) = check(&["naive-pre-vote", "recovers-election"]);
    assert_eq!(code, 1);
    assert!(
        out.contains("    6. c1 gets Approve from b1; it has a majority, so stands in term 2\n")
    );
    assert!(out.contains("no-split-vote is broken: b1 and c1 are both candidates in term 2\n"));
    assert!(out.contains("recovers-election: holds ("), "{out}");
}

#[test]
fn models_run_side_by_side_and_report_in_the_order_given() {
    let names = ["failover", "naive-veto", "snapshot", "naive-veto", "recovers-election"];
    let (code, out, _) = check(&[&names[..], &["--json", "--threads", "2"]].concat());
    let reported: Vec<_> = lines(&out).iter().map(|line| line["model"].clone()).collect();
    assert_eq!((code, json!(reported)), (1, json!(names)));
}

#[test]
fn the_list_has_every_model() {
    let listed = lines(&check(&["--list", "--json"]).1);
    assert_eq!(listed.len(), diarchy::models::all().len());
    let fields = |name: &str| {
        let line = listed.iter().find(|line| line["model"] == name).unwrap();
        json!([line["flawed"], line["quick"], line["nodes"]])
    };
    assert_eq!(fields("failover"), json!([false, true, 3]));
    assert_eq!(fields("five-nodes"), json!([false, false, 5]));
    assert_eq!(fields("naive-resize"), json!([true, false, 7]));
    assert_eq!(check(&["--list"]).1.lines().count(), listed.len());
}

#[test]
fn a_saved_trace_replays() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let file = path.to_str().unwrap();
    assert_eq!(check(&["forged-ack", "--bound", "crashes=1", "--trace-out", file]).0, 1);
    let (code, out, _) = check(&["--replay", file]);
    assert!(code == 1 && out.contains("all-ack-before-commit is broken"), "{out}");

    let saved = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, saved.replace("a1.propose", "a1.crash")).unwrap();
    let (code, _, error) = check(&["--replay", file]);
    assert!(code == 2 && error.contains("no longer applies"), "{error}");
}

#[test]
fn bad_usage_is_2_with_the_remedy_before_any_search() {
    let cases: [(&[&str], _); 7] = [
        (&["failover", "failovr"], "the models are cold-start, "),
        (&["failover", "--bound", "term=3"], "the bounds are terms=2 "),
        (&["failover", "--bound", "crashes=many"], "0 to 255, or any"),
        (&["failover", "--bound", "timers=silence,x"], "choose from silence, "),
        (&["naive-veto", "--bound", "terms=3"], "fixed size"),
        (&["forged-ack", "--trace-out", "no/such/trace"], "there is no folder no/such"),
        (&["--replay", "no-such-trace"], "cannot replay no-such-trace"),
    ];
    for (arguments, remedy) in cases {
        let (code, out, error) = check(arguments);
        assert!(code == 2 && out.is_empty() && error.contains(remedy), "{error}");
    }
}
