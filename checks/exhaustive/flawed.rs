//! Each check can fail, and says how in few steps.

use std::sync::Arc;

use diarchy::{
    models::{Control, Position, Property, Route, Trace, Verdict},
    protocol::Term,
};

use crate::model;

/// The model breaks all that it should, and its shortest counterexample replays to `sentence`.
fn fails(name: &str, steps: usize, sentence: &str) {
    let model = model(name, &[]);
    let report = model.check(&Control::new(2, None));
    assert_eq!(report.verdict, Verdict::Violated);
    assert!(report.those(Verdict::Violated).includes(model.about().breaks), "{report:?}");
    let found = report.counterexample.unwrap();
    assert_eq!((found.steps.len(), &*found.violation.sentence), (steps, sentence));
    assert!(found.shortest);

    let replay = Trace::new(model.about(), &found.steps).replay(&*model).unwrap();
    assert_eq!(replay.steps, found.steps);
    let broken = |at: &Arc<dyn Position>| {
        at.findings().into_iter().any(|it| it.violation.as_ref() == Some(&found.violation))
    };
    assert_eq!(replay.positions.iter().position(broken), Some(steps));
}

#[test]
fn naive_pre_vote() {
    fails("naive-pre-vote", 6, "b1 and c1 are both candidates in term 2");
}

#[test]
fn naive_veto() {
    let sentence =
        "nobody stands: b1 is vetoed for more faults, and c1 for a lower txid, in every round";
    fails("naive-veto", 6, sentence);
}

#[test]
fn naive_resize() {
    fails("naive-resize", 16, "a1 and b1 are both sequencer of term 2");
}

#[test]
fn naive_all_ack() {
    let sentence = "entry 1:1 is on the disks of a1 and b1, but b1 waits for ever for the dead b2";
    fails("naive-all-ack", 4, sentence);
}

#[test]
fn lying_disk() {
    fails("lying-disk", 3, "b1 commits entry 1:3, which the in-sync b1 has never had on disk");
}

#[test]
fn forgotten_term() {
    fails("forgotten-term", 11, "b1 and a1 are both candidates in term 2");
}

#[test]
fn forgotten_vote() {
    fails(
        "forgotten-vote",
        1,
        "c1 restarts against the guard term-rises: a node's term never falls",
    );
}

#[test]
fn forged_ack() {
    fails("forged-ack", 6, "b1 commits entry 1:2, which the in-sync c1 has never had on disk");
}

#[test]
fn wrong_site() {
    let sentence =
        "a1 commits entry 1:2 on the disks of a1 and a2, which span 1 of the 2 sites needed";
    fails("wrong-site", 6, sentence);
}

#[test]
fn lost_timer() {
    let sentence =
        "with the links b1-c1 and no more faults, b1 reaches a quorum, yet nothing commits";
    fails("lost-timer", 4, sentence);
}

#[test]
fn without_its_flaw_a_flawed_model_holds() {
    for name in ["lying-disk", "forgotten-term", "forged-ack", "wrong-site", "lost-timer"] {
        let mut scope = diarchy::models::scope(name).unwrap();
        (scope.flaw, scope.expects) = (None, std::mem::take(&mut scope.breaks));
        let report = scope.model().unwrap().check(&Control::default());
        assert_eq!(report.verdict, Verdict::Holds, "{name}");
    }
}

#[test]
fn a_forgotten_term_gives_two_sequencers() {
    let start = model("forgotten-term", &[]).start();
    let Route::Found(steps) = start.shortest(Property::SingleLeader.into(), &Control::default())
    else {
        panic!("no route");
    };
    let end = steps.iter().fold(start, |at, step| at.take(&step.choice.name).unwrap().1);
    let sequencers =
        end.nodes().into_iter().filter(|it| (it.role, it.term) == ("sequencer", Term(2)));
    assert_eq!(sequencers.map(|it| it.name).collect::<Vec<_>>(), ["a1", "b1"]);
    let violation = end.findings().remove(0).violation.unwrap();
    assert_eq!(violation.sentence, "b1 and a1 are both sequencer of term 2");
    assert_eq!(violation.blame, ["b1", "a1"]);
}

/// The search for a shortest path has a reduction of its own. This one has none.
#[test]
fn no_path_is_shorter_than_the_shortest() {
    fn breaks_within(at: &dyn Position, steps: usize) -> bool {
        let goes_on = |name: &str| breaks_within(&*at.take(name).unwrap().1, steps - 1);
        at.findings().iter().any(|it| it.violation.is_some())
            || steps > 0 && at.choices().iter().any(|choice| goes_on(&choice.name))
    }
    for name in ["forged-ack", "wrong-site"] {
        let start = model(name, &[]).start();
        assert!(!breaks_within(&*start, 5) && breaks_within(&*start, 6), "{name}");
    }
}
