//! The core as a stateright [`Actor`], so that the stock `ActorModel` can check our own models.
//!
//! It shares no code with them. It is far slower, and has no clients, snapshots or orders.

use std::borrow::Cow;
use std::sync::Arc;

use stateright::actor::{Actor, Id, Out, model_timeout};

use crate::protocol::{
    Durable, Effect, Envelope, Incarnation, Input, Node, NodeId, Roster, Settings, Timer, Write,
};

/// The member whose number is the actor's place in the model.
#[derive(Clone)]
pub struct NodeActor {
    pub founding: Arc<Roster>,
    pub settings: Settings,
    /// Which timers may fire.
    pub fires: fn(Timer) -> bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ActorState {
    pub node: Node,
    disk: Durable,
    write: Option<Write>,
}

impl NodeActor {
    fn step(&self, state: &mut ActorState, input: Input, out: &mut Out<Self>) {
        let mut effects = Vec::new();
        state.node.step(&self.settings, input, &mut effects);
        state.node.step(&self.settings, Input::BatchEnd, &mut effects);
        self.carry_out(state, effects, out);
    }

    fn carry_out(&self, state: &mut ActorState, effects: Vec<Effect>, out: &mut Out<Self>) {
        let (from, incarnation) = (state.node.id(), state.node.incarnation());
        for effect in effects {
            match effect {
                Effect::Send { to, message } => {
                    let mail = Envelope { from, incarnation, message };
                    let text = serde_json::to_string(&mail).expect("messages serialise");
                    let peers = to.iter().map(|peer| Id::from(usize::from(peer.number())));
                    peers.for_each(|peer| out.send(peer, text.clone()));
                }
                Effect::Flush(write) => {
                    state.write = Some(write);
                    out.set_timer(None, model_timeout());
                }
                Effect::SetTimer(timer, _) if (self.fires)(timer) => {
                    out.set_timer(Some(timer), model_timeout());
                }
                _ => {}
            }
        }
    }
}

impl Actor for NodeActor {
    /// An [`Envelope`] as JSON, since `ActorModel` sorts its messages.
    type Msg = String;
    /// `None` is the end of the outstanding flush.
    type Timer = Option<Timer>;
    type State = ActorState;
    type Storage = Durable;
    type Random = ();

    fn on_start(&self, id: Id, stored: &Option<Durable>, out: &mut Out<Self>) -> ActorState {
        let disk = stored.clone().unwrap_or_else(|| Durable::new(self.founding.clone()));
        let (id, mut effects) = (NodeId::new(usize::from(id) as u8), Vec::new());
        let node = Node::restart(id, Incarnation(1), disk.clone(), &self.settings, &mut effects);
        let mut state = ActorState { node, disk, write: None };
        self.carry_out(&mut state, effects, out);
        state
    }

    fn on_msg(&self, _: Id, state: &mut Cow<ActorState>, _: Id, text: String, out: &mut Out<Self>) {
        let mail = serde_json::from_str(&text).expect("only other actors send");
        self.step(state.to_mut(), Input::Message(mail), out);
    }

    fn on_timeout(
        &self,
        _: Id,
        state: &mut Cow<ActorState>,
        timer: &Option<Timer>,
        out: &mut Out<Self>,
    ) {
        let state = state.to_mut();
        if let Some(write) = state.write.take_if(|_| timer.is_none()) {
            state.disk.ballot = write.ballot;
            state.disk.entries.truncate(write.first.0 as usize - 1);
            state.disk.entries.extend(write.entries.iter().cloned());
            out.save(state.disk.clone());
        }
        self.step(state, timer.map_or(Input::Flushed, Input::Timer), out);
    }
}
