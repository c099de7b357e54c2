//! The simpler rules that the design starts from. Each model is expected to fail, and shows why
//! the core has the rule that it has. None of them runs the core.

mod all_ack;
mod pre_vote;
mod resize;

use std::sync::Arc;
use std::time::Instant;

use super::model::{At, Narrated};
use super::{
    About, Choice, Control, Counterexample, Guide, Lane, Letter, Model, Position, Property, Report,
    Step, StepKind, run,
};

pub fn all() -> Vec<Arc<dyn Model>> {
    vec![
        naive(pre_vote::PreVote::equals()),
        naive(pre_vote::PreVote::rivals()),
        naive(resize::Resize::new()),
        naive(all_ack::AllAck::new()),
    ]
}

fn naive(rules: impl Narrated) -> Arc<dyn Model> {
    Arc::new(Naive(Arc::new(rules)))
}

struct Naive<S>(Arc<S>);

impl<S: Narrated> Model for Naive<S> {
    fn about(&self) -> &About {
        self.0.about()
    }

    fn guide(&self) -> Guide {
        self.0.guide()
    }

    fn start(&self) -> Arc<dyn Position> {
        Arc::new(At::start(&self.0))
    }

    fn check(&self, control: &Control) -> Report {
        let (about, began, start) = (self.about(), Instant::now(), At::start(&self.0));
        let search = run::breadth_first(&self.0, self.0.start(), about.goal(), control);
        let path = search.path.as_ref();
        let counterexample = path.map(|path| Counterexample::new(&start, path, about.breaks, true));
        Report::new(about, &search, counterexample, began)
    }
}

/// A node's site is the first letter of its name.
fn about(name: &str, scope: &str, nodes: &[&str], breaks: Property) -> About {
    let lane = |name: &&str| Lane { name: (*name).into(), site: name[..1].into(), standby: false };
    About {
        name: name.into(),
        scope: scope.into(),
        changed_bounds: Vec::new(),
        nodes: nodes.iter().map(lane).collect(),
        properties: breaks.into(),
        breaks: breaks.into(),
        quick: false,
    }
}

/// `covers` is what may happen in it.
fn guide(covers: &[&str]) -> Guide {
    Guide::new(covers, &["the real core: this model runs only the naive rule"])
}

fn letter(from: &str, to: &str, kind: &'static str) -> Letter {
    Letter { from: from.into(), to: to.into(), kind, label: kind.into(), words: kind.into() }
}

/// A step that has had no outcome yet.
fn step(node: &str, kind: StepKind, name: &str, words: String) -> Step {
    Step {
        choice: Choice { name: format!("{node}.{name}"), node: node.into(), words },
        kind,
        delivered: None,
        sent: Vec::new(),
        outcomes: Vec::new(),
    }
}

fn delivery(letter: Letter) -> Step {
    let Letter { from, to, kind, .. } = &letter;
    let name = format!("{}.{from}", kind.to_lowercase());
    let words = format!("{to} gets {} from {from}", letter.words);
    let step = step(to, StepKind::Delivery, &name, words);
    Step { delivered: Some(letter), ..step }
}
