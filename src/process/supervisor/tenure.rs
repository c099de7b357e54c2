//! One run of the program, under one token.

use std::ffi::OsString;
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, ensure};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process, waitpid};

use super::tree::{self, ProcessTree};
use super::watchdog::{Alarm, Deadline, Watchdog};
use super::{Exit, helper, is_request_to_stop};
use crate::client::{Grant, boot_time};

pub struct Tenure {
    tree: ProcessTree,
    watchdog: Watchdog,
    /// As the watchdog knows it.
    grant: Grant,
    ttl: Duration,
    is_frozen: bool,
    /// How the program's first process ended.
    status: Option<WaitStatus>,
    lost: Option<&'static str>,
    /// The signal that asked `elect` to stop.
    asked: Option<i32>,
    /// When to kill whatever is left, even if the lease is still held.
    kill_at: Duration,
}

/// None of the program's processes runs any longer.
pub enum End {
    Lost(&'static str),
    Finished { exit: Exit, failed: bool },
}

impl Tenure {
    pub fn start(command: &[OsString], grant: Grant, ttl: Duration) -> anyhow::Result<Self> {
        tree::adopt_orphans()?;
        let mut gate = helper("gate")?;
        gate.arg(process::id().to_string()).arg("--").args(command);
        gate.env("DIARCHY_TOKEN", grant.token.to_string());
        let program = Pid::from_child(&gate.spawn().context("cannot start the program")?);
        let waited = retry_on_intr(|| waitpid(Some(program), WaitOptions::UNTRACED))?;
        let has_stopped = waited.is_some_and(|(_, status)| status.stopped());
        ensure!(has_stopped, "the program's process ended before it could start");

        let tree = ProcessTree(program);
        let watchdog = Watchdog::start(tree, grant.until, ttl).inspect_err(|_| {
            let _ = kill_process(program, Signal::KILL);
        });
        Ok(Self {
            tree,
            watchdog: watchdog.context("cannot start the watchdog")?,
            grant,
            ttl,
            is_frozen: false,
            status: None,
            lost: None,
            asked: None,
            kill_at: Duration::MAX,
        })
    }

    /// Takes the news of the lease, of the program and of this process's signals.
    pub fn is_over(&mut self, grant: Option<Grant>, signals: impl Iterator<Item = i32>) -> bool {
        self.follow_lease(grant);
        self.follow_children();
        signals.for_each(|signal| self.pass_on(signal));
        boot_time() >= self.kill_at || (self.status.is_some() && self.tree.is_gone())
    }

    pub fn end(mut self) -> End {
        self.kill();
        let exit = self.status.map_or(Exit::Signal(Signal::KILL.as_raw()), |status| {
            let signal = || Exit::Signal(status.terminating_signal().unwrap_or_default());
            status.exit_status().map_or_else(signal, Exit::Code)
        });
        match (self.lost, self.asked, exit) {
            (Some(why), None, _) => End::Lost(why),
            (Some(_), Some(signal), _) => {
                End::Finished { exit: Exit::Signal(signal), failed: true }
            }
            (None, asked, Exit::Signal(signal)) if asked != Some(signal) => {
                End::Finished { exit: Exit::Code(128 + signal), failed: asked.is_none() }
            }
            (None, asked, _) => {
                End::Finished { exit, failed: asked.is_none() && !matches!(exit, Exit::Code(0)) }
            }
        }
    }

    /// A frozen program does no work, so it gets no more time, and makes way for another.
    fn follow_lease(&mut self, grant: Option<Grant>) {
        let grant = grant.filter(|grant| grant.token == self.grant.token);
        if let Some(grant) = grant.filter(|&it| it != self.grant && !self.is_frozen) {
            self.grant = grant;
            self.watchdog.extend(grant.until);
        }
        // The watchdog should have seen to this, but it may be the one that is held up.
        if grant.is_none() || boot_time() >= Deadline::new(self.grant.until, self.ttl).kill_at {
            self.lose(self.why_late(), Duration::ZERO);
        }
    }

    fn follow_children(&mut self) {
        let had_ended = self.status.is_some();
        self.reap();
        // Read after the reaping, so that an end that the watchdog caused is known as such.
        match self.watchdog.alarm().filter(|_| self.lost.is_none()) {
            Some(Alarm::Raised) => self.lose(self.why_late(), Deadline::grace(self.ttl)),
            Some(Alarm::WatchdogDied) => self.lose("its watchdog died", Duration::ZERO),
            None => {}
        }
        if !had_ended && self.status.is_some() && self.kill_at == Duration::MAX {
            self.tree.signal(Signal::TERM);
            self.kill_within(Deadline::grace(self.ttl));
        }
    }

    fn reap(&mut self) {
        for (child, status) in tree::reap() {
            if child != self.tree.0 {
                self.watchdog.on_child(child, status);
            } else if status.stopped() || status.continued() {
                self.is_frozen = status.stopped();
            } else {
                self.status = Some(status);
            }
        }
    }

    /// Asked to stop, it keeps the lease for up to a ttl while the program winds down.
    fn pass_on(&mut self, number: i32) {
        let signal = Signal::from_named_raw(number).expect("it listens for named signals only");
        if !is_request_to_stop(number) {
            let _ = self.status.is_none().then(|| kill_process(self.tree.0, signal));
        } else if self.asked.replace(number).is_none() {
            self.tree.signal(signal);
            self.kill_within(self.ttl);
        } else {
            self.kill_within(Duration::ZERO);
        }
    }

    fn why_late(&self) -> &'static str {
        if self.is_frozen { "the program was frozen" } else { "it was not renewed in time" }
    }

    fn lose(&mut self, why: &'static str, grace: Duration) {
        self.lost.get_or_insert(why);
        self.kill_within(grace);
    }

    fn kill_within(&mut self, time: Duration) {
        self.kill_at = self.kill_at.min(boot_time() + time);
    }

    /// A killed process runs no more of its own code, but may still be in a write. One that the
    /// kernel never lets go is not waited for beyond a ttl.
    fn kill(&mut self) {
        let give_up_at = boot_time() + self.ttl;
        while !self.tree.is_gone() && boot_time() < give_up_at {
            self.tree.signal(Signal::KILL);
            thread::sleep(Duration::from_millis(1));
            self.reap();
        }
    }
}
