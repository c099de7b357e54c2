//! Tests an application in any language, on its user's own messages.
//!
//! All that a cluster can do to an application is to run it again, later and elsewhere, and to move
//! its state through snapshots. So each seed runs one copy undisturbed, does all that to another,
//! and compares what they give.

mod diagnosis;
mod replica;
mod script;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;

pub use self::diagnosis::Finding;
use self::replica::{Host, Results, play};
use self::script::Script;
use crate::service;

/// A clock that is read in whole seconds has moved on after this.
const CLOCK_STEP: Duration = Duration::from_millis(1100);

/// A program, and what it is tested with.
pub struct Program {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// How long it may be silent on a message.
    pub patience: Duration,
    /// Its `app_settings`, as JSON.
    pub settings: String,
    /// Each with the number of its line. There must be one at the least.
    pub messages: Vec<(u64, Bytes)>,
    /// The clients who send them, each once and with a name that could be granted. Likewise.
    pub senders: Vec<String>,
}

/// What a sweep of seeds comes to. It ends at the first that fails.
#[derive(Debug, Default)]
pub struct Verdict {
    pub runs: u64,
    pub messages: u64,
    /// How many of the lines were ever drawn.
    pub lines_drawn: usize,
    pub finding: Option<Finding>,
}

/// What the threads of a sweep share.
struct Progress {
    seeds: Range<u64>,
    is_drawn: Vec<bool>,
    verdict: Verdict,
}

impl Program {
    /// Fails if the program cannot start, or refuses its settings. `each` is called for every seed.
    pub fn sweep(
        &self,
        seeds: Range<u64>,
        threads: usize,
        each: impl Fn() + Sync,
    ) -> Result<Verdict, service::Failure> {
        replica::spawn(self, Host::Watched)?;
        let is_drawn = vec![false; self.messages.len()];
        let progress = Mutex::new(Progress { seeds, is_drawn, verdict: Verdict::default() });
        thread::scope(|scope| {
            for _ in 0..threads.max(1) {
                scope.spawn(|| self.work(&progress, &each));
            }
        });
        let Progress { is_drawn, verdict, .. } = &mut *lock(&progress);
        verdict.lines_drawn = is_drawn.iter().filter(|&&it| it).count();
        if let Some(finding) = &verdict.finding {
            finding.show_crash(self);
        }
        Ok(std::mem::take(verdict))
    }

    /// While one seed's results wait for the clock to move on, the next seeds' are made.
    fn work(&self, progress: &Mutex<Progress>, each: &impl Fn()) {
        let mut waiting = VecDeque::<(Instant, Script, Results)>::new();
        loop {
            let is_ripe = waiting.front().is_some_and(|(made, ..)| made.elapsed() >= CLOCK_STEP);
            let next = if is_ripe { None } else { lock(progress).seeds.next() };
            if let Some(seed) = next {
                let script = Script::draw(seed, self.messages.len());
                let expected = play(self, &script, Host::First, &[]);
                waiting.push_back((Instant::now(), script, expected));
                continue;
            }
            let Some((made, script, expected)) = waiting.pop_front() else { return };
            if script.seed() >= lock(progress).seeds.end {
                continue;
            }
            thread::sleep(CLOCK_STEP.saturating_sub(made.elapsed()));
            let finding = diagnosis::compare(self, &script, &expected);
            lock(progress).add(&script, finding);
            each();
        }
    }
}

impl Progress {
    fn add(&mut self, script: &Script, finding: Option<Finding>) {
        self.verdict.runs += 1;
        for step in script.steps() {
            self.verdict.messages += 1;
            self.is_drawn[step.message] = true;
        }
        if finding.is_some() && script.seed() < self.seeds.end {
            (self.seeds.end, self.verdict.finding) = (script.seed(), finding);
        }
    }
}

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().expect("nothing panics while it holds the lock")
}
