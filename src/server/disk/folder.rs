//! Has the data folder looked at while the node runs, to keep its stamp fresh and to notice its loss.

use std::path::Path;
use std::time::Duration;

use crate::server::JournalJob;
use crate::service::Condition;

/// So a copy that lacks more than this much of the writing is told from the folder.
const AFTER_A_FLUSH: Duration = Duration::from_millis(100);
const WHEN_IDLE: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct FolderWatch {
    began: Duration,
    has_flushed: bool,
    state: State,
}

#[derive(Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Waiting,
    Inspecting,
    Gone,
}

impl FolderWatch {
    pub(super) fn deadline(&self) -> Option<Duration> {
        let pause = if self.has_flushed { AFTER_A_FLUSH } else { WHEN_IDLE };
        (self.state == State::Waiting).then_some(self.began + pause)
    }

    pub(super) fn job_if_due(&mut self, now: Duration) -> Option<JournalJob> {
        self.deadline().filter(|&due| due <= now)?;
        *self = Self { began: now, has_flushed: false, state: State::Inspecting };
        Some(JournalJob::Inspect)
    }

    pub(super) fn on_flushed(&mut self) {
        self.has_flushed = true;
    }

    pub(super) fn on_inspected(&mut self) {
        self.state = State::Waiting;
    }

    /// No flush ends from here on, so to the core and its peers the disk has hung.
    pub(super) fn on_gone(&mut self, path: &Path) {
        self.state = State::Gone;
        tracing::error!(
            "the data folder {} has been deleted, moved or unmounted, so this node acknowledges \
             nothing more; if no other node has its data, run `diarchy backup` before stopping it; then put the folder back and restart it, or replace it",
            path.display()
        );
    }

    pub(super) fn condition(&self) -> Option<Condition> {
        let cause =
            "acknowledges nothing more: its data folder has been deleted, moved or unmounted";
        let remedy = "if no other node has its data, run `diarchy backup {dir} FILE --node {name}` \
                      before stopping it";
        self.is_gone().then(|| Condition::new("folder_gone", cause, remedy).uncounted())
    }

    pub(super) fn is_gone(&self) -> bool {
        self.state == State::Gone
    }
}
