//! A service that keeps leases as a sequencer would, and real holders to try it with.

use std::time::Duration;

use diarchy::client::Holder;
use diarchy::service::leases::{
    Expiries, LeaseAnswer, LeaseCommand, LeaseRequest, LeaseStatus, Terms, Token,
};
use diarchy::service::{Answer, FaultWindow, Operation};

use crate::replica::{ALICE, Replica};

pub const TTL: Duration = Duration::from_secs(5);
pub const STEP: Duration = Duration::from_millis(10);

pub fn window() -> FaultWindow {
    FaultWindow::new(Duration::from_secs(10), 1.0, 2)
}

pub struct Lessor {
    pub replica: Replica,
    pub expiries: Expiries,
    pub now: Duration,
    /// Every request so far.
    pub requests: Vec<LeaseRequest>,
    instances: u64,
}

impl Lessor {
    pub fn new() -> Self {
        let (replica, expiries) = (Replica::new(), Expiries::default());
        Self { replica, expiries, now: STEP, requests: Vec::new(), instances: 0 }
    }

    /// A new process that contends for `grid`.
    pub fn holder(&mut self, id: &str, priority: i64) -> Holder {
        self.holder_on(Terms { priority, ..Terms::new("grid", id) })
    }

    pub fn holder_on(&mut self, terms: Terms) -> Holder {
        self.instances += 1;
        Holder::new(terms, self.instances)
    }

    /// A new process that has run until it holds `grid` or waits for it.
    pub fn join(&mut self, id: &str, priority: i64) -> Holder {
        let mut holder = self.holder(id, priority);
        self.run(20 * STEP, [&mut holder]);
        holder
    }

    pub fn log(&mut self, command: LeaseCommand) -> Option<LeaseAnswer> {
        self.replica.apply(ALICE, Operation::Lease(command.into()), "").map(|answer| match answer {
            Answer::Lease(answer) => answer,
            other => panic!("{other:?} is no answer to a lease request"),
        })
    }

    pub fn ask(&mut self, request: LeaseRequest) -> LeaseAnswer {
        self.requests.push(request.clone());
        self.log(LeaseCommand::Request { request, fault_window: window() }).unwrap()
    }

    /// Time passes, and only these holders are alive and in touch.
    pub fn run<const N: usize>(&mut self, time: Duration, mut holders: [&mut Holder; N]) {
        let end = self.now + time;
        while self.now < end {
            self.pass(STEP);
            let known = self.replica.service.coordination().leases().changed();
            for lapse in
                self.expiries.lapses(self.now, self.replica.service.coordination().leases(), true)
            {
                self.log(LeaseCommand::Lapse(lapse));
            }
            for holder in &mut holders {
                if let Some(request) = holder.next_request(self.now) {
                    holder.receive(self.now, self.ask(request));
                }
            }
            for (_, news) in self.replica.service.coordination().leases().vacancies(known) {
                holders.iter_mut().for_each(|holder| holder.receive(self.now, news));
            }
            self.expiries.notice(self.now, self.replica.service.coordination().leases());
            assert!(holders.iter().filter_map(|it| self.token(it)).count() <= 1);
        }
    }

    /// Time passes, and the cluster does nothing.
    pub fn pass(&mut self, time: Duration) {
        self.now += time;
        self.replica.clock += time;
    }

    pub fn token(&self, holder: &Holder) -> Option<Token> {
        holder.grant(self.now).map(|grant| grant.token)
    }

    pub fn grid(&self) -> Option<LeaseStatus> {
        self.replica.service.coordination().leases().list(Some("grid")).leases.pop()
    }

    /// The holder of `grid` or `-`, then those that wait, each with a `!` for each fault.
    pub fn line(&self) -> String {
        let Some(grid) = self.grid() else { return String::new() };
        let vacancy = grid.holder.is_none().then(|| "-".to_owned());
        let all = grid.holder.iter().map(|(_, holder)| holder).chain(&grid.waiting);
        let words = all.map(|it| it.id.clone() + &"!".repeat(it.faults as usize));
        vacancy.into_iter().chain(words).collect::<Vec<_>>().join(" ")
    }
}
