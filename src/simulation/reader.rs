//! An actor that follows the outputs, and now and then starts again from some position.

use std::sync::Arc;
use std::time::Duration;

use super::audit::Audit;
use super::{Actor, Birth, Cast, Failure, Reach, Scene};
use crate::client::{Conversation, Reading, Routes, TailState, TailStep};
use crate::service::TailEnd;

struct Reader {
    state: TailState,
    audit: Audit,
    keeps_all: bool,
    /// Until its first turn, in which it may choose a position to resume from.
    unbegun: Option<(Routes, Duration)>,
}

pub(super) fn reader(site: String) -> Cast {
    let make = |Birth { routes, timeout, keeps_all, .. }| -> Box<dyn Actor> {
        let unbegun = Some((Routes::clone(&routes), timeout));
        let state = TailState::new(routes, timeout, Reading { follow: true, ..Reading::default() });
        Box::new(Reader { state, audit: Audit::new(keeps_all), keeps_all, unbegun })
    };
    Cast { name: "a reader".into(), cluster: 0, site, drift: 20, make: Arc::new(make) }
}

impl Actor for Reader {
    fn conversation(&mut self) -> &mut dyn Conversation {
        &mut self.state
    }

    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        let truth = &scene.referee.outputs;
        if let Some((routes, timeout)) = self.unbegun.take()
            && let place = scene.dice.below(2 * truth.len() as u64) as usize
            && let Some(output) = truth.get(place)
        {
            let reading = Reading { after: Some(output.position), follow: true, node: None };
            (self.state, self.audit) =
                (TailState::new(routes, timeout, reading), Audit::after(place));
        }
        loop {
            match self.state.step() {
                TailStep::Page(page) => {
                    let count = self.audit.check("a reader", &page, &scene.referee.outputs)?;
                    scene.referee.reached.add(Reach::OutputRead, count);
                    scene.restart |= !scene.is_calm && scene.dice.percent(8);
                }
                TailStep::Waiting => return Ok(()),
                TailStep::Failed(TailEnd::Gone { .. }) if !self.keeps_all => {
                    scene.referee.reached.note(Reach::OutputsGone);
                    scene.restart = true;
                    return Ok(());
                }
                end => return Err(Failure::new("outputs", format!("a reader stops with {end:?}"))),
            }
        }
    }

    fn is_content(&self, scene: &Scene) -> bool {
        self.audit.has_read(scene.referee.outputs.len())
    }
}
