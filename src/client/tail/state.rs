//! Follows the outputs from a position, through any failover, with no gap or repeat.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::client::transport::{HasRoom, Outgoing};
use crate::client::{Conversation, Route, Routes, Stall};
use crate::protocol::{Appointment, NodeId, NodeSet};
use crate::service::{
    Page, Position, Request, Response, Selection, TailEnd, Topics, UNREADABLE, View,
};

/// The bytes of records that may be on their way or unread. One output may pass it.
const WINDOW: i64 = 4 << 20;

/// Which outputs to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reading {
    /// None starts from the oldest kept.
    pub after: Option<Position>,
    /// Waits for new outputs, and never ends.
    pub follow: bool,
    /// Reads what this node has applied, in place of all that has committed.
    pub node: Option<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TailStep {
    Page(Page),
    /// Nothing yet.
    Waiting,
    /// All that had been answered when the reading began has been given.
    End,
    /// No node that answers can go on from the position.
    Failed(TailEnd),
}

/// The pure tail logic. A link carries one stream, so a connection carries one of these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TailState {
    routes: Routes,
    /// Its `after` moves on with each page that arrives.
    reading: Reading,
    topics: Option<Topics>,
    /// It gives empty pages too, which tell how far the node has passed over other topics. The node
    /// may do that unasked, for a client whose rights are limited.
    gives_progress: bool,
    /// It must have every output or none.
    is_whole: bool,
    /// That of `reading.node`.
    node_name: Option<String>,
    /// How long a node that is not linked is waited for, when the others lack the position.
    patience: Duration,
    stream: Option<Stream>,
    streams_made: u64,
    pages: VecDeque<Page>,
    unread: i64,
    /// The nodes that ended a stream, and the position at which they did.
    unable: BTreeMap<NodeId, (Option<Position>, TailEnd)>,
    /// Those that have diverged. If the processor has, the sequencer answers in its place.
    shunned: NodeSet,
    give_up_at: Option<Duration>,
    last_step: Option<TailStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Stream {
    number: u64,
    node: NodeId,
    credit: i64,
    /// It reached its end at a time when that proved nothing.
    ran_dry: bool,
}

impl TailState {
    /// `timeout` is the cluster's T.
    pub fn new(routes: Routes, timeout: Duration, reading: Reading) -> Self {
        let node_name = reading.node.map(|node| routes.name(node));
        let patience = Duration::from_secs(1).max(2 * timeout);
        Self { routes, reading, node_name, patience, ..Self::default() }
    }

    #[must_use]
    pub fn with_topics(self, topics: Option<Topics>) -> Self {
        Self { topics, gives_progress: true, ..self }
    }

    pub(super) fn whole(self) -> Self {
        Self { is_whole: true, ..self }
    }

    pub(super) fn known_routes(&self) -> &Routes {
        &self.routes
    }

    /// Ends the stream, and goes on only following the views.
    pub(super) fn halt(&mut self) {
        (self.pages, self.unread, self.last_step) = (VecDeque::new(), 0, Some(TailStep::End));
    }

    /// Streams are numbered on, so that no page of an earlier one passes for the new one's.
    pub(super) fn restart_after(&mut self, position: Position) {
        self.halt();
        self.reading.after = Some(position);
        self.unable.clear();
        (self.stream, self.give_up_at, self.last_step) = (None, None, None);
    }

    pub(super) fn is_reading(&self, number: u64) -> bool {
        self.last_step.is_none() && self.stream.as_ref().is_some_and(|it| it.number == number)
    }

    /// Taking a page earns the node credit for another, so a slow reader holds back the stream.
    pub fn step(&mut self) -> TailStep {
        let Some(page) = self.pages.pop_front() else {
            return self.last_step.clone().unwrap_or(TailStep::Waiting);
        };
        self.unread -= page.records.len() as i64;
        TailStep::Page(page)
    }

    /// None while it is reading from a node that is in touch with the cluster, or was named.
    pub fn stall(&self) -> Option<Stall> {
        let named = self.reading.node.filter(|_| !self.routes.is_superseded());
        let Some(node) = named else { return self.routes.obstacle() };
        let unreachable = || Stall::Unreachable(self.routes.name(node));
        self.routes.bar_to_reading(node).or(self.routes.view(node).is_none().then(unreachable))
    }

    fn preferred(&self) -> Option<NodeId> {
        let answering = |Route { sequencer, processor, .. }| {
            if self.shunned.contains(processor) { sequencer } else { processor }
        };
        self.reading.node.or(self.routes.route().map(answering))
    }

    fn source(&self) -> Option<NodeId> {
        let able = self.routes.linked().minus(self.unable.keys().copied().collect());
        let preferred = self.preferred()?;
        // One who follows from a position gets the same outputs from any node, only later.
        let may_stray = self.reading.follow && self.reading.after.is_some();
        let is_passed_over =
            self.unable.contains_key(&preferred) || (may_stray && !able.contains(preferred));
        if self.reading.node.is_some() || !is_passed_over {
            return able.contains(preferred).then_some(preferred);
        }
        let is_current = |node| self.routes.view(node).is_some_and(|view| view.current);
        let is_present = |node| self.stream.as_ref().is_some_and(|stream| stream.node == node);
        able.iter().max_by_key(|&node| (is_current(node), is_present(node)))
    }

    /// Whether this node's end is the end of the reading.
    fn is_end_final(&self, node: NodeId) -> bool {
        let term = self.routes.route().map(|route| route.term);
        let is_processor = self.routes.view(node).is_some_and(|view| {
            let answers = view.processor.is_some_and(|it| it == node || self.shunned.contains(it));
            view.current && answers && Some(view.term) == term && self.is_confirmed(view)
        });
        !self.reading.follow
            && self.preferred() == Some(node)
            && (self.reading.node.is_some() || is_processor)
    }

    fn is_confirmed(&self, view: &View) -> bool {
        let appointment =
            |&View { term, roster, processor, .. }: &View| Appointment { term, roster, processor };
        appointment(view)
            .is_confirmed(view.voters, |voter| self.routes.view(voter).map(appointment))
    }

    fn on_page(&mut self, node: NodeId, number: u64, page: &Page, at_end: bool) {
        let Some(stream) = self.stream.as_mut().filter(|stream| stream.number == number) else {
            return;
        };
        stream.credit -= page.records.len() as i64;
        stream.ran_dry |= at_end;
        let page = self.reading.after.map_or_else(|| page.clone(), |after| page.after(after));
        // With nothing read yet, another node's oldest output may still come before this end.
        let has_begun = self.reading.after.is_some() || self.topics.is_some() || !at_end;
        let is_progress = !page.records.is_empty()
            || (self.gives_progress && has_begun && self.reading.after < Some(page.reached));
        if self.reading.after.is_some() || is_progress {
            self.reading.after = Some(page.reached);
        }
        if is_progress {
            self.unread += page.records.len() as i64;
            self.pages.pop_back_if(|last| last.records.is_empty());
            self.pages.push_back(page);
        }
        if at_end && self.is_end_final(node) {
            self.last_step = Some(TailStep::End);
        } else if at_end {
            self.unable.retain(|_, (position, _)| *position == self.reading.after);
        }
    }

    fn consider_giving_up(&mut self, now: Duration) {
        let refusal = self.preferred().and_then(|node| self.unable.get(&node));
        // A node that is behind closes the link once it has caught up, so waiting for it is of use.
        let refusal = refusal.filter(|(_, why)| *why != TailEnd::Behind);
        let Some((_, why)) = refusal.filter(|_| self.source().is_none()) else {
            self.give_up_at = None;
            return;
        };
        let asked: NodeSet = self.unable.keys().copied().collect();
        let is_hopeless = self.reading.node.is_some() || asked.includes(self.routes.everyone());
        if is_hopeless || *self.give_up_at.get_or_insert(now + self.patience) <= now {
            self.last_step = Some(TailStep::Failed(why.clone()));
        }
    }
}

impl Conversation for TailState {
    fn routes(&mut self) -> &mut Routes {
        &mut self.routes
    }

    fn on_link_reset(&mut self, node: NodeId) {
        self.unable.remove(&node);
        self.shunned = self.shunned.without(node);
        self.stream.take_if(|stream| stream.node == node);
    }

    /// A node that was named may since have been replaced, and have another number.
    fn on_view(&mut self, _: bool) {
        let Some(named) = self.reading.node else { return };
        let members = || self.routes.members().iter();
        let heir = || members().find(|it| Some(&it.1) == self.node_name.as_ref());
        if let Some((id, name, _)) = members().find(|it| it.0 == named).or_else(heir) {
            (self.reading.node, self.node_name) = (Some(*id), Some(name.clone()));
        }
    }

    fn on_response(&mut self, _: Duration, node: NodeId, response: Response) {
        match response {
            _ if self.last_step.is_some() => {}
            Response::Outputs { stream, page, at_end } => self.on_page(node, stream, &page, at_end),
            // It has sent all that it has.
            Response::TailEnded { why: TailEnd::Behind, .. }
                if self.reading.node == Some(node) && !self.reading.follow =>
            {
                self.last_step = Some(TailStep::End);
            }
            Response::TailEnded { stream, why } => {
                if matches!(why, TailEnd::Diverged | TailEnd::Behind) {
                    self.shunned = self.shunned.with(node);
                }
                self.stream.take_if(|present| present.number == stream).inspect(|_| {
                    self.unable.insert(node, (self.reading.after, why));
                });
            }
            Response::Denied(why) if why == UNREADABLE && self.topics.is_some() => {
                self.stream.take_if(|present| present.node == node).inspect(|_| {
                    self.unable.insert(node, (self.reading.after, TailEnd::NoTopics));
                });
            }
            _ => {}
        }
    }

    fn next_request(&mut self, now: Duration, _: HasRoom) -> Option<Outgoing> {
        if self.last_step.is_none() {
            self.consider_giving_up(now);
        }
        let source = self.source().filter(|_| self.last_step.is_none());
        if let Some(stream) = self.stream.take_if(|stream| Some(stream.node) != source) {
            return Some((stream.node, Request::EndTail));
        }
        let node = source?;
        let room = (WINDOW - self.unread).max(0);
        // A node says only once that it is at the end, so it is asked again now that it counts.
        let would_count = self.is_end_final(node);
        if let Some(stream) = self.stream.as_mut().filter(|it| !(it.ran_dry && would_count)) {
            let owed = Some(room - stream.credit).filter(|&owed| owed >= WINDOW / 4)?;
            stream.credit = room;
            return Some((node, Request::Credit(owed as u32)));
        }
        self.streams_made += 1;
        let stream = self.streams_made
            | Selection::LABELLED
            | if self.is_whole { Selection::WHOLE } else { 0 };
        self.stream = Some(Stream { number: stream, node, credit: room, ran_dry: false });
        let (after, credit) = (self.reading.after, room as u32);
        let request = match self.topics.clone() {
            Some(topics) => Request::TailTopics { stream, after, credit, topics },
            None => Request::Tail { stream, after, credit },
        };
        Some((node, request))
    }

    fn deadline(&self) -> Option<Duration> {
        self.give_up_at.filter(|_| self.last_step.is_none())
    }
}
