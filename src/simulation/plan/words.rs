//! A fault in a sentence, for saved traces.

use std::fmt;
use std::time::Duration;

use itertools::Itertools;

use crate::protocol::{Member, NodeId};
use crate::simulation::plan::triggers::Trigger;
use crate::simulation::{Fault, Harm, Target};

impl Fault {
    /// It begins with its time, by which the explorer finds it. `members` give nodes their names.
    pub(crate) fn in_words(&self, members: &[Member]) -> String {
        let (who, lasts) = (self.target.in_words(members), length(self.lasts));
        let rest = |others: &Target| others.in_words(members);
        let what = match &self.harm {
            Harm::Cut(others) => format!("cut {who} off from {} for {lasts}", rest(others)),
            Harm::Mute(others) => format!("drop all from {who} to {} for {lasts}", rest(others)),
            Harm::Deafen(others) => format!("drop all from {} to {who} for {lasts}", rest(others)),
            Harm::Lose(percent) => format!("lose {percent}% of the messages of {who} for {lasts}"),
            Harm::Delay(most) => {
                format!("delay the messages of {who} by up to {} for {lasts}", length(*most))
            }
            Harm::Stall(_) => format!("hold back some kinds of message to {who} for {lasts}"),
            Harm::Flood(count) => format!("propose {count} entries at once to {who}"),
            Harm::PowerCut => format!("cut the power of {who} for {lasts}"),
            Harm::Kill => format!("kill {who} for {lasts}"),
            Harm::Stop => format!("stop {who} cleanly for {lasts}"),
            Harm::Freeze => format!("freeze {who} for {lasts}"),
            Harm::SlowDisk(most) => {
                format!("slow the disk of {who} by up to {} for {lasts}", length(*most))
            }
            Harm::HungDisk => format!("hang the disk of {who} for {lasts}"),
            Harm::FullDisk(left) => format!("leave {left} bytes on the disk of {who} for {lasts}"),
            Harm::FailingDisk => format!("fail writes to the disk of {who} for {lasts}"),
            Harm::Damage => format!("damage a byte on the disk of {who}"),
            Harm::DamageEnd => format!("kill {who} for {lasts}, and damage the end of its log"),
            Harm::RollBack => format!("copy the folder of {who}, and put it back {lasts} later"),
            Harm::Move => format!("kill {who} for {lasts}, and move its folder to another disk"),
            Harm::Wipe => format!("wipe the disk of {who}"),
            Harm::LyingDisk => format!("make the disk of {who} lie about flushes from now on"),
            Harm::Switchover => format!("order a switchover to {who}"),
            Harm::Prefer => format!("prefer the site of {who}"),
            Harm::Waive => format!("waive min_sites on {who}"),
            Harm::Add => format!("add a node to the site of {who}"),
            Harm::Remove => format!("remove {who}"),
            Harm::Replace => format!("replace {who}"),
        };
        format!("at {:.3} s: {what}", self.at.as_secs_f64())
    }
}

impl Target {
    fn in_words(&self, members: &[Member]) -> String {
        let name = |node: NodeId| match members.iter().find(|member| member.id == node) {
            Some(member) => member.name.clone(),
            None => format!("node {}", node.number()),
        };
        match self {
            Self::Node(node) => name(*node),
            Self::AnyMember => "some member".into(),
            Self::Elector => "a member that voted for the sequencer".into(),
            Self::AtNewState(it) => format!("{} (in the next new state)", it.in_words(members)),
            Self::Sequencer => "the sequencer".into(),
            Self::Processor => "the processor".into(),
            Self::Next(trigger) => format!("the next node that {}", deed(*trigger)),
            Self::Several(bits) => {
                let chosen = members.iter().filter(|it| bits >> (it.id.number() % 16) & 1 == 1);
                let names = chosen.map(|member| &member.name).join(", ");
                if names.is_empty() { "several nodes".into() } else { names }
            }
            Self::Nodes => "every node".into(),
            Self::Site(site) => format!("site {site}"),
            Self::Actor(number) => format!("client {number}"),
            Self::Everyone => "everyone".into(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.in_words(&[]))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.in_words(&[]))
    }
}

fn deed(trigger: Trigger) -> &'static str {
    match trigger {
        Trigger::Endorses => "endorses",
        Trigger::Stands => "stands",
        Trigger::Votes => "votes",
        Trigger::IsElected => "is elected",
        Trigger::AppendsRoster => "appends a roster",
        Trigger::HandsOver => "hands over",
        Trigger::Flushes => "flushes",
        Trigger::Commits => "commits",
        Trigger::Restores => "restores a snapshot",
    }
}

fn length(time: Duration) -> String {
    match time.as_secs_f64() {
        3600.0.. => "the rest of the run".into(),
        seconds @ 1.0.. => format!("{seconds:.1} s"),
        seconds => format!("{:.1} ms", 1000.0 * seconds),
    }
}
