//! Carries what a stage's node says to its upstream, as any client's messages are carried.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::machine::Arrival;
use super::world::{Event, World};
use crate::client::{Conversation, Routes};
use crate::protocol::NodeId;
use crate::service::{Request, Response};
use crate::simulation::{Actor, Birth, Cast, Failure, Scene};

/// The real feeder is in the driver, so an actor on the same host holds its links for it.
#[derive(Clone)]
pub struct Uplink {
    runner: usize,
    mail: Arc<Mutex<Mail>>,
}

#[derive(Default)]
struct Mail {
    /// For the feeder. None is a link that has closed or opened.
    news: Vec<(NodeId, Option<Response>)>,
    requests: VecDeque<(NodeId, Request)>,
    /// Whom the feeder wants links to.
    routes: Option<Routes>,
}

struct Courier {
    routes: Routes,
    mail: Arc<Mutex<Mail>>,
}

fn open(mail: &Mutex<Mail>) -> MutexGuard<'_, Mail> {
    mail.lock().expect("a run has one thread")
}

impl Conversation for Courier {
    fn routes(&mut self) -> &mut Routes {
        &mut self.routes
    }

    fn link_reset(&mut self, node: NodeId) {
        open(&self.mail).news.push((node, None));
    }

    fn receive(&mut self, _: Duration, node: NodeId, response: Response) {
        open(&self.mail).news.push((node, Some(response)));
    }

    fn next_request(
        &mut self,
        _: Duration,
        _: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Request)> {
        open(&self.mail).requests.pop_front()
    }
}

impl Actor for Courier {
    fn conversation(&mut self) -> &mut dyn Conversation {
        self
    }

    fn turn(&mut self, _: &mut Scene) -> Result<(), Failure> {
        if let Some(routes) = open(&self.mail).routes.take() {
            self.routes = routes;
        }
        Ok(())
    }

    fn is_content(&self, _: &Scene) -> bool {
        true
    }
}

impl World<'_> {
    /// No link outlives its process, so this goes with each start and each end.
    pub fn reset_uplink(&mut self, at: usize) {
        let machine = &self.machines[at];
        let Some(upstream) = self.clusters[machine.cluster].plan.upstream else { return };
        let uplink = machine.uplink.clone().unwrap_or_else(|| self.add_uplink(at, upstream));
        *open(&uplink.mail) = Mail::default();
        self.kill_actor(uplink.runner, self.now());
    }

    fn add_uplink(&mut self, at: usize, upstream: usize) -> Uplink {
        let uplink = Uplink { runner: self.actors.len(), mail: Arc::default() };
        let mail = uplink.mail.clone();
        let make = move |Birth { routes, .. }| -> Box<dyn Actor> {
            // A fault can end the courier alone, which to the feeder is the loss of every link.
            open(&mail).news.extend((0..NodeId::COUNT).map(|number| (NodeId::new(number), None)));
            Box::new(Courier { routes, mail: mail.clone() })
        };
        let (name, place) = (self.machines[at].name.clone(), self.machines[at].place);
        let site = self.network.site_name(place);
        self.add_actor(Cow::Owned(Cast {
            name,
            cluster: upstream,
            site,
            drift: 0,
            make: Arc::new(make),
        }));
        self.actors[uplink.runner].move_to(at, place);
        self.machines[at].uplink.insert(uplink).clone()
    }

    /// After a courier's turn.
    pub fn pass_news(&mut self, at: usize) {
        let Some(uplink) = &self.machines[at].uplink else { return };
        let news = std::mem::take(&mut open(&uplink.mail).news);
        if !news.is_empty() {
            self.agenda.after(Duration::ZERO, Event::Arrive(at, Arrival::Upstream(news)));
        }
    }

    /// After a node's turn.
    pub fn pass_requests(&mut self, at: usize) {
        let (now, machine) = (self.now(), &mut self.machines[at]);
        let (Some(uplink), Some(process)) = (machine.uplink.clone(), &mut machine.process) else {
            return;
        };
        let own_time = process.clock.read(now);
        let Some(feeder) = process.driver.upstream() else { return };
        let mut mail = open(&uplink.mail);
        mail.requests.extend(std::iter::from_fn(|| feeder.next_request(own_time, &|_| true)));
        mail.routes = Some(Routes::new(feeder.routes().members().to_vec()));
        if !mail.requests.is_empty() {
            self.wake_actor_by(uplink.runner, now);
        }
    }
}
