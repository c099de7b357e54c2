//! Three nodes, as a client hears of them.

use std::iter;
use std::time::Duration;

use diarchy::client::{Contact, Conversation, Routes};
use diarchy::protocol::{Index, NodeId, Term};
use diarchy::service::{Request, Response, View};

pub const T: Duration = Duration::from_millis(500);
pub const NODES: [NodeId; 3] = [NodeId::new(1), NodeId::new(2), NodeId::new(3)];

pub fn contact(node: NodeId) -> Contact {
    (node, format!("n{}", node.number()), format!("host:{}", node.number()))
}

pub fn routes() -> Routes {
    Routes::new(NODES.map(contact).into())
}

pub fn view((term, roster): (Term, Index), sequencer: NodeId, processor: NodeId) -> View {
    let (sequencer, processor) = (Some(sequencer), Some(processor));
    View {
        term,
        roster,
        sequencer,
        processor,
        current: true,
        members: NODES.map(contact).into(),
        voters: NODES.into_iter().collect(),
        born: None,
    }
}

/// Every node sends this view.
pub fn announce(client: &mut impl Conversation, now: Duration, view: &View) {
    NODES.into_iter().for_each(|node| client.receive(now, node, Response::View(view.clone())));
}

pub fn requests(client: &mut impl Conversation, now: Duration) -> Vec<(NodeId, Request)> {
    let requests = iter::from_fn(|| client.next_request(now, &|_| true)).collect();
    assert!(client.deadline().is_none_or(|at| at > now), "its carrier would spin");
    requests
}
