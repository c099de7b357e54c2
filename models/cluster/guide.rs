//! A scope's bounds and its flaw, in words.

use itertools::Itertools;

use super::{Budget, Cause, Choosing, Flaw, Host, Outcome, Parcel, Watchdog, World};
use crate::models::view::listed;
use crate::models::{Guide, Narrator};
use crate::protocol::{Effect, Event, Message, NodeId, Timer};

impl World {
    pub fn guide(&self) -> Guide {
        let mut guide = Guide::new(
            &["every loss, repeat, delay and reordering of messages"],
            &["other layouts of nodes and sites", "the real disk, network and application"],
        );
        self.describe_bounds(&mut guide);
        self.describe_faults(&mut guide);
        match self.flaw_in_words() {
            Some((cause, remedy)) => guide.flawed(cause, remedy),
            None => guide,
        }
    }

    fn name(&self, node: NodeId) -> String {
        Narrator(&self.everyone).name(node)
    }

    fn names(&self, nodes: &[NodeId], conjunction: &str) -> String {
        nodes.iter().map(|&node| self.name(node)).join(conjunction)
    }

    fn describe_bounds(&self, Guide { covers, leaves_out, .. }: &mut Guide) {
        let bounds = &self.scope.bounds;
        covers.push(format!("terms up to {}", bounds.terms));
        leaves_out.push(format!("term {} and later", bounds.terms + 1));
        let counted = [
            (Budget::Most(bounds.entries), "new command", "new commands", ""),
            (Budget::Most(bounds.rosters), "change", "changes", " of who is in sync or votes"),
            (bounds.crashes, "crash", "crashes", " of each node"),
            (bounds.heartbeats, "heartbeat", "heartbeats", ""),
            (bounds.resends, "resend", "resends", " of entries that a replica lacks"),
            (bounds.overlap, "input", "inputs", " to a node while it flushes"),
            (bounds.bursts, "input", "inputs", " batched with the one before"),
        ];
        let inquiries = (bounds.inquiries, "retry", "retries", " by a node in doubt");
        let inquiries = (!self.scope.rolled_back.is_empty()).then_some(inquiries);
        for (budget, one, many, more) in counted.into_iter().chain(inquiries) {
            match budget {
                Budget::Most(0) if one == "crash" => leaves_out.push(many.into()),
                Budget::Most(0) => leaves_out.push(format!("{many}{more}")),
                Budget::Most(1) => covers.push(format!("one {one}{more}")),
                Budget::Most(most) => covers.push(format!("up to {most} {many}{more}")),
                Budget::Any => covers.push(format!("any number of {many}{more}")),
            }
        }
        let (choice, gap) = choosing(bounds.endorse);
        covers.push(choice.into());
        leaves_out.extend(gap.map(String::from));
        covers.extend(bounds.timers.iter().map(|&timer| watchdog(timer).into()));
        let others = if bounds.timers.is_empty() { "the" } else { "the other" };
        leaves_out.push(format!("{others} timeouts for slow replicas, disks and handovers"));
        let choices = [
            (bounds.snapshots, "snapshots"),
            (bounds.echoes, "late Acks for entries that committed before the first state"),
        ];
        for (is_covered, words) in choices {
            if is_covered { covers.push(words.into()) } else { leaves_out.push(words.into()) }
        }
    }

    fn describe_faults(&self, Guide { covers, leaves_out, .. }: &mut Guide) {
        let scope = &self.scope;
        let faults = [
            (&scope.wiped, "with an empty disk"),
            (&scope.damaged, "with the end of its log damaged"),
            (&scope.rolled_back, "from an old copy of its disk"),
        ];
        if faults.iter().all(|(nodes, _)| nodes.is_empty()) {
            leaves_out.push("lost or damaged disks".into());
        }
        for (nodes, how) in faults.into_iter().filter(|(nodes, _)| !nodes.is_empty()) {
            covers.push(format!("one restart of {} {how}", self.names(nodes, " and of ")));
        }
        leaves_out.extend(scope.dead.iter().map(|&it| format!("the return of {}", self.name(it))));
        if !scope.readers.is_empty() {
            covers.push(format!(
                "at any moment, a read by {}",
                self.names(&scope.readers, " and by ")
            ));
        }
        let narrator = Narrator(&self.everyone);
        let orders = scope.orders.iter().map(|(to, input)| narrator.step(*to, input, &[]));
        covers.extend(orders.map(|step| format!("at any moment, {}", step.choice.words)));
    }

    fn flaw_in_words(&self) -> Option<(String, &'static str)> {
        Some(match self.scope.flaw.as_ref()? {
            Flaw::LyingDisk(nodes) => (
                format!(
                    "{} acknowledges entries that are not on its disk, because the disk lies about flushes",
                    self.names(nodes, " or ")
                ),
                "No protocol survives this. A disk must keep what it reports as flushed.",
            ),
            Flaw::ForgottenTerm(nodes) => (
                format!(
                    "{} forgets its term and vote in a crash, so it can back two nodes in one term",
                    self.names(nodes, " or ")
                ),
                "A real node flushes its term and vote before it answers, and reads them back when it restarts.",
            ),
            Flaw::Forged { from, to, message } => {
                let letter = Narrator(&self.everyone).letter(*from, *to, message);
                (
                    format!(
                        "{} believes a forged {}, which {} never sent",
                        letter.to, letter.label, letter.from
                    ),
                    "Real links are authenticated, so only a holder of the cluster's node key can send one.",
                )
            }
            Flaw::WrongSite(node, told) => (
                format!(
                    "The nodes believe that {} is in site {told}, but it is in site {}, so they miscount sites",
                    self.name(*node),
                    self.everyone.member(*node)?.site
                ),
                "The nodes cannot detect this. The cluster file must give each node's true site.",
            ),
            Flaw::LostTimer(timer) => (
                match timer {
                    Timer::Retry => "The timer that ends a failed pre-election round never fires, \
                                     so nobody starts the next round"
                        .into(),
                    other => format!("The timer {other:?} never fires"),
                },
                "A real node starts another round whenever one gives no sequencer in time.",
            ),
        })
    }

    /// How the flaw shows in this step, if it does.
    pub fn remark(&self, before: &Host, cause: &Cause, outcome: &Outcome) -> Option<String> {
        let (id, ballot) = (before.node.id(), before.disk.ballot);
        let (me, mut effects) = (self.name(id), outcome.effects.iter());
        match (self.scope.flaw.as_ref()?, cause) {
            (_, Cause::Flush) if self.has_lying_disk(id) => {
                let last = outcome.host.node.log().last();
                Some(format!("{me}'s disk reports a flush up to {last}, but has written nothing"))
            }
            (_, Cause::Crash) if self.has_lying_disk(id) => {
                Some(format!("{me} crashes, and loses all that its disk only claimed to hold"))
            }
            (_, Cause::Crash) if self.forgets_term(id) => Some(match ballot.vote {
                Some(vote) => format!(
                    "{me} crashes, and forgets that it voted for {} in term {}",
                    self.name(vote),
                    ballot.term
                ),
                None => format!("{me} crashes, and forgets that it was in term {}", ballot.term),
            }),
            _ if self.forgets_term(id) => effects.find_map(|it| self.second_pledge(id, it)),
            (Flaw::Forged { from, to, message }, Cause::Deliver(Parcel::Mail(mail))) => {
                ((mail.from, id, &mail.message) == (*from, *to, message)).then(|| {
                    format!("{me} gets the forgery, and counts it as {}'s own", self.name(*from))
                })
            }
            (Flaw::WrongSite(node, told), _) => effects.find_map(|effect| {
                let Effect::Report(Event::Roster { roster, .. }) = effect else { return None };
                (self.everyone.sites(roster.in_sync) < roster.sites(roster.in_sync)).then(|| {
                    let kept = listed(&roster.in_sync.iter().map(|it| self.name(it)).collect_vec());
                    let node = self.name(*node);
                    format!("{me} keeps only {kept} in sync, counting {node} for site {told}")
                })
            }),
            (Flaw::LostTimer(Timer::Retry), _) if outcome.host.node.term() > before.node.term() => {
                let round = outcome.host.node.round()?;
                Some(format!(
                    "{me} spends its one endorsement of round {round}, so only the timer can give it another"
                ))
            }
            (Flaw::LostTimer(Timer::Retry), _) => effects
                .any(|it| matches!(it, Effect::Send { message: Message::Endorse { .. }, .. }))
                .then(|| {
                    format!("{me} sends the Endorse, and if that is lost the round has failed")
                }),
            (Flaw::LostTimer(lost), _) => effects
                .any(|effect| matches!(effect, Effect::SetTimer(timer, _) if timer == lost))
                .then(|| format!("{me} sets the timer, which will never fire")),
            _ => None,
        }
    }

    /// The node backs another than the one that it had voted for, in that same term.
    fn second_pledge(&self, id: NodeId, effect: &Effect) -> Option<String> {
        let first = self.opening_disks[usize::from(id.number())].ballot;
        let (to, does, term) = match effect {
            Effect::Send { to, message: Message::Endorse { round, .. } } => (to, "endorses", round),
            Effect::Send { to, message: Message::Vote { term, .. } } => (to, "votes for", term),
            _ => return None,
        };
        let (earlier, later) = (first.vote?, to.first()?);
        let [me, was, is] = [id, earlier, later].map(|node| self.name(node));
        (*term == first.term && earlier != later)
            .then(|| format!("{me} {does} {is} in term {term}, though it had voted for {was}"))
    }
}

/// What it covers, and what it leaves out.
fn choosing(choosing: Choosing) -> (&'static str, Option<&'static str>) {
    match choosing {
        Choosing::Ranked => (
            "the real pre-election, with its timers firing at any moment",
            Some("a second wait for credentials within one round"),
        ),
        Choosing::Retried => ("the real pre-election, with its timers firing at any moment", None),
        Choosing::Anyone => {
            ("any node endorsing any other at any moment", Some("the pre-election's own messages"))
        }
        Choosing::Agreed => (
            "any one candidate in each term",
            Some("the pre-election, and rival candidates in one term"),
        ),
        Choosing::Told => ("elections that follow a handover", Some("every other election")),
    }
}

fn watchdog(watchdog: Watchdog) -> &'static str {
    match watchdog {
        Watchdog::Silence => "dropping a silent replica from the in-sync set",
        Watchdog::Absence => "retiring a voter that has long been silent",
        Watchdog::Lag => "dropping a lagging replica from the in-sync set",
        Watchdog::Penalty => "taking a dropped replica back",
        Watchdog::Steady => "forgiving a replica that has kept up",
        Watchdog::SlowFlush => "a flush that times out",
        Watchdog::Handover => "a handover that times out",
    }
}
