//! The words in which the stories are told.
//!
//! A cast is written `"a1 a2 b1 b2 c1*"`: the letter is the node's site, and a star marks a
//! standby. The first site is the preferred one. Every step is checked by the [`invariants`], and a
//! story that fails prints its last messages.

mod disk;
mod faults;
mod invariants;
mod probe;
mod questions;
mod transcript;
mod world;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use diarchy::protocol::{
    Event, Incarnation, Input, Member, Newcomer, NodeId, Order, Refusal, Roster, Settings, Term,
};

use disk::Disk;
use invariants::Invariants;
pub use probe::{Probe, command, credential, slice, txid};
use world::{Host, Letter, Trap};

/// The failure timeout.
pub const T: Duration = Duration::from_millis(400);
/// The recovery time, after which a silent voter may be retired.
pub const T0: Duration = T.saturating_mul(10);
/// What a message or a healthy flush takes.
pub const HOP: Duration = Duration::from_millis(1);
/// Long enough for any exchange that waits for no timer.
pub const MOMENT: Duration = HOP.saturating_mul(20);
/// A round that fails: its window, and the wait before the next.
pub const ROUND: Duration = Duration::from_millis(300);

pub const THREE: &str = "a1 a2 a3";
pub const FIVE: &str = "a1 a2 a3 a4 a5";
/// Two sites, and a standby in a third.
pub const SITES: &str = "a1 a2 b1 b2 c1*";

#[derive(Clone)]
pub struct Story {
    pub settings: Settings,
    founding: Arc<Roster>,
    hosts: BTreeMap<NodeId, Host>,
    now: Duration,
    steps_at_this_instant: u32,
    in_flight: VecDeque<Letter>,
    cuts: BTreeSet<(NodeId, NodeId)>,
    traps: Vec<Trap>,
    trapped: Vec<Letter>,
    transcript: Vec<Letter>,
    /// What it takes to fetch a snapshot.
    pub transfer_time: Duration,
    /// How many snapshots have arrived whole.
    pub transfers: usize,
    invariants: Invariants,
}

/// A member to be, written as in a cast.
pub fn newcomer(word: &str) -> Newcomer {
    let name = word.trim_end_matches('*');
    let (site, address) = (name[..1].into(), format!("{name}:7000"));
    Newcomer { name: name.into(), site, address, standby: word.ends_with('*') }
}

impl Story {
    /// Nodes that have just started for the first time.
    pub fn cold(cast: &str) -> Self {
        let member = |(number, word)| {
            let Newcomer { name, site, address, standby } = newcomer(word);
            Member { id: NodeId::new(number), name, site, address, standby, incarnation: None }
        };
        let members: Vec<_> = (0..).zip(cast.split(' ')).map(member).collect();
        let preferred = members[0].site.clone();
        let min_sites = if members.iter().all(|member| member.site == preferred) { 1 } else { 2 };
        let mut story = Self {
            settings: Settings { timeout: T, recovery_time: T0, min_sites, ..Settings::default() },
            founding: Arc::new(Roster::founding(members.clone(), min_sites, preferred)),
            hosts: BTreeMap::new(),
            now: Duration::ZERO,
            steps_at_this_instant: 0,
            in_flight: VecDeque::new(),
            cuts: BTreeSet::new(),
            traps: Vec::new(),
            trapped: Vec::new(),
            transcript: Vec::new(),
            transfer_time: T / 2,
            transfers: 0,
            invariants: Invariants::default(),
        };
        members.iter().for_each(|member| story.install(member));
        story
    }

    /// A quiet cluster in term 1, just after a heartbeat. The first node is its sequencer.
    pub fn running(cast: &str) -> Self {
        let mut story = Self::cold(cast);
        story.wait(T + T / 4 + MOMENT);
        assert_eq!((story.sequencer(), story.term()), (&cast[..2], Term(1)));
        story
    }

    fn install(&mut self, member: &Member) {
        let incarnation = Incarnation(member.id.number().into());
        let host = Host::new(&member.name, incarnation, Disk::new(self.founding.clone()));
        self.hosts.insert(member.id, host);
        self.boot(member.id);
    }

    /// Starts a member that the sequencer has admitted, with an empty disk.
    pub fn start_newcomer(&mut self, name: &str) {
        let member = self.roster().named(name).expect("it was not admitted").clone();
        self.install(&member);
    }

    pub fn wait(&mut self, time: Duration) {
        let deadline = self.now + time;
        while self.advance(deadline) {}
    }

    /// Runs until `goal` holds, and tells whether that was within `limit`.
    pub fn comes_to(&mut self, limit: Duration, goal: impl Fn(&Self) -> bool) -> bool {
        let deadline = self.now + limit;
        while !goal(self) && self.advance(deadline) {}
        goal(self)
    }

    /// Runs until `goal` holds, which it must within `limit`, and gives the time that took.
    #[track_caller]
    pub fn within(&mut self, limit: Duration, goal: impl Fn(&Self) -> bool) -> Duration {
        let start = self.now;
        assert!(self.comes_to(limit, goal), "it did not happen within {limit:?}");
        self.now - start
    }

    /// Runs for `time`, checking `rule` after every step.
    #[track_caller]
    pub fn throughout(&mut self, time: Duration, rule: impl Fn(&Self) -> bool) {
        assert!(!self.comes_to(time, |story| !rule(story)), "it did not last for {time:?}");
    }

    /// Runs until a term later than `term` has a sequencer, whose first roster has committed.
    #[track_caller]
    pub fn elect_after(&mut self, term: u64) -> Duration {
        self.within(T + 10 * ROUND, |story| story.is_led() && story.term() > Term(term))
    }

    /// Gives a node one burst of input, and tells whether it refused any.
    pub fn give(
        &mut self,
        name: &str,
        inputs: impl IntoIterator<Item = Input>,
    ) -> Result<(), Refusal> {
        let earlier = self.events(name).len();
        self.burst(self.id(name), inputs);
        self.events(name)[earlier..].iter().try_for_each(|event| match event {
            Event::Refused(refusal) => Err(*refusal),
            _ => Ok(()),
        })
    }

    /// Proposes each word as a command, all in one burst.
    pub fn submit_to(&mut self, name: &str, words: &str) -> Result<(), Refusal> {
        self.give(name, words.split(' ').map(|word| Input::Propose(word.to_owned().into())))
    }

    #[track_caller]
    pub fn submit(&mut self, words: &str) {
        let sequencer = self.sequencer().to_owned();
        self.submit_to(&sequencer, words).unwrap();
    }

    /// Submits the words, which must commit without waiting for any timer.
    #[track_caller]
    pub fn commit(&mut self, words: &str) {
        self.submit(words);
        self.wait(MOMENT);
        assert!(self.committed().ends_with(words), "`{words}` did not commit at once");
    }

    /// Gives the sequencer an operator's order.
    pub fn order(&mut self, order: Order) -> Result<(), Refusal> {
        let sequencer = self.sequencer().to_owned();
        self.give(&sequencer, [Input::Order(order)])
    }

    /// Each node takes a snapshot, and drops the entries that it covers but for the last `kept`.
    pub fn compact(&mut self, names: &str, kept: u64) {
        for name in names.split(' ') {
            let snapshot = self.node(name).log().checkpoint();
            let through = snapshot.last.index - kept;
            let disk = &mut self.host_mut(self.id(name)).disk;
            disk.snapshot = snapshot;
            disk.compact(through);
            self.give(name, [Input::Compacted(through)]).unwrap();
        }
    }
}
