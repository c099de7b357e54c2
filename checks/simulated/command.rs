//! `diarchy simulate`, as a script would use it.

use std::process::Command;

use serde_json::Value;

/// The exit code, and all that it printed.
fn diarchy(arguments: &[&str]) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_diarchy")).args(arguments).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap(), out, errors)
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn two_processes_give_one_digest() {
    let summary = |threads| {
        let (code, out, _) =
            diarchy(&["simulate", "--seeds", "5..15", "--json", "--threads", threads]);
        assert_eq!(code, 0, "{out}");
        lines(&out).pop().unwrap()
    };
    let (one, three) = (summary("1"), summary("3"));
    assert_eq!((&one["runs"], &one["failures"]), (&10.into(), &0.into()));
    for field in ["elections", "simulated_seconds", "seconds"] {
        assert!(one[field].as_f64().unwrap() > 0.0, "{field}");
    }
    assert_eq!(one["digest"].as_str().unwrap(), three["digest"]);
}

#[test]
fn a_failure_names_its_seed_and_leaves_a_trace() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace.json");
    let trace = trace.to_str().unwrap();
    let (code, out, _) =
        diarchy(&["simulate", "--seeds=0..4", "--lying-disks", "--json", "--trace-out", trace]);
    assert_eq!(code, 1);
    let first = &lines(&out)[0];
    assert!(first["seed"].as_u64().unwrap() < 4);
    let (_, out, _) = diarchy(&["replay", trace]);
    assert!(out.contains(&format!("it failed {}", first["property"].as_str().unwrap())), "{out}");
}

#[test]
fn a_saved_failure_that_replay_cannot_judge_is_no_pass() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut run = crate::drawn(2).record().1.remove(0);
    for (failure, code, verdict) in [(None, 0, "holds"), (Some("recovers: stuck"), 1, "failed")] {
        run.failure = failure.map(String::from);
        run.write(std::fs::File::create(&file).unwrap()).unwrap();
        let (exit, out, _) = diarchy(&["replay", "--json", file.path().to_str().unwrap()]);
        assert_eq!((exit, &lines(&out)[0]["verdict"]), (code, &verdict.into()));
    }
}

#[test]
fn an_idle_cluster_elects_once() {
    let (code, out, _) = diarchy(&["simulate", "--seeds=0..1", "--idle=1m", "--json"]);
    assert_eq!((code, &lines(&out)[0]["elections"]), (0, &1.into()));
}

#[test]
fn bad_usage_is_explained() {
    for (argument, remedy) in [
        ("--seeds=7", "such as 0..1000"),
        ("--seeds=7..7", "write 7..8"),
        ("--trace-out=/no/such/folder/trace.json", "create it"),
    ] {
        let (code, _, errors) = diarchy(&["simulate", argument]);
        assert!(code == 2 && errors.contains(remedy), "{errors}");
    }
}
