//! An actor that follows the outputs, and now and then starts again from some position.

use std::sync::Arc;
use std::time::Duration;

use crate::client::{Conversation, Reading, Routes, TailState, TailStep};
use crate::service::{Output, TailEnd, Topics};
use crate::simulation::checks::outputs::OutputCheck;
use crate::simulation::{Actor, Birth, Cast, Dice, Failure, Reach, Scene};

struct Reader {
    state: TailState,
    output_check: OutputCheck,
    keeps_all: bool,
    /// Until its first turn, in which it may choose a position to resume from.
    unbegun: Option<(Routes, Duration)>,
}

pub fn reader(site: String) -> Cast {
    let make = |Birth { routes, timeout, keeps_all, .. }| -> Box<dyn Actor> {
        let unbegun = Some((Routes::clone(&routes), timeout));
        let state = TailState::new(routes, timeout, Reading { follow: true, ..Reading::default() });
        Box::new(Reader { state, output_check: OutputCheck::new(keeps_all), keeps_all, unbegun })
    };
    Cast { name: "a reader".into(), cluster: 0, site, drift: 20, make: Arc::new(make) }
}

/// Prefixes of some topics so far, and one that may never match.
fn draw_topics(dice: &mut Dice, outputs: &[Output]) -> Topics {
    let mut prefixes = vec!["none/"];
    for _ in 0..dice.below(3).min(outputs.len() as u64) {
        let topic = &outputs[dice.below(outputs.len() as u64) as usize].topic;
        let length = topic.len().saturating_sub(dice.below(2) as usize);
        prefixes.push(&topic[..topic.floor_char_boundary(length)]);
    }
    Topics::new(prefixes).expect("they are few, and parts of topics")
}

impl Actor for Reader {
    fn conversation(&mut self) -> &mut dyn Conversation {
        &mut self.state
    }

    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        let truth = scene.oracle.outputs();
        if let Some((routes, timeout)) = self.unbegun.take() {
            let place = scene.dice.below(2 * truth.len() as u64 + 1) as usize;
            let after = truth.get(place).map(|output| output.position);
            let check =
                after.map_or(OutputCheck::new(self.keeps_all), |_| OutputCheck::after(place));
            let topics = scene.dice.percent(40).then(|| draw_topics(scene.dice, truth));
            let state =
                TailState::new(routes, timeout, Reading { after, follow: true, node: None });
            (self.state, self.output_check) =
                (state.with_topics(topics.clone()), check.with_topics(topics));
        }
        loop {
            match self.state.step() {
                TailStep::Page(page) => {
                    let count =
                        self.output_check.check("a reader", &page, scene.oracle.outputs())?;
                    scene.oracle.tally(Reach::OutputRead, count);
                    scene
                        .oracle
                        .tally(Reach::OutputPassedOver, self.output_check.take_passed_over());
                    scene.restart |= !scene.is_calm && scene.dice.percent(8);
                }
                TailStep::Waiting => return Ok(()),
                TailStep::Failed(TailEnd::Gone { .. }) if !self.keeps_all => {
                    scene.oracle.note(Reach::OutputsGone);
                    scene.restart = true;
                    return Ok(());
                }
                end => return Err(Failure::new("outputs", format!("a reader stops with {end:?}"))),
            }
        }
    }

    fn is_content(&self, scene: &Scene) -> bool {
        self.output_check.has_read(scene.oracle.outputs().len())
    }
}
