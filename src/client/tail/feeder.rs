//! A stage's side of the hand-off: turns the upstream's outputs into commands for its own log.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;

use super::{Reading, TailState, TailStep};
use crate::client::transport::{HasRoom, Outgoing};
use crate::client::{Conversation, Route, Routes};
use crate::protocol::{NodeId, Term, Time};
use crate::service::access::DEFAULT_CLIENT;
use crate::service::{
    Intake, Internal, NodeStatus, Page, Position, Request, Response, StageToken, UNREADABLE,
    UpstreamStatus,
};

/// Progress is noted upstream once in T, or sooner after this many bytes.
const NOTE_EVERY: usize = 256 << 10;

/// A position that no node could serve is asked for again after this many T: one may have returned.
const RETRY_TIMEOUTS: u32 = 8;

/// Whose outputs a stage consumes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub routes: Routes,
    /// The upstream's T.
    pub timeout: Duration,
    /// Where a new stage starts.
    pub after: Position,
    /// The name by which the upstream knows the stage.
    pub stage: String,
    /// What proves that it is that stage. The first is in use.
    pub tokens: Vec<StageToken>,
}

/// Every node of a stage has one, so that its links are open; only the sequencer's reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Feeder {
    source: Source,
    tail: TailState,
    active: Option<ActiveState>,
}

/// What lasts for one term as the sequencer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct ActiveState {
    term: Term,
    /// The birth of the history that it is to bind the stage to, until it has.
    must_begin: Option<Time>,
    /// The last output given out as a command, and the last that this stage has committed.
    proposed: Position,
    committed: Position,
    /// The records of the outputs after `proposed`.
    unproposed: Bytes,
    /// The upstream has served the position. A stage that is stopped must not hold it back.
    is_served: bool,
    stopped: Option<String>,
    retry_at: Option<Duration>,
    /// The term of the sequencer that was last told of progress, and what it was told.
    noted: Option<(Term, Position)>,
    /// The outputs whose commit is to be noted at once, and the bytes proposed since the last.
    milestones: VecDeque<Position>,
    since_milestone: usize,
    note_at: Duration,
    refusal: Option<String>,
    /// The upstream could not read the last note, so it is sent again without tokens.
    omits_tokens: bool,
    /// When the processor was last asked for its status, under which route.
    asked: Option<(Route, Duration)>,
    processor_site: Option<String>,
    /// The upstream's latest output, as far as is known.
    head: Option<Position>,
    is_at_end: bool,
}

impl Feeder {
    pub fn new(source: Source) -> Self {
        let reading = Reading { follow: true, ..Reading::default() };
        let mut tail = TailState::new(source.routes.clone(), source.timeout, reading).whole();
        tail.halt();
        Self { source, tail, active: None }
    }

    /// Call it in every turn, with the term in which the node is the sequencer, if it is, and what
    /// it has applied.
    pub fn observe(&mut self, now: Duration, term: Option<Term>, intake: &Intake) {
        let committed = intake.consumed().unwrap_or(self.source.after);
        let born = self.upstream_born().filter(|_| !self.is_misbound(intake));
        // The state outlasts its links, as what it has proposed may not be applied yet.
        let is_held = self.active.as_ref().is_some_and(|active| Some(active.term) == term);
        let term = term.filter(|_| is_held || born.is_some());
        // An earlier term's commands have committed beyond where it began to read.
        let is_overtaken = self.active.as_ref().is_some_and(|active| committed > active.proposed);
        if is_overtaken || self.active.as_ref().map(|active| active.term) != term {
            let must_begin = born.filter(|_| intake.consumed().is_none());
            self.active = term.map(|term| ActiveState::new(term, must_begin, committed));
            match term {
                Some(_) => self.tail.restart_after(committed),
                None => self.tail.halt(),
            }
        }
        let Some(active) = &mut self.active else { return };
        active.committed = committed;
        while active.milestones.pop_front_if(|at| *at <= committed).is_some() {
            active.note_at = now;
        }
        if active.retry_at.take_if(|due| *due <= now).is_some() {
            self.tail.restart_after(active.proposed);
        }
        self.refill(now);
    }

    /// Its log holds another cluster's outputs, whose positions mean nothing to this upstream.
    fn is_misbound(&self, intake: &Intake) -> bool {
        intake
            .upstream()
            .is_some_and(|bound| self.upstream_born().is_some_and(|born| born != bound))
    }

    fn upstream_born(&self) -> Option<Time> {
        self.tail
            .known_routes()
            .linked()
            .iter()
            .find_map(|node| self.tail.known_routes().view(node)?.born)
    }

    /// One page at a time, so that a stage that is slow holds back the stream.
    fn refill(&mut self, now: Duration) {
        let needs_page = |it: &&mut ActiveState| it.unproposed.is_empty() && it.retry_at.is_none();
        let Some(active) = self.active.as_mut().filter(needs_page) else { return };
        match self.tail.step() {
            TailStep::Page(page) => {
                active.head = active.head.max(page.walk().last().map(|it| it.position));
                active.unproposed = page.records;
            }
            TailStep::Failed(why) => {
                (active.stopped, active.is_served) = (Some(why.to_string()), false);
                active.retry_at = Some(now + self.source.timeout * RETRY_TIMEOUTS);
            }
            TailStep::Waiting | TailStep::End => {}
        }
    }

    pub fn has_command(&self) -> bool {
        self.active.as_ref().is_some_and(|it| it.must_begin.is_some() || !it.unproposed.is_empty())
    }

    /// The caller must append it, so ask only when the core would take a proposal. A node of
    /// release 0.1.0 cannot read one that names its sender.
    pub fn next_command(&mut self, now: Duration, may_name: bool) -> Option<Bytes> {
        let active = self.active.as_mut()?;
        let after = active.proposed;
        if let Some(upstream) = active.must_begin.take() {
            return Some(Internal::Begin { upstream, after }.encode(&[]));
        }
        let page = Page { records: std::mem::take(&mut active.unproposed), reached: after };
        let output = page.walk().next()?;
        let sender = output.sender().filter(|&name| may_name || name == DEFAULT_CLIENT);
        let (at, command) =
            (output.position, Internal::take(after, output.position, sender, output.bytes));
        active.unproposed = page.records.slice(output.end..);
        active.proposed = at;
        active.since_milestone += command.len();
        if active.since_milestone >= NOTE_EVERY {
            active.since_milestone = 0;
            active.milestones.push_back(at);
        }
        self.refill(now);
        Some(command)
    }

    pub fn processor_site(&self) -> Option<&str> {
        self.active.as_ref()?.processor_site.as_deref()
    }

    /// Why the upstream cannot serve the position.
    pub fn stopped(&self) -> Option<&str> {
        self.active.as_ref()?.stopped.as_deref()
    }

    pub fn status(&self, intake: &Intake) -> UpstreamStatus {
        let active = self.active.as_ref();
        let misbound = "its log holds the outputs of another cluster than the one in [upstream]";
        let stopped = self.is_misbound(intake).then_some(misbound).or(self.stopped());
        let stall = self.tail.stall().map(|stall| stall.to_string());
        UpstreamStatus {
            known_as: self.source.stage.clone(),
            consumed: intake.consumed(),
            lag: active.filter(|it| it.is_served && stall.is_none()).map(ActiveState::lag),
            processor_site: self.processor_site().map(str::to_owned),
            waiting: stall.or_else(|| active?.refusal.clone()),
            stopped: stopped.map(str::to_owned),
        }
    }

    /// When the upstream's sequencer should hear of progress. Only what has committed is noted, as
    /// the upstream may then drop it; and with nothing new there is no note, so idleness is free.
    fn note_due(&self) -> Option<(Route, Duration)> {
        let (active, route) = (self.active.as_ref()?, self.tail.known_routes().route()?);
        self.tail.known_routes().view(route.sequencer).filter(|_| active.is_served)?;
        match active.noted.filter(|&(term, _)| term == route.term) {
            Some((_, noted)) if noted == active.committed => None,
            Some(_) => Some((route, active.note_at)),
            None => Some((route, Duration::ZERO)),
        }
    }

    /// When to ask the processor for its site, or for how far ahead it is.
    fn question_due(&self) -> Option<(Route, Duration)> {
        let (active, route) = (self.active.as_ref()?, self.tail.known_routes().route()?);
        self.tail.known_routes().view(route.processor)?;
        match active.asked.filter(|&(asked, _)| asked == route) {
            None => Some((route, Duration::ZERO)),
            Some(_) if active.is_at_end || !active.is_served => None,
            Some((_, at)) => Some((route, at + self.source.timeout)),
        }
    }
}

impl ActiveState {
    fn new(term: Term, must_begin: Option<Time>, committed: Position) -> Self {
        Self { term, must_begin, proposed: committed, committed, ..Self::default() }
    }

    fn lag(&self) -> u64 {
        let ahead = self.head.filter(|&head| head > self.committed);
        ahead.map_or(0, |head| (head.index - self.committed.index).max(1))
    }

    fn on_status(&mut self, status: &NodeStatus) {
        self.processor_site = status.roster.member(status.id).map(|member| member.site.clone());
        self.head = self.head.max(status.stage.last_output);
    }
}

impl Conversation for Feeder {
    fn routes(&mut self) -> &mut Routes {
        self.tail.routes()
    }

    fn on_link_reset(&mut self, node: NodeId) {
        if let (Some(active), Some(route)) = (&mut self.active, self.tail.known_routes().route()) {
            active.noted.take_if(|_| node == route.sequencer);
            active.asked.take_if(|_| node == route.processor);
        }
        self.tail.on_link_reset(node);
    }

    fn on_response(&mut self, now: Duration, node: NodeId, response: Response) {
        if let Some(active) = &mut self.active {
            let processor = self.tail.known_routes().route().map(|route| route.processor);
            match &response {
                Response::Outputs { stream, at_end, .. } if self.tail.is_reading(*stream) => {
                    (active.is_served, active.stopped, active.is_at_end) = (true, None, *at_end);
                }
                Response::Status(status) if processor == Some(node) => active.on_status(status),
                Response::Denied(why) if why == UNREADABLE && !active.omits_tokens => {
                    (active.omits_tokens, active.noted) = (true, None);
                }
                Response::Denied(why) => active.refusal = Some(why.clone()),
                _ => {}
            }
        }
        self.tail.on_response(now, node, response);
    }

    fn next_request(&mut self, now: Duration, has_room: HasRoom) -> Option<Outgoing> {
        if let Some(request) = self.tail.next_request(now, has_room) {
            return Some(request);
        }
        let if_due = |(route, due)| (due <= now).then_some(route);
        let (note, question) =
            (self.note_due().and_then(if_due), self.question_due().and_then(if_due));
        let active = self.active.as_mut()?;
        if let Some(route) = note {
            (active.noted, active.refusal) = (Some((route.term, active.committed)), None);
            active.note_at = now + self.source.timeout;
            let (stage, through) = (self.source.stage.clone(), active.committed);
            let note = match std::mem::take(&mut active.omits_tokens) {
                true => Request::Consumed { stage, through },
                false => Request::Progress { stage, through, tokens: self.source.tokens.clone() },
            };
            return Some((route.sequencer, note));
        }
        let route = question?;
        active.asked = Some((route, now));
        Some((route.processor, Request::Status))
    }

    fn deadline(&self) -> Option<Duration> {
        let own = [self.note_due(), self.question_due()].map(|it| it.map(|(_, due)| due));
        let retry_at = self.active.as_ref().and_then(|active| active.retry_at);
        own.into_iter().chain([retry_at, self.tail.deadline()]).flatten().min()
    }
}
