//! What is checked, by name.

use std::fmt;

use serde::{Serialize, Serializer};

/// How a property is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Expectation {
    /// It is true in every state.
    Always,
    /// A witness: it is true in some state. A model that reaches none proves nothing.
    Sometimes,
}

macro_rules! properties {
    ($($variant:ident $expectation:ident $name:literal $says:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Property {
            $(#[doc = $says] $variant,)*
        }

        impl Property {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn says(self) -> &'static str {
                match self { $(Self::$variant => $says,)* }
            }

            pub fn expectation(self) -> Expectation {
                match self { $(Self::$variant => Expectation::$expectation,)* }
            }
        }
    };
}

properties! {
    SingleLeader Always "single-leader" "no term has two sequencers, or the same one twice"
    NoSplitVote Always "no-split-vote" "no term has two candidates, and no endorser refuses its candidate"
    AllAckBeforeCommit Always "all-ack-before-commit" "an entry commits only once every in-sync replica has had it on disk"
    SiteDurable Always "site-durable" "the replicas that acknowledged a commit span min_sites sites, with sequencer and processor apart"
    LogMatching Always "log-matching" "logs that share an entry's txid agree up to it"
    Agreement Always "agreement" "no two nodes commit different entries at one index"
    CommittedStays Always "committed-stays" "every later sequencer holds every committed entry"
    MeetsGuards Always "meets-guards" "each step of each node is a step of the proved protocol, with every guard met"
    Recovers Always "recovers" "once faults stop, a connected quorum commits within 10 rounds"
    FreshReads Always "fresh-reads" "a read sees every entry that had committed when it began"
    SomeCandidate Always "some-candidate" "a pre-election among a connected majority gives a candidate"
    NeverStuck Always "never-stuck" "no state with a live majority is stuck with an entry waiting"
    OneHolder Always "one-holder" "no two controllers act as the holder of one lease at once"
    TokensRise Always "tokens-rise" "each tenure as the holder has a greater token than all before it"
    ExactlyOnce Always "exactly-once" "a stage takes its upstream's outputs once each and in order"
    AllConsumed Always "all-consumed" "a pipeline comes to rest only with every output taken, and that noted upstream"
    SequencerElected Sometimes "sequencer-elected" "a sequencer is elected"
    EntryCommits Sometimes "entry-commits" "an entry commits"
    CommandCommits Sometimes "command-commits" "a client's command commits"
    SecondTermCommits Sometimes "second-term-commits" "a second term commits"
    ThirdTermCommits Sometimes "third-term-commits" "a third term commits"
    RosterShrinks Sometimes "roster-shrinks" "a roster that drops an in-sync replica commits"
    RosterGrows Sometimes "roster-grows" "a roster that adds an in-sync replica commits"
    VoterLeaves Sometimes "voter-leaves" "a roster with one voter fewer commits"
    VoterJoins Sometimes "voter-joins" "a roster with one voter more commits"
    WaiverCommits Sometimes "waiver-commits" "an entry commits in fewer sites than configured"
    EntriesResent Sometimes "entries-resent" "the sequencer resends entries that a replica lacks"
    LogCut Sometimes "log-cut" "a replica drops entries from its disk for a later term's"
    HandedOver Sometimes "handed-over" "a node endorses the successor that the sequencer named"
    SnapshotRestored Sometimes "snapshot-restored" "a replica restores a peer's snapshot"
    CopiedFromPeer Sometimes "copied-from-peer" "a node stores entries that it fetched in a pre-election"
    DamageRepaired Sometimes "damage-repaired" "a node regains the log that damage cut short"
    OldEntryAcknowledged Sometimes "old-entry-acknowledged" "a sequencer is told that a replica holds an earlier term's uncommitted entry"
    RivalChanges Sometimes "rival-changes" "a node that holds one term's change of voters is sent another term's"
    EndorsedAfterChanges Sometimes "endorsed-after-changes" "a node is endorsed for a term in which it has seen the voters change twice"
    SnapshotCrossesTerm Sometimes "snapshot-crosses-term" "a node restores a snapshot of another term than its own"
    SnapshotOutrun Sometimes "snapshot-outrun" "a snapshot reaches a log that already goes past it"
    StaleAckArrives Sometimes "stale-ack-arrives" "an earlier term's Ack from an in-sync replica names an entry that waits to commit"
    WaiverEnds Sometimes "waiver-ends" "a roster that restores min_sites commits"
    RelayEndorsed Sometimes "relay-endorsed" "a node endorses one whose credential was only relayed"
    RepairedFromPeer Sometimes "repaired-from-peer" "a damaged node regains its log from a peer that is no sequencer"
    DoubtEnds Sometimes "doubt-ends" "a node in doubt is granted a term by enough of the others, and so learns what it can have promised"
    ReadAnswered Sometimes "read-answered" "a node finds a read fresh"
    LeasePassesOn Sometimes "lease-passes-on" "a lease runs out, and another controller takes it"
    RepeatDropped Sometimes "repeat-dropped" "a stage drops an output that reached its log twice"
    BothFailOver Sometimes "both-fail-over" "every output is taken though both stages have failed over"
}

impl Property {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.name() == name)
    }

    pub fn is_witness(self) -> bool {
        self.expectation() == Expectation::Sometimes
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Property {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A set of properties. What is *found* in a state is such a set: the `always` properties that
/// are broken there, and the witnesses that are reached.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Properties(pub(super) u64);

impl Properties {
    pub const NONE: Self = Self(0);

    /// What every run of the core must keep, whatever fails.
    pub const SAFETY: Self = Self::of(&[
        Property::SingleLeader,
        Property::NoSplitVote,
        Property::AllAckBeforeCommit,
        Property::SiteDurable,
        Property::LogMatching,
        Property::Agreement,
        Property::CommittedStays,
        Property::MeetsGuards,
    ]);

    pub const fn of(mut properties: &[Property]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = properties {
            bits |= 1 << *first as u32;
            properties = rest;
        }
        Self(bits)
    }

    #[must_use]
    pub fn with(self, property: Property) -> Self {
        self.union(property.into())
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn contains(self, property: Property) -> bool {
        self.includes(property.into())
    }

    pub fn includes(self, other: Self) -> bool {
        self.intersection(other) == other
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn iter(self) -> impl Iterator<Item = Property> {
        let all = Property::ALL.iter().copied();
        all.filter(move |&property| self.contains(property))
    }

    /// Those that are not witnesses.
    #[must_use]
    pub fn invariants(self) -> Self {
        self.iter().filter(|it| !it.is_witness()).collect()
    }
}

impl From<Property> for Properties {
    fn from(property: Property) -> Self {
        Self(1 << property as u32)
    }
}

impl FromIterator<Property> for Properties {
    fn from_iter<I: IntoIterator<Item = Property>>(properties: I) -> Self {
        properties.into_iter().fold(Self::NONE, Self::with)
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl Serialize for Properties {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

/// What broke.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, thiserror::Error)]
#[error("{property}: {sentence}")]
pub struct Violation {
    pub property: Property,
    /// For example, "a1 and b1 are both sequencer of term 2".
    pub sentence: String,
    /// The names of the nodes to look at.
    pub blame: Vec<String>,
}
