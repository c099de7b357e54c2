//! Lets the survivors of a lost site go on.

use std::path::Path;
use std::time::Instant;
use std::{panic, thread};

use super::backup::confused;
use super::operator::{ASK_EVERY, names, standstill};
use super::{Error, Operator, Successor};
use crate::client::{DirectLinks, Hindrance, Report};
use crate::config::{Cluster, Draft, Node};
use crate::protocol::{self, NodeId, NodeSet, Objection, Order, Survivor};
use crate::service::{AdminRequest, NodeStatus, Request, Response};

/// What a takeover would do now. Show it to the operator, who alone can know that nodes are lost.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The survivors only waive `min_sites`. Otherwise they found a new cluster.
    pub is_majority: bool,
    pub survivors: Vec<String>,
    pub lost: Vec<String>,
    /// The lost nodes may have committed messages that no survivor holds.
    pub may_lose_commits: bool,
    /// The lost nodes are a majority, so they may have taken over while the survivors were away.
    pub lost_could_take_over: bool,
    /// Set this if the operator vouches that they did not. The survivors' last entries then keep
    /// their positions, unless commits may be missing.
    pub lost_never_took_over: bool,
    /// The survivor that a new cluster would start from.
    source: Option<NodeId>,
    report: Report,
}

/// What a minority's takeover did.
#[derive(Clone, Debug, PartialEq)]
pub struct Takeover {
    pub successor: Successor,
    /// The survivors that were not seen to stop.
    pub still_running: Vec<String>,
}

impl Operator {
    pub fn plan_takeover(&self) -> Result<Plan, Error> {
        plan(self.survey()?)
    }

    /// A majority's takeover. It loses nothing, and ends by itself when the lost site is back.
    pub fn waive(&self, plan: &Plan) -> Result<(), Error> {
        let (since, mut report) = (Instant::now(), plan.report.clone());
        // A node that restarts, or copies a roster from a peer, forgets the waiver.
        while report.sequencer().is_none() && since.elapsed() < self.timeout {
            for node in report.those(|status| status.min_sites > 1).iter() {
                self.client.order(Order::Waive, Some(node))?;
            }
            thread::sleep(ASK_EVERY);
            report = self.survey()?;
        }
        self.settled(|_| true).map(drop)
    }

    /// A minority's takeover: writes the cluster folder `into`, and stops the survivors for good.
    /// Until that folder exists, a failure leaves the old cluster as it was.
    pub fn secede(&self, confirmed: &Plan, into: &Path) -> Result<Takeover, Error> {
        let (draft, mut links) = (Draft::new(into)?, self.client.direct_links()?);
        let survivors = confirmed.report.up();
        let founding = self.cluster().founding_roster().into();
        let plan = plan(Report::new(&founding, suspend(&mut links, survivors)?))?;
        let may_lose_commits = plan.may_lose_commits;
        if (plan.is_majority, may_lose_commits) != (false, confirmed.may_lose_commits) {
            return Err(disturbed());
        }

        let backup = draft.scratch("backup");
        self.copy(&mut links, plan.source.ok_or_else(disturbed)?, &backup)?;
        let nodes = self.listing(&plan.report);
        let may_have_diverged =
            may_lose_commits || (plan.lost_could_take_over && !confirmed.lost_never_took_over);
        let found = || self.found(&backup, &nodes, may_have_diverged, &draft.path());
        let abandoned = keeping_open(&mut links, found)?;
        if !links.broken().is_empty() {
            return Err(disturbed());
        }
        draft.publish()?;

        let running = self.fence(&mut links, survivors);
        Ok(Takeover {
            successor: Successor { cluster: Cluster::load(into)?, abandoned },
            still_running: list(&plan.report, running),
        })
    }

    /// The cluster file's word on a node goes before the roster's.
    fn listing(&self, report: &Report) -> Vec<Node> {
        let survivors = report.up().iter().filter_map(|node| report.roster.member(node));
        let listed = |id| self.cluster().contacts().find(|node| node.id == id).cloned();
        survivors.map(|member| listed(member.id).unwrap_or(Node::admitted(member))).collect()
    }

    /// Gives those whose links stay open.
    fn fence(&self, links: &mut DirectLinks, nodes: NodeSet) -> NodeSet {
        let order = |&node: &_| links.send(node, Request::Admin(AdminRequest::Fence)).is_ok();
        let (told, since): (NodeSet, _) = (nodes.iter().filter(order).collect(), Instant::now());
        while !links.broken().includes(told)
            && since.elapsed() < self.timeout
            && links.idle(ASK_EVERY).is_ok()
        {}
        nodes.minus(told.intersection(links.broken()))
    }
}

fn plan(report: Report) -> Result<Plan, Error> {
    let (roster, up) = (&report.roster, report.up());
    if report.sequencer().is_some() {
        return Err(Error::refused(
            "the cluster has a sequencer and a quorum, so it needs no takeover",
            "for a node that is lost, run `diarchy member replace` or `diarchy member remove`",
        ));
    }
    if matches!(report.hindrance(), Some(Hindrance::NoAnswer | Hindrance::Founding { .. }))
        && let Some(error) = standstill(&report)
    {
        return Err(error);
    }
    let objection = |objection| match objection {
        Objection::MajorityAnswers => Error::refused(
            format_args!(
                "a majority answers ({}), so no minority may take over",
                names(roster, up)
            ),
            "see `diarchy status` for why they have no sequencer; to give up some of them, stop those first",
        ),
        Objection::Diverged => Error::refused(
            format_args!(
                "no survivor ({}) has a state to start from: their applications have diverged",
                names(roster, up)
            ),
            "see `diarchy status`; restart each with the right application, or stop those that are wrong",
        ),
    };
    let survivors: Vec<_> = report.nodes.values().map(|status| survivor(&report, status)).collect();
    let (source, may_lose_commits, lost_could_take_over) =
        match roster.plan_takeover(&survivors).map_err(objection)? {
            protocol::Takeover::Waiver => (None, false, false),
            protocol::Takeover::Secession { source, may_lose_commits, lost_could_take_over } => {
                (Some(source), may_lose_commits, lost_could_take_over)
            }
        };
    Ok(Plan {
        is_majority: source.is_none(),
        survivors: list(&report, up),
        lost: list(&report, roster.everyone().minus(up)),
        may_lose_commits,
        lost_could_take_over,
        lost_never_took_over: false,
        source,
        report,
    })
}

fn survivor(report: &Report, status: &NodeStatus) -> Survivor {
    Survivor {
        id: status.id,
        last: status.last,
        applied: status.applied,
        is_able: report.able_voters().contains(status.id),
        is_repairing: status.repairing || report.keeping_lost_commits().contains(status.id),
        is_impostor: report.replaced().contains(status.id),
        is_outvoted: status.stage.outvoted.is_some(),
        differs_from: status.stage.differences.iter().map(|&(node, _)| node).collect(),
    }
}

/// Gives what each says of itself once nothing can change it.
fn suspend(links: &mut DirectLinks, nodes: NodeSet) -> Result<Vec<NodeStatus>, Error> {
    let suspend = |node| {
        links.send(node, Request::Admin(AdminRequest::Suspend))?;
        links.send(node, Request::Status)?;
        match links.receive(node)? {
            Response::Status(status) => Ok(*status),
            _ => Err(confused()),
        }
    };
    nodes.iter().map(suspend).collect()
}

/// A suspension lasts only as long as its link.
fn keeping_open<T: Send>(
    links: &mut DirectLinks,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            links.idle(ASK_EVERY)?;
        }
        worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

fn list(report: &Report, nodes: NodeSet) -> Vec<String> {
    nodes.iter().filter_map(|node| report.roster.member(node)).map(|it| it.name.clone()).collect()
}

fn disturbed() -> Error {
    Error::refused("the survivors changed during the takeover; nothing was done", "run it again")
}
