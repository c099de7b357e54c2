//! Counts what runs have reached. A check that never meets its case proves nothing.

use crate::protocol::{
    Effect, Event, Fault, Index, Input, Message, Refusal, Roster, RosterReason, StepDown, Timer,
};

macro_rules! reaches {
    ($($variant:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reach { $($variant,)* }

        impl Reach {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

reaches! {
    Step "steps"
    NewState "states-new-to-their-run"
    SteeredFault "faults-in-new-states"
    CopyReleased "kept-messages-released"
    OutcomeWithheld "disk-outcomes-withheld"
    StaleAck "acks-of-earlier-terms-for-uncommitted-indexes"
    LateSnapshot "snapshots-late-for-a-longer-log"
    Datagram "datagrams"
    Retransmit "datagrams-repeated"
    BufferOverflow "datagrams-dropped-by-a-full-path"
    LongMessage "messages-of-over-ten-datagrams"
    LinkClosed "links-closed"
    KeepAlive "heartbeats-that-pass-entries"
    Election "elections"
    BackedCredential "backed-credentials"
    RoundRetried "rounds-retried"
    Relayed "credentials-relayed"
    Handover "handovers"
    DownForLaterTerm "steps-down-for-later-term"
    DownForNoQuorum "steps-down-for-no-quorum"
    DownForSlowFlush "steps-down-for-slow-flush"
    DropForSilence "drops-for-silence"
    DropForLag "drops-for-lag"
    Rejoin "rejoins"
    Retirement "retirements"
    Promotion "promotions"
    VoterChange "changes-of-voters"
    WaiverEnd "waivers-ended"
    LossAfterWaiver "quorums-lost-after-a-waiver-ended"
    OrderedRoster "ordered-rosters"
    FaultCounted "faults-counted"
    StandAside "standings-aside"
    Reject "rejects"
    Load "loads"
    Compaction "compactions"
    Offer "snapshot-offers"
    Chunk "snapshot-chunks-before-the-last"
    Restore "snapshots-restored"
    SlowSnapshot "snapshots-longer-than-the-timeout"
    AppCrash "application-crashes"
    AppLoad "loads-for-an-application-that-is-behind"
    Copy "copies-from-peers"
    RefusedNotSequencer "refusals-not-sequencer"
    RefusedHandingOver "refusals-handing-over"
    RefusedOverloaded "refusals-overloaded"
    RefusedChangePending "refusals-change-pending"
    RefusedOrder "refusals-of-unsafe-orders"
    LogCut "runs-with-a-log-cut"
    WaiverCommit "runs-that-commit-under-a-waiver"
    Repair "runs-with-damage-repaired"
    EndDamaged "last-blocks-damaged"
    RollBack "folders-rolled-back"
    FolderMoved "folders-moved"
    Doubt "doubts"
    DoubtProved "doubts-ended-by-a-sure-majority"
    DoubtTrusted "doubts-ended-by-every-voter"
    PeerRepair "logs-repaired-without-a-sequencer"
    FarPromotion "far-replicas-promoted-under-load"
    Restart "restarts"
    CleanStop "clean-stops"
    DiskError "stops-for-disk-errors"
    Impostor "impostors-turned-away"
    Removed "removed-nodes-turned-away"
    Newcomer "newcomers"
    Reply "replies-checked"
    InDoubt "messages-left-in-doubt"
    SessionResumed "sessions-resumed"
    SessionExpired "sessions-expired"
    OutputRead "outputs-read"
    OutputPassedOver "outputs-of-other-topics-passed-over"
    TimerFired "timers-fired"
    TimerNotDue "entries-that-found-no-timer-due"
    TimeHeld "times-held-for-a-clock-that-went-back"
    OutputsGone "readers-told-outputs-are-gone"
    QueryAnswered "queries-checked"
    QueryCrash "query-crashes"
    KeyRead "key-reads-checked"
    WriteRepeated "key-writes-repeated"
    FencedWrite "fenced-writes"
    ChangeFollowed "key-changes-followed"
    LeasePassedOn "leases-passed-on"
    Revocation "clients-revoked"
    VoidEntry "entries-of-revoked-clients"
    Audit "nodes-audited"
    Recovery "recoveries"
    NoQuorumLeft "runs-left-without-a-quorum"
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reached([u64; Reach::ALL.len()]);

impl Default for Reached {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Reached {
    pub fn count(&self, reach: Reach) -> u64 {
        self.0[reach as usize]
    }

    pub(crate) fn add(&mut self, reach: Reach, count: u64) {
        self.0[reach as usize] += count;
    }

    pub(crate) fn note(&mut self, reach: Reach) {
        self.add(reach, 1);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        Reach::ALL.iter().for_each(|&reach| self.add(reach, other.count(reach)));
    }

    pub(crate) fn step(&mut self, input: &Input, effects: &[Effect]) {
        self.note(Reach::Step);
        match input {
            Input::Timer(Timer::Retry) if !effects.is_empty() => self.note(Reach::RoundRetried),
            Input::Compacted(Index(1..)) => self.note(Reach::Compaction),
            Input::StandAside(true) => self.note(Reach::StandAside),
            Input::Relayed(..) => self.note(Reach::Relayed),
            _ => {}
        }
        for effect in effects {
            match effect {
                Effect::Send { message, .. } => self.message(message),
                Effect::Report(event) => self.event(event),
                Effect::Load { .. } => self.note(Reach::Load),
                Effect::Restore(_) => self.note(Reach::Restore),
                _ => {}
            }
        }
    }

    pub(crate) fn roster_commits(&mut self, old: &Roster, new: &Roster) {
        self.add(Reach::VoterChange, (old.voters != new.voters).into());
        self.add(Reach::WaiverEnd, (old.min_sites < new.min_sites).into());
    }

    fn message(&mut self, message: &Message) {
        self.note(match message {
            Message::Credential { credential, .. } if credential.backed => Reach::BackedCredential,
            Message::Handover { .. } => Reach::Handover,
            Message::Reject { .. } => Reach::Reject,
            Message::Offer { .. } => Reach::Offer,
            Message::Copy { .. } => Reach::Copy,
            Message::KeepAlive { .. } => Reach::KeepAlive,
            _ => return,
        });
    }

    fn event(&mut self, event: &Event) {
        let reach = match *event {
            Event::Elected { .. } => Reach::Election,
            Event::SteppedDown { why: StepDown::LaterTerm, .. } => Reach::DownForLaterTerm,
            Event::SteppedDown { why: StepDown::NoQuorum, .. } => {
                self.add(Reach::LossAfterWaiver, self.count(Reach::WaiverEnd).min(1));
                Reach::DownForNoQuorum
            }
            Event::SteppedDown { why: StepDown::SlowFlush, .. } => Reach::DownForSlowFlush,
            Event::Roster { why: RosterReason::Review { silent, lagging, joined }, .. } => {
                self.add(Reach::DropForSilence, silent.len() as u64);
                self.add(Reach::DropForLag, lagging.len() as u64);
                return self.add(Reach::Rejoin, joined.len() as u64);
            }
            Event::Roster { why: RosterReason::Retired(_), .. } => Reach::Retirement,
            Event::Roster { why: RosterReason::Promoted(_), .. } => Reach::Promotion,
            Event::Roster { why: RosterReason::Ordered, .. } => Reach::OrderedRoster,
            Event::DoubtBegan => Reach::Doubt,
            Event::DoubtEnded { on_trust: false, .. } => Reach::DoubtProved,
            Event::DoubtEnded { on_trust: true, .. } => Reach::DoubtTrusted,
            Event::Fault(Fault::Dropped | Fault::SlowFlush) => Reach::FaultCounted,
            Event::Refused(Refusal::NotSequencer) => Reach::RefusedNotSequencer,
            Event::Refused(Refusal::HandingOver) => Reach::RefusedHandingOver,
            Event::Refused(Refusal::ChangePending) => Reach::RefusedChangePending,
            Event::Refused(_) => Reach::RefusedOrder,
            _ => return,
        };
        self.note(reach);
    }
}
