//! Copies one node's state, and the outputs up to the same entry, into a file.

use std::path::Path;
use std::thread;
use std::time::{Instant, SystemTime};

use super::backup_file::{Head, Part, Writer};
use super::operator::{ASK_EVERY, member, names};
use super::{Error, Operator};
use crate::client::{DirectLinks, Report, Stall};
use crate::config::Draft;
use crate::protocol::{Index, NodeId, NodeSet, Time};
use crate::service::{
    AdminRequest, NodeStatus, Page, Position, Request, Response, Selection, TailEnd,
};

/// The bytes of outputs that may be on their way.
const WINDOW: u32 = 2 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backup {
    /// The node that it was taken from.
    pub node: String,
    /// The last entry that it covers.
    pub through: Index,
    /// False if the node was behind the processor, or there was none to tell.
    pub is_current: bool,
    /// The node no longer had the outputs up to this index.
    pub dropped: Option<Index>,
}

impl Operator {
    /// Writes a new file, which holds every message that was answered before the call.
    /// `from` names the node to copy; by default it is one that has applied the most.
    pub fn back_up(&self, file: &Path, from: Option<&str>) -> Result<Backup, Error> {
        let draft = Draft::new(file)?;
        let report = self.survey()?;
        let processor = report.processor().and_then(|node| report.nodes.get(&node));
        let source = self.choose_source(&report, from)?;
        let (head, dropped) = self.copy(&mut self.client.direct_links()?, source, &draft.path())?;
        draft.publish()?;
        let is_current =
            processor.is_some_and(|it| it.view.current && it.applied <= head.committed);
        let node = names(&report.roster, NodeSet::of(source));
        Ok(Backup { node, through: head.last.index, is_current, dropped })
    }

    /// A copy holds up the node's application, so it waits up to T for another than the processor
    /// to have all that had been applied.
    fn choose_source(&self, first: &Report, from: Option<&str>) -> Result<NodeId, Error> {
        let named = from.map(|name| member(&first.roster, name)).transpose()?.map(|it| it.id);
        let goal = first.nodes.values().map(|it| it.applied).max().unwrap_or_default();
        let (since, mut report) = (Instant::now(), first.clone());
        loop {
            let is_usual = |node| !report.keeping_lost_commits().contains(node);
            let sound =
                report.nodes.values().filter(|it| !it.repairing && it.stage.outvoted.is_none());
            let sound: Vec<_> =
                sound.filter(|it| named.map_or(is_usual(it.id), |id| id == it.id)).collect();
            let fitness = |it: &&&NodeStatus| {
                let (is_idle, is_awaited) =
                    (report.processor() != Some(it.id), report.roster.in_sync.contains(it.id));
                let processed = report.details.get(&it.id).and_then(|it| it.processed);
                let processed = processed.unwrap_or(it.applied).min(goal);
                (!report.has_failed(it.id), processed, is_idle, !is_awaited)
            };
            let best = sound.iter().max_by_key(fitness).ok_or_else(|| {
                let cause = from.map_or(Stall::NoNode, |name| Stall::Unreachable(name.into()));
                Error::refused(cause, "start a node whose data is intact")
            })?;
            let is_settled = sound.len() == 1 || report.processor() != Some(best.id);
            if is_settled || since.elapsed() >= self.cluster().timeout {
                return Ok(best.id);
            }
            thread::sleep(ASK_EVERY);
            report = self.survey()?;
        }
    }

    /// Also gives the index up to which outputs were no longer kept.
    pub(super) fn copy(
        &self,
        links: &mut DirectLinks,
        node: NodeId,
        file: &Path,
    ) -> Result<(Head, Option<Index>), Error> {
        let mut writer = Writer::create(file)?;
        links.send(node, Request::Admin(AdminRequest::Capture))?;
        let Response::Captured(capture) = links.receive(node)? else { return Err(confused()) };
        let (committed, last) = (capture.committed, capture.last);
        let head = Head { app: self.cluster().app.clone(), taken: wall_clock(), committed, last };
        writer.write(&Part::Head(head.clone()))?;

        let (mut offset, mut uncommitted) = (0, Vec::new());
        while offset < capture.size {
            links.send(node, Request::Admin(AdminRequest::Read { offset }))?;
            let mut bytes = match links.receive(node)? {
                Response::Copied(bytes) if !bytes.is_empty() => bytes,
                _ => return Err(confused()),
            };
            let of_image = bytes.len().min(capture.image_size.saturating_sub(offset) as usize);
            offset += bytes.len() as u64;
            uncommitted.extend(bytes.split_off(of_image));
            writer.write(&Part::Image(bytes))?;
        }

        let dropped = copy_outputs(links, node, committed, &mut writer)?;
        let mut rest = Page { records: uncommitted.into(), reached: Position::end_of(last.index) };
        while !rest.records.is_empty() {
            let length = rest.clone().up_to(WINDOW as usize).records.len();
            writer.write(&Part::Outputs(rest.records.split_to(length)))?;
        }
        writer.finish()?;
        Ok((head, dropped))
    }
}

fn copy_outputs(
    links: &mut DirectLinks,
    node: NodeId,
    through: Index,
    writer: &mut Writer,
) -> Result<Option<Index>, Error> {
    let read =
        |after| Request::Tail { stream: Selection::LABELLED, after: Some(after), credit: WINDOW };
    let (mut reached, end) = (Position::end_of(Index::ZERO), Position::end_of(through));
    let (mut has_begun, mut dropped) = (false, None);
    links.send(node, read(reached))?;
    while reached < end {
        match links.receive(node)? {
            Response::Outputs { page, .. } => {
                links.send(node, Request::Credit(page.records.len() as u32))?;
                writer.write(&Part::Outputs(page.split(end).0.records))?;
                (reached, has_begun) = (page.reached, true);
            }
            Response::TailEnded { why: TailEnd::Gone { through: gone }, .. } if !has_begun => {
                writer.write(&Part::Dropped(*dropped.insert(gone.min(through))))?;
                reached = Position::end_of(gone);
                links.send(node, read(reached))?;
            }
            Response::TailEnded { why, .. } => {
                let cause = format_args!("cannot copy the outputs after {reached}: {why}");
                return Err(Error::refused(cause, "run this again, from another node with --node"));
            }
            _ => return Err(confused()),
        }
    }
    links.send(node, Request::EndTail)?;
    Ok(dropped)
}

pub(super) fn wall_clock() -> Time {
    Time(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64)
}

pub(super) fn confused() -> Error {
    Error::refused("a node gave an answer that does not fit", "use the release that the nodes run")
}
