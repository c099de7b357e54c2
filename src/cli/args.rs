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
    Check(super::verify::check::Check),
    Explore(super::verify::explore::Explore),
    Simulate(super::verify::simulate::Simulate),
    Replay(super::verify::replay::Replay),
    Init(super::cluster::init::Init),
    Node(super::cluster::node::Node),
    Key(super::cluster::key::Key),
    Access(super::cluster::access::Access),
    Demo(super::demo::Demo),
    Submit(super::data::submit::Submit),
    Tail(super::data::tail::Tail),
    Query(super::data::query::Query),
    Status(super::cluster::status::Status),
    History(super::cluster::history::History),
    Load(super::data::load::Load),
    Switchover(super::cluster::switchover::Switchover),
    Member(super::cluster::member::Member),
    Takeover(super::cluster::takeover::Takeover),
    Snapshot(super::cluster::snapshot::Snapshot),
    Skip(super::cluster::skip::Skip),
    Backup(super::cluster::backup::Backup),
    Restore(super::cluster::restore::Restore),
    Detach(super::cluster::detach::Detach),
    Elect(super::data::elect::Elect),
    Leases(super::data::leases::Leases),
    Kv(super::data::kv::Kv),
    Completions(super::completions::Completions),
    Man(super::man::Man),
    #[command(subcommand, hide = true)]
    Helper(super::data::elect::Helper),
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
            Self::Access(access) => access.run(),
            Self::Demo(demo) => demo.run(),
            Self::Submit(submit) => submit.run(),
            Self::Tail(tail) => tail.run(),
            Self::Query(query) => query.run(),
            Self::Status(status) => status.run(),
            Self::History(history) => history.run(),
            Self::Load(load) => load.run(),
            Self::Switchover(switchover) => switchover.run(),
            Self::Member(member) => member.run(),
            Self::Takeover(takeover) => takeover.run(),
            Self::Snapshot(snapshot) => snapshot.run(),
            Self::Skip(skip) => skip.run(),
            Self::Backup(backup) => backup.run(),
            Self::Restore(restore) => restore.run(),
            Self::Detach(detach) => detach.run(),
            Self::Elect(elect) => elect.run(),
            Self::Leases(leases) => leases.run(),
            Self::Kv(kv) => kv.run(),
            Self::Completions(completions) => completions.run(),
            Self::Man(man) => man.run(),
            Self::Helper(helper) => helper.run(),
        }
    }
}
