//! What may happen to a lease, and what is judged.

use std::sync::Arc;
use std::time::Duration;

use crate::client::{DRIFT_PERCENT, Grant, Holder};
use crate::models::model::Space;
use crate::models::{About, Properties, Property};
use crate::protocol::Index;
use crate::service::leases::{Expiries, LeaseAnswer, LeaseCommand, Leases, Standing, Terms, Token};
use crate::service::{ClientId, FaultWindow};

use super::CONTROLLERS;

pub const TICK: Duration = Duration::from_secs(1);
pub const TICKS: u32 = 3;

pub struct LeaseRules {
    pub about: About,
    pub flaw: Option<Flaw>,
    pub bounds: Bounds,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Bounds {
    /// For each controller, besides those that lead to the first state.
    pub requests: [u32; 2],
    /// Each controller's ttl, in ticks.
    pub ttls: [u32; 2],
    /// Whether one request may be repeated, or else one resignation, leaving or failover happen.
    pub allows_fault: bool,
}

/// The model commits these; the code that it runs is the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    CountsFromAnswer,
    SlowClock,
    SameToken,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct State {
    pub tick: u32,
    pub controllers: [Controller; 2],
    pub table: Arc<Leases>,
    pub last: Index,
    /// Those of the present sequencer.
    expiries: Arc<Expiries>,
    /// Requests and lapses, sorted. Any of them may be logged next, or never.
    pub commands: Vec<Arc<LeaseCommand>>,
    /// By index. Any of them may arrive next, or never.
    pub answers: Vec<LeaseAnswer>,
    had_fault: bool,
    /// The token of the latest tenure to begin.
    pub newest: Token,
    /// A tenure began with a token that was no greater.
    pub stale_tenure: Option<(usize, Token)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Controller {
    pub holder: Arc<Holder>,
    sent: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Tick,
    Send(usize),
    /// With `repeats`, a copy stays on its way.
    Log {
        command: usize,
        repeats: bool,
    },
    Answer(usize),
    Resign,
    Leave,
    /// A node that has just rebuilt the table becomes the sequencer. Earlier lapses stay on their way.
    Failover,
}

/// The requests that lead to the first state: one to register and one to claim.
pub const OPENING: u32 = 2;

impl LeaseRules {
    /// In percent.
    pub fn slowness(&self) -> u32 {
        DRIFT_PERCENT + u32::from(self.flaw == Some(Flaw::SlowClock))
    }

    /// A clock that is faster only makes its holder give up sooner. A request takes a microsecond.
    pub fn clock(&self, state: &State, who: usize) -> Duration {
        let requests = Duration::from_micros(state.controllers[who].sent.into());
        TICK * state.tick * (100 - self.slowness()) / 100 + requests
    }

    pub fn grant(&self, state: &State, who: usize) -> Option<Grant> {
        state.controllers[who].holder.grant(self.clock(state, who))
    }

    /// The token with which it would act now.
    pub fn token(&self, state: &State, who: usize) -> Option<Token> {
        self.grant(state, who).map(|grant| grant.token)
    }

    fn send(&self, state: &mut State, who: usize) {
        state.controllers[who].sent += 1;
        let now = self.clock(state, who);
        let holder = Arc::make_mut(&mut state.controllers[who].holder);
        holder.hurry();
        if let Some(request) = holder.next_request(now) {
            let fault_window = FaultWindow::new(Duration::from_secs(60), 1.0, 1);
            state.post(LeaseCommand::Request { request, fault_window });
        }
    }

    fn answer(&self, state: &mut State, at: usize) {
        let mut answer = state.answers.remove(at);
        let who = answer.instance as usize;
        let now = self.clock(state, who);
        if self.flaw == Some(Flaw::CountsFromAnswer) {
            answer.number = now.as_micros() as u64;
        }
        if let (Some(Flaw::SameToken), Standing::Holding(token)) = (self.flaw, &mut answer.standing)
        {
            *token = Index(1);
        }
        let before = self.token(state, who);
        let holder = Arc::make_mut(&mut state.controllers[who].holder);
        holder.receive(now, answer);
        // Those that it has overtaken come straight after it. A holder tells them by their index
        // alone, so when they come makes no difference.
        let is_older = |it: &mut LeaseAnswer| it.instance == answer.instance;
        state.answers.extract_if(..at, is_older).for_each(|older| holder.receive(now, older));
        match self.token(state, who).filter(|&token| Some(token) != before) {
            Some(token) if token > state.newest => state.newest = token,
            Some(token) => state.stale_tenure = Some((who, token)),
            None => {}
        }
    }
}

impl State {
    /// Who holds the lease by the cluster's table, and with which token.
    pub fn holder(&self) -> Option<(String, Token)> {
        let (token, holder) = self.table.list(None).leases.pop()?.holder?;
        Some((holder.id, token))
    }

    /// The first tick, from now on, at which the cluster may end the lease unless it is renewed.
    pub fn lapse_tick(&self) -> Option<u32> {
        self.holder()?;
        (self.tick..=TICKS + 1).find(|&tick| {
            let mut later = Self { tick, ..self.clone() };
            later.take_turns();
            while let Some(at) =
                later.commands.iter().position(|it| matches!(**it, LeaseCommand::Lapse(_)))
            {
                later.log(at, false);
            }
            later.holder().is_none()
        })
    }

    fn post(&mut self, command: LeaseCommand) {
        let key = |command: &LeaseCommand| match command {
            LeaseCommand::Request { request, .. } => (Some(request.instance), request.number),
            LeaseCommand::Lapse(lapse) => (None, lapse.renewed.0),
        };
        if let Err(at) = self.commands.binary_search_by_key(&key(&command), |it| key(it)) {
            self.commands.insert(at, command.into());
        }
    }

    fn log(&mut self, at: usize, repeats: bool) {
        let command = if repeats { self.commands[at].clone() } else { self.commands.remove(at) };
        self.had_fault |= repeats;
        self.last += 1;
        let table = Arc::make_mut(&mut self.table);
        self.answers.extend(table.apply(self.last, TICK * self.tick, ClientId([0; 8]), &command));
        self.take_turns();
    }

    /// The sequencer is never late, since a late one only makes a lease last longer.
    fn take_turns(&mut self) {
        let (now, expiries) = (TICK * self.tick, Arc::make_mut(&mut self.expiries));
        expiries.notice(now, &self.table);
        for lapse in expiries.lapses(now, &self.table, true) {
            self.post(LeaseCommand::Lapse(lapse));
        }
    }
}

impl Space for LeaseRules {
    type State = State;
    type Action = Action;

    fn start(&self) -> State {
        let controller = |who: usize| {
            let terms =
                Terms { ttl: TICK * self.bounds.ttls[who], ..Terms::new("grid", CONTROLLERS[who]) };
            Controller { holder: Holder::new(terms, who as u64).into(), sent: 0 }
        };
        let mut state = State {
            tick: 0,
            controllers: [controller(0), controller(1)],
            table: Arc::default(),
            last: Index::ZERO,
            expiries: Arc::default(),
            commands: Vec::new(),
            answers: Vec::new(),
            had_fault: false,
            newest: Index::ZERO,
            stale_tenure: None,
        };
        for who in [0, 1].into_iter().flat_map(|who| (0..OPENING).map(move |_| who)) {
            self.send(&mut state, who);
            state.log(0, false);
            self.answer(&mut state, 0);
        }
        state
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        actions.extend((state.tick < TICKS).then_some(Action::Tick));
        let may_send =
            |&who: &usize| state.controllers[who].sent < OPENING + self.bounds.requests[who];
        actions.extend((0..CONTROLLERS.len()).filter(may_send).map(Action::Send));
        let allows_fault = self.bounds.allows_fault && !state.had_fault;
        for (command, content) in state.commands.iter().enumerate() {
            actions.push(Action::Log { command, repeats: false });
            if allows_fault && matches!(**content, LeaseCommand::Request { .. }) {
                actions.push(Action::Log { command, repeats: true });
            }
        }
        actions.extend((0..state.answers.len()).map(Action::Answer));
        if allows_fault {
            actions.push(Action::Failover);
            if self.token(state, 0).is_some() {
                actions.extend([Action::Resign, Action::Leave]);
            }
        }
    }

    fn next(&self, state: &State, action: &Action) -> State {
        let mut next = state.clone();
        next.had_fault |= matches!(action, Action::Resign | Action::Leave | Action::Failover);
        match *action {
            Action::Tick => {
                next.tick += 1;
                next.take_turns();
            }
            Action::Send(who) => self.send(&mut next, who),
            Action::Log { command, repeats } => next.log(command, repeats),
            Action::Answer(at) => self.answer(&mut next, at),
            Action::Resign => Arc::make_mut(&mut next.controllers[0].holder).resign(),
            Action::Leave => Arc::make_mut(&mut next.controllers[0].holder).leave(false),
            Action::Failover => {
                next.expiries = Arc::default();
                next.take_turns();
            }
        }
        next
    }

    fn found(&self, state: &State) -> Properties {
        let [x, y] = [0, 1].map(|who| self.token(state, who).is_some());
        let found = [
            (x && y, Property::OneHolder),
            (state.stale_tenure.is_some(), Property::TokensRise),
            (y && !state.had_fault, Property::LeasePassesOn),
        ];
        found.into_iter().filter_map(|(is_found, property)| is_found.then_some(property)).collect()
    }
}
