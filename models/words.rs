//! The core's inputs, effects and state in plain words, for models, simulations and recorded runs.

use itertools::Itertools;

use super::view::listed;
use super::{Choice, EntryView, Letter, NodeView, Step, StepKind};
use crate::protocol::{
    Credential, Effect, Entry, Event, Fault, Index, Input, Kind, LogSlice, Message, Node, NodeId,
    NodeSet, Order, Role, Roster, StepDown, Timer, Txid,
};

/// A model's commands are plain text. Those of a real or simulated run are the service's.
fn command(bytes: &[u8]) -> String {
    let text = |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(80)]).into_owned();
    #[cfg(feature = "node")]
    if let Some(command) = crate::service::Command::decode(bytes) {
        use crate::service::Operation;
        return match command.operation {
            Operation::Submit { .. } | Operation::Once(_) => text(command.payload),
            Operation::Open { .. } => "(a session opens)".into(),
            Operation::Close { .. } => "(a session closes)".into(),
            Operation::Touch { .. } => "(a session is kept alive)".into(),
            Operation::Write(_) => "(a key is written)".into(),
            Operation::Lease(_) => "(a lease command)".into(),
            Operation::Internal(crate::service::Internal::Access) => "(a change of access)".into(),
            Operation::Internal(_) if !command.payload.is_empty() => text(command.payload),
            Operation::Internal(_) | Operation::Mark { .. } | Operation::SentBy(_) => {
                "(the cluster's own note)".into()
            }
        };
    }
    text(bytes)
}

/// Calls nodes by the names in a roster.
#[derive(Clone, Copy)]
pub struct Narrator<'a>(pub &'a Roster);

impl Narrator<'_> {
    pub fn name(self, id: NodeId) -> String {
        let member = self.0.member(id);
        member.map_or_else(|| format!("node{}", id.number()), |member| member.name.clone())
    }

    fn names(self, nodes: NodeSet) -> String {
        listed(&nodes.iter().map(|id| self.name(id)).collect_vec())
    }

    /// One input to `node`, with its effects and those of any `BatchEnd` that is folded into it.
    pub fn step(self, node: NodeId, input: &Input, effects: &[Effect]) -> Step {
        let me = self.name(node);
        let mut delivered = None;
        let (kind, name, words) = match input {
            Input::Message(mail) => {
                let letter = delivered.insert(self.letter(mail.from, node, &mail.message));
                let name = format!("{}.{}", self.slug(&mail.message), letter.from);
                let words = format!("{me} gets {} from {}", letter.words, letter.from);
                (StepKind::Delivery, name, words)
            }
            Input::Timer(timer) => {
                let (name, words) = self.timer(&me, *timer);
                (StepKind::Timer, name, words)
            }
            Input::Flushed => (StepKind::Flush, "flush".into(), format!("{me}'s flush ends")),
            Input::Propose(_) => {
                let words = format!("a client proposes a command to {me}");
                (StepKind::Proposal, "propose".into(), words)
            }
            Input::Order(order) => {
                let (name, words) = self.order(order);
                (StepKind::Order, name, format!("an operator tells {me} to {words}"))
            }
            Input::StandAside(true) => {
                (StepKind::Order, "stand-aside".into(), format!("{me} is told to stand aside"))
            }
            Input::StandAside(false) => {
                (StepKind::Order, "stand-again".into(), format!("{me} need not stand aside"))
            }
            Input::BatchEnd => local("batch-end".into(), format!("{me}'s burst of input ends")),
            Input::Clock(time) => local(format!("clock-{time}"), format!("{me} reads its clock")),
            Input::Faults(n) => local(format!("faults-{n}"), format!("{me}'s fault count is {n}")),
            Input::Loaded { peer, first, entries } => {
                let (peer, count) = (self.name(*peer), entries.len());
                let words = format!("{me} reads {count} entries from index {first} for {peer}");
                local(format!("load-{first}-{count}.{peer}"), words)
            }
            Input::Relayed(from, credential) => {
                let (from, round) = (self.name(*from), credential.round);
                let words =
                    format!("ZooKeeper relays {from}'s credential for round {round} to {me}");
                local(format!("relayed-{round}.{from}"), words)
            }
            Input::Doubt { nonce } => {
                local(format!("doubt-{nonce}"), format!("{me} learns that its disk may be old"))
            }
            Input::Reminded { term, acked, .. } => {
                let words = format!("a peer recalls {me} in term {term}, acknowledging {acked}");
                local(format!("reminded-{term}-{acked}"), words)
            }
            Input::Lineage { peer, commit, .. } => {
                let peer = self.name(*peer);
                let words = format!("{me} learns where {peer}'s terms began, up to {commit}");
                local(format!("lineage-{commit}.{peer}"), words)
            }
            Input::Congested { peer, taken } => {
                let peer = self.name(*peer);
                let words = format!("{me}'s link to {peer} is full, and has carried {taken} bytes");
                local(format!("congested-{taken}.{peer}"), words)
            }
            Input::Compacted(index) => {
                local("compact".into(), format!("{me} replaces its log to {index} by a snapshot"))
            }
            Input::Fetched(snapshot) => {
                let words = format!("{me} has fetched a snapshot up to {}", snapshot.last);
                local(format!("fetched-{}", slug(snapshot.last)), words)
            }
        };
        let choice = Choice { name: format!("{me}.{name}"), node: me, words };
        Step { delivered, ..self.happening(node, kind, choice, effects) }
    }

    /// A step that is no input, such as a restart.
    pub fn happening(
        self,
        node: NodeId,
        kind: StepKind,
        choice: Choice,
        effects: &[Effect],
    ) -> Step {
        let mut sent = Vec::new();
        for effect in effects {
            if let Effect::Send { to, message } = effect {
                sent.extend(to.iter().map(|to| self.letter(node, to, message)));
            }
        }
        let outcomes = effects.iter().filter_map(|effect| self.outcome(effect)).collect();
        Step { choice, kind, delivered: None, sent, outcomes }
    }

    fn timer(self, me: &str, timer: Timer) -> (String, String) {
        let about = |name: &str, replica, words: &str| {
            let replica = self.name(replica);
            (format!("{name}.{replica}"), format!("{me} finds that {replica} {words}"))
        };
        match timer {
            Timer::NoSequencer => {
                ("no-sequencer".into(), format!("{me} has heard no sequencer for T"))
            }
            Timer::Window => ("window".into(), format!("{me}'s window closes")),
            Timer::Retry => ("retry".into(), format!("{me}'s round has given no sequencer")),
            Timer::SlowFlush => ("slow-flush".into(), format!("{me}'s flush has taken T")),
            Timer::Heartbeat => ("heartbeat".into(), format!("{me}'s heartbeat is due")),
            Timer::Handover => ("handover".into(), format!("{me}'s handover has taken T")),
            Timer::Inquiry => ("inquiry".into(), format!("{me} has had too few answers")),
            Timer::Silence(replica) => about("silence", replica, "has been silent for T"),
            Timer::Absence(replica) => about("absence", replica, "has been silent for t0"),
            Timer::Lag(replica) => about("lag", replica, "has had T to acknowledge"),
            Timer::Penalty(replica) => about("penalty", replica, "has waited long enough"),
            Timer::Steady(replica) => about("steady", replica, "has been in sync for t0"),
        }
    }

    fn order(self, order: &Order) -> (String, String) {
        let about = |name: &str, words: &str, whom: &str| {
            let plain: String = whom.chars().filter(char::is_ascii_alphanumeric).collect();
            (format!("{name}.{plain}"), format!("{words} {whom}"))
        };
        match order {
            Order::Waive => ("waive".into(), "waive the site clause".into()),
            Order::Switchover(to) => about("switchover", "hand over to", &self.name(*to)),
            Order::Prefer(site) => about("prefer", "prefer site", site),
            Order::Add(newcomer) => about("add", "add", &newcomer.name),
            Order::Remove(id) => about("remove", "remove", &self.name(*id)),
            Order::Replace(id, newcomer) => {
                about("replace", &format!("put {} in place of", newcomer.name), &self.name(*id))
            }
        }
    }

    fn outcome(self, effect: &Effect) -> Option<String> {
        Some(match effect {
            Effect::Send { .. } | Effect::SetTimer(..) | Effect::Load { .. } => return None,
            Effect::Flush(write) => match write.entries.last() {
                Some(last) => {
                    let index = write.first + write.entries.len() as u64 - 1;
                    format!("starts to flush up to {}:{index}", last.term)
                }
                None => "starts a flush".into(),
            },
            Effect::Apply { first, entries } => {
                format!(
                    "applies up to {}:{}",
                    entries.last()?.term,
                    *first + entries.len() as u64 - 1
                )
            }
            Effect::FetchSnapshot(peer) => format!("asks for {}'s snapshot", self.name(*peer)),
            Effect::Restore(_) => "restores it".into(),
            Effect::Report(Event::Elected { term, .. }) => {
                format!("becomes sequencer of term {term}")
            }
            Effect::Report(Event::SteppedDown { why, .. }) => match why {
                StepDown::LaterTerm => "steps down for a later term".into(),
                StepDown::NoQuorum => "steps down for want of a quorum".into(),
                StepDown::SlowFlush => "steps down for its slow disk".into(),
                StepDown::Doubt | StepDown::CommitsLost => "steps down".into(),
            },
            Effect::Report(Event::Roster { roster, .. }) => {
                format!("appends a {}", self.roster(roster))
            }
            Effect::Report(Event::Fault(Fault::Dropped)) => {
                "counts being dropped as a fault".into()
            }
            Effect::Report(Event::Fault(Fault::SlowFlush)) => "counts that as a fault".into(),
            Effect::Report(Event::DoubtBegan) => "is in doubt".into(),
            Effect::Report(Event::DoubtEnded { term, last, on_trust }) => {
                let how = if *on_trust { ", on trust" } else { "" };
                format!("ends its doubt in term {term}, needing a log up to {last}{how}")
            }
            Effect::Report(Event::CommitsLost { theirs, committed, .. }) => {
                format!("freezes, since {theirs} contradicts its commit {committed}")
            }
            Effect::Report(Event::Refused(refusal)) => format!("refuses ({refusal:?})"),
        })
    }

    pub fn letter(self, from: NodeId, to: NodeId, message: &Message) -> Letter {
        let (kind, brief, more) = self.parts(message);
        let label = format!("{kind} {brief}");
        let words = if more.is_empty() { label.clone() } else { format!("{label} ({more})") };
        Letter { from: self.name(from), to: self.name(to), kind, label, words }
    }

    /// A message's kind, its gist, and the rest of what it says.
    fn parts(self, message: &Message) -> (&'static str, String, String) {
        match message {
            Message::Credential { credential, reply } => {
                let Credential { round, txid, faults, .. } = credential;
                let reply = if *reply { " reply" } else { "" };
                let backed = if credential.backed { ", backed" } else { "" };
                let more = format!("txid {txid}, faults {faults}{backed}");
                ("Credential", format!("r{round}{reply}"), more)
            }
            Message::Endorse { round, txid } => {
                ("Endorse", format!("r{round}"), format!("txid {txid}"))
            }
            Message::RequestVote { term, txid } => {
                ("RequestVote", format!("t{term}"), format!("txid {txid}"))
            }
            Message::Vote { term, txid } => ("Vote", format!("t{term}"), format!("txid {txid}")),
            Message::Sync { term, slice } if slice.entries.is_empty() => {
                ("Heartbeat", format!("t{term}"), slice_words(slice))
            }
            Message::Sync { term, slice } => {
                ("Sync", span(slice), format!("term {term}, {}", slice_words(slice)))
            }
            Message::Ack { term, index, aside } => (
                "Ack",
                format!("{term}:{index}"),
                if *aside { "standing aside" } else { "" }.into(),
            ),
            Message::Reject { term, hint } => {
                ("Reject", format!("t{term}"), format!("hint {hint}"))
            }
            Message::Commit { term, index } => ("Commit", format!("{term}:{index}"), String::new()),
            Message::Offer { term, base } => {
                ("Offer", format!("t{term}"), format!("snapshot to {base}"))
            }
            Message::Handover { term, to } => {
                ("Handover", format!("t{term}"), format!("to {}", self.name(*to)))
            }
            Message::Fetch { round, after } => {
                ("Fetch", format!("r{round}"), format!("after {after}"))
            }
            Message::Copy { round, last, slice } => {
                let more = format!("{} of {last}, {}", span(slice), slice_words(slice));
                ("Copy", format!("r{round}"), more)
            }
            Message::Canvass { term, successor } => {
                ("Canvass", format!("t{term}"), format!("for {}", self.name(*successor)))
            }
            Message::KeepAlive { term } => ("KeepAlive", format!("t{term}"), String::new()),
            Message::Support { term } => ("Support", format!("t{term}"), String::new()),
            Message::Probe { nonce } => ("Probe", format!("#{nonce}"), String::new()),
            Message::LogEnd { nonce, last } => {
                ("LogEnd", format!("#{nonce}"), format!("txid {last}"))
            }
            Message::Inquire { term, .. } => ("Inquire", format!("t{term}"), String::new()),
            Message::Testify { term, granted, last, sure, .. } => {
                let granted = if *granted { " granted" } else { "" };
                let unsure = if *sure { "" } else { ", unsure" };
                ("Testify", format!("t{term}{granted}"), format!("txid {last}{unsure}"))
            }
        }
    }

    /// Saved traces hold these names, so they are not derived from the wording above.
    fn slug(self, message: &Message) -> String {
        let slice =
            |it: &LogSlice| format!("{}-n{}-c{}", slug(it.previous), it.entries.len(), it.commit);
        match message {
            Message::Credential { credential: it, reply } => {
                let kind = if *reply { "reply" } else { "credential" };
                let backed = if it.backed { "-backed" } else { "" };
                let faults = if it.faults > 0 { format!("-f{}", it.faults) } else { String::new() };
                format!("{kind}-{}-{}{backed}{faults}", it.round, slug(it.txid))
            }
            Message::Endorse { round, txid } => format!("endorse-{round}-{}", slug(*txid)),
            Message::RequestVote { term, txid } => format!("request-vote-{term}-{}", slug(*txid)),
            Message::Vote { term, txid } => format!("vote-{term}-{}", slug(*txid)),
            Message::Sync { term, slice: it } => format!("sync-{term}-{}", slice(it)),
            Message::Ack { term, index, aside: false } => format!("ack-{term}-{index}"),
            Message::Ack { term, index, aside: true } => format!("ack-{term}-{index}-aside"),
            Message::Reject { term, hint } => format!("reject-{term}-{hint}"),
            Message::Commit { term, index } => format!("commit-{term}-{index}"),
            Message::Offer { term, base } => format!("offer-{term}-{}", slug(*base)),
            Message::Handover { term, to } => format!("handover-{term}-{}", self.name(*to)),
            Message::Fetch { round, after } => format!("fetch-{round}-{after}"),
            Message::Copy { round, last, slice: it } => {
                format!("copy-{round}-{}-{}", slug(*last), slice(it))
            }
            Message::Canvass { term, successor } => {
                format!("canvass-{term}-{}", self.name(*successor))
            }
            Message::KeepAlive { term } => format!("keep-alive-{term}"),
            Message::Support { term } => format!("support-{term}"),
            Message::Probe { nonce } => format!("probe-{nonce}"),
            Message::LogEnd { nonce, last } => format!("log-end-{nonce}-{}", slug(*last)),
            Message::Inquire { nonce, term } => format!("inquire-{nonce}-{term}"),
            Message::Testify { nonce, term, granted, last, sure, .. } => {
                let granted = if *granted { "-granted" } else { "" };
                let unsure = if *sure { "" } else { "-unsure" };
                format!("testify-{nonce}-{term}-{}{granted}{unsure}", slug(*last))
            }
        }
    }

    fn roster(self, roster: &Roster) -> String {
        let mut parts = vec![
            format!("in sync {}", self.names(roster.in_sync)),
            format!("processor {}", self.name(roster.processor)),
        ];
        if roster.voters != self.0.voters || roster.voters != roster.everyone() {
            parts.push(format!("voters {}", self.names(roster.voters)));
        }
        if roster.min_sites != self.0.min_sites {
            parts.push(format!("min_sites {}", roster.min_sites));
        }
        format!("roster ({})", parts.join("; "))
    }

    /// A command is cut to its first 80 bytes.
    pub fn entry(self, index: Index, entry: &Entry) -> EntryView {
        let words = match &entry.kind {
            Kind::Command(it) => command(it),
            Kind::Roster(roster) => self.roster(roster),
        };
        EntryView { index, term: entry.term, roster: matches!(entry.kind, Kind::Roster(_)), words }
    }

    /// The node with at most the last `entries` of its log.
    pub fn node(self, node: &Node, entries: u64) -> NodeView {
        let log = node.log();
        let first = log.first_cached().max((log.last().index + 1).saturating_sub(entries));
        let mut notes = Vec::new();
        if let Some(round) = node.round() {
            notes.push(("round", format!("{round}, heard {}", self.names(node.heard_in_round()))));
        }
        notes.extend(node.sequencer().map(|id| ("sequencer", self.name(id))));
        notes
            .extend((log.base().index > Index::ZERO).then(|| ("snapshot", log.base().to_string())));
        notes.extend(node.ballot().lost.map(|lost| match lost {
            Txid::UNKNOWN => {
                ("in doubt", format!("awaits {}", self.names(node.awaited_in_doubt())))
            }
            _ => ("lost its log to", lost.to_string()),
        }));
        notes.extend(node.is_flushing().then(|| ("disk", "flushing".into())));
        NodeView {
            name: self.name(node.id()),
            role: match node.role() {
                Role::Sequencer => "sequencer",
                Role::Candidate => "candidate",
                Role::Follower if node.round().is_some() => "pre-election",
                Role::Follower => "follower",
            },
            processor: node.is_processor(),
            term: node.term(),
            vote: node.ballot().vote.map(|id| self.name(id)),
            log: first
                .onward()
                .zip(log.entries_from(first))
                .map(|it| self.entry(it.0, it.1))
                .collect(),
            flushed: node.flushed(),
            commit: node.commit(),
            notes,
        }
    }
}

fn local(name: String, words: String) -> (StepKind, String, String) {
    (StepKind::Local, name, words)
}

fn slug(txid: Txid) -> String {
    format!("{}_{}", txid.term, txid.index)
}

/// The txids of a slice's entries: `1:2`, or `1:2 to 2:4`.
fn span(slice: &LogSlice) -> String {
    let txid = |at: usize| Txid {
        term: slice.entries[at].term,
        index: slice.previous.index + 1 + at as u64,
    };
    match slice.entries.len() {
        0 => "nothing".into(),
        1 => txid(0).to_string(),
        count => format!("{} to {}", txid(0), txid(count - 1)),
    }
}

fn slice_words(slice: &LogSlice) -> String {
    format!("after {}, commit {}", slice.previous, slice.commit)
}
