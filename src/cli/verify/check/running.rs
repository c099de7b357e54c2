//! Runs models side by side, and shows how far they are.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use diarchy::models::{self, About, Control, Model, Report};
use indicatif::{HumanCount, ProgressBar};
use itertools::Itertools;

/// A model outside the quick set may take some GB.
const MOST_DEEP_AT_ONCE: usize = 2;

/// Hands `each` the reports in the order of `models`. A reduced search gains little from more
/// threads, so they go to different models first.
pub fn check_each(
    models: &[Arc<dyn Model>],
    threads: usize,
    timeout: Option<Duration>,
    mut each: impl FnMut(&About, Report) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let are_quick = models.iter().all(|model| model.about().quick);
    let at_once = if are_quick { threads } else { threads.min(MOST_DEEP_AT_ONCE) };
    let at_once = at_once.min(models.len());
    let order = (0..models.len()).sorted_by_key(|&at| models::start_order(models[at].about()));
    let (waiting, searches) = (Mutex::new(order), Searches::new());
    let next = || waiting.lock().expect("nothing panics under the lock").next();
    searches.shown(|| {
        let (all, (sender, reports)) =
            (Control::new(threads / at_once.max(1), None), mpsc::channel());
        thread::scope(|scope| {
            for sender in std::iter::repeat_n(sender, at_once) {
                let (all, searches, next) = (&all, &searches, &next);
                scope.spawn(move || {
                    while let Some(at) = next() {
                        let report = searches.check(&*models[at], &all.branch(timeout));
                        if sender.send((at, report)).is_err() {
                            return;
                        }
                    }
                });
            }
            let (mut early, mut due) = (BTreeMap::new(), 0);
            let outcome = reports.into_iter().try_for_each(|(at, report)| {
                early.insert(at, report);
                while let Some(report) = early.remove(&due) {
                    searches.spinner.suspend(|| each(models[due].about(), report))?;
                    due += 1;
                }
                Ok(())
            });
            all.stop();
            outcome
        })
    })
}

pub fn with_progress(model: &dyn Model, control: &Control) -> Report {
    let searches = Searches::new();
    searches.shown(|| searches.check(model, control))
}

/// Those that are running, by name.
struct Searches {
    running: Mutex<BTreeMap<String, (Control, Instant)>>,
    spinner: ProgressBar,
}

impl Searches {
    fn new() -> Self {
        Self { running: Mutex::default(), spinner: ProgressBar::new_spinner() }
    }

    fn check(&self, model: &dyn Model, control: &Control) -> Report {
        let running = || self.running.lock().expect("nothing panics under the lock");
        running().insert(model.about().name.clone(), (control.clone(), Instant::now()));
        let report = model.check(control);
        running().remove(&model.about().name);
        report
    }

    /// During `work`, a terminal gets a spinner, and anything else a line now and then.
    fn shown<T>(&self, work: impl FnOnce() -> T) -> T {
        let pause = Duration::from_millis(if self.spinner.is_hidden() { 10_000 } else { 100 });
        let (working, finished) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                while finished.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                    let line = self.line();
                    if self.spinner.is_hidden() && !line.is_empty() {
                        // Progress that cannot be shown is no reason to stop.
                        let _ = writeln!(io::stderr(), "{line}");
                    }
                    self.spinner.set_message(line);
                }
                self.spinner.finish_and_clear();
            });
            let _working = working;
            work()
        })
    }

    fn line(&self) -> String {
        let running = self.running.lock().expect("nothing panics under the lock");
        let mut parts = running.iter().map(|(name, (control, began))| {
            let (states, seconds) = (HumanCount(control.states()), began.elapsed().as_secs());
            format!("{name}: {states} states after {seconds} s")
        });
        parts.join("; ")
    }
}
