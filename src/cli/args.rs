//! The command tree.

use clap::{Parser, Subcommand};

use super::outcome::Outcome;

/// A model-checked replicated log for clusters that span data centres.
#[derive(Parser)]
#[command(name = "diarchy", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    Check(super::check::Check),
    Explore(super::explore::Explore),
    Simulate(super::simulate::Simulate),
    Replay(super::replay::Replay),
    Init(super::init::Init),
    Node(super::node::Node),
    Key(super::key::Key),
    Demo(super::demo::Demo),
    Submit(super::submit::Submit),
    Tail(super::tail::Tail),
    Status(super::status::Status),
    History(super::history::History),
    Load(super::load::Load),
    Switchover(super::switchover::Switchover),
    Member(super::member::Member),
    Takeover(super::takeover::Takeover),
    Snapshot(super::snapshot::Snapshot),
    Backup(super::backup::Backup),
    Restore(super::restore::Restore),
    Detach(super::detach::Detach),
    Elect(super::elect::Elect),
    Leases(super::leases::Leases),
    Completions(super::completions::Completions),
    Man(super::man::Man),
    #[command(subcommand, hide = true)]
    Helper(super::elect::Helper),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Check(check) => check.run(),
            Self::Explore(explore) => explore.run(),
            Self::Simulate(simulate) => simulate.run(),
            Self::Replay(replay) => replay.run(),
            Self::Init(init) => init.run(),
            Self::Node(node) => node.run(),
            Self::Key(key) => key.run(),
            Self::Demo(demo) => demo.run(),
            Self::Submit(submit) => submit.run(),
            Self::Tail(tail) => tail.run(),
            Self::Status(status) => status.run(),
            Self::History(history) => history.run(),
            Self::Load(load) => load.run(),
            Self::Switchover(switchover) => switchover.run(),
            Self::Member(member) => member.run(),
            Self::Takeover(takeover) => takeover.run(),
            Self::Snapshot(snapshot) => snapshot.run(),
            Self::Backup(backup) => backup.run(),
            Self::Restore(restore) => restore.run(),
            Self::Detach(detach) => detach.run(),
            Self::Elect(elect) => elect.run(),
            Self::Leases(leases) => leases.run(),
            Self::Completions(completions) => completions.run(),
            Self::Man(man) => man.run(),
            Self::Helper(helper) => helper.run(),
        }
    }
}
