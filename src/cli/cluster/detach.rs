//! `diarchy detach`

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::bail;
use diarchy::client::{Client, Report};

use crate::cli::outcome::Outcome;
use crate::cli::printing::{Records, answer_no};

const PATIENCE: Duration = Duration::from_secs(30);

/// Stop keeping outputs for a stage that is gone. A stage that still runs attaches itself again.
#[derive(clap::Args)]
pub struct Detach {
    /// The upstream's cluster folder, with its node key
    dir: PathBuf,
    /// The stage's name, as `diarchy status DIR` shows it
    stage: String,
}

impl Detach {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let client = Client::connect_as_operator(&self.dir)?.with_timeout(PATIENCE);
        let Some(stages) = stages(&client.status()?) else {
            return answer_no("the cluster has no sequencer; see `diarchy status`");
        };
        if !stages.contains(&self.stage) {
            let remedy = match &stages[..] {
                [] => {
                    "nothing is attached; give the folder of the upstream, not the stage's".into()
                }
                _ => format!("choose one of {}", stages.join(", ")),
            };
            bail!("no stage named {:?} consumes this cluster\n  remedy: {remedy}", self.stage);
        }
        match client.detach(&self.stage) {
            Ok(_) | Err(diarchy::client::Error::OrderInDoubt) => {}
            Err(error) => return answer_no(error),
        }
        let since = Instant::now();
        while self::stages(&client.status()?).is_none_or(|stages| stages.contains(&self.stage)) {
            if since.elapsed() > PATIENCE {
                return answer_no("the stage is still attached; if it is running, stop it first");
            }
            thread::sleep(Duration::from_millis(50));
        }
        let mut out = Records::new();
        out.text("detached", self.stage.as_bytes())?;
        out.flush()?;
        Ok(Outcome::Yes)
    }
}

fn stages(report: &Report) -> Option<Vec<String>> {
    Some(report.sequencer()?.stage.downstream.iter().map(|it| it.name.clone()).collect())
}
