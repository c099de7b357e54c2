//! Named clients, who never take no for an answer, and the operator who grants and revokes them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::{Identity, asker, reader, writer};
use crate::client::{Conversation, Routes};
use crate::protocol::NodeId;
use crate::service::access::{AccessChange, NamedClient, Rights};
use crate::service::leases::Terms;
use crate::service::{ClientId, Request};
use crate::simulation::{Actor, Birth, Cast, Dice, Failure, Plan, Scene, Workload};
use crate::wire::PublicKey;

/// Any actor, under a key of its own.
struct Named {
    inner: Box<dyn Actor>,
    client: ClientId,
    key: PublicKey,
}

struct Operator {
    routes: Routes,
    timeout: Duration,
    /// Each change with its time, until the committed log shows it.
    changes: VecDeque<(Duration, AccessChange)>,
    /// On its own clock.
    next_try: Duration,
    outgoing: Option<AccessChange>,
}

impl Plan {
    /// Adds named clients to the first cluster. Each is granted, may have its rights changed, and is
    /// most likely revoked, all while the faults go on.
    pub fn add_named_clients(&mut self, dice: &mut Dice, workload: &Workload) {
        let timeout = self.clusters[0].timeout();
        let has_controllers = self.actors.iter().any(|it| it.name.starts_with("controller"));
        let mut changes = Vec::new();
        for number in 0..dice.pick(&[2, 3, 4]) {
            let site = dice.pick(&self.clusters[0].setup.founding.members).site;
            let (cast, rights) = match dice.below(5) {
                0 => (reader(site), Rights { read: true, ..Rights::default() }),
                1 if has_controllers => {
                    let terms = Terms::new("grid", format!("named{number}"));
                    let cast = Cast::controller(Terms { ttl: timeout * 2, ..terms }, site, 0);
                    (cast, Rights { lease: true, ..Rights::default() })
                }
                2 if workload.has_askers => {
                    (asker(10 + u32::from(number), site), Rights { submit: false, ..Rights::ALL })
                }
                // Their sessions have the names of the other writers' sessions.
                _ => {
                    let cast = writer(number.into(), site, workload, timeout, dice);
                    (cast, Rights { submit: true, ..Rights::default() })
                }
            };
            let (name, key) = (format!("client{number}"), [number; 32]);
            let grant = |rights| {
                AccessChange::Grant(NamedClient { name: name.as_str().into(), key, rights })
            };
            let mut at = dice.up_to(self.calm / 4);
            changes.push((at, grant(rights)));
            for (chance, change) in
                [(30, grant(Rights::ALL)), (85, AccessChange::Revoke(name.clone()))]
            {
                at += timeout + dice.up_to(self.calm / 3);
                changes.extend(dice.percent(chance).then_some((at, change)));
            }
            self.actors.push(named(cast, PublicKey(key)));
        }
        changes.sort_by_key(|&(at, _)| at);
        let make = move |Birth { routes, timeout, .. }| -> Box<dyn Actor> {
            let (changes, next_try) = (changes.clone().into(), Duration::ZERO);
            Box::new(Operator { routes, timeout, changes, next_try, outgoing: None })
        };
        let site = dice.pick(&self.clusters[0].setup.founding.members).site;
        let name = "the operator".into();
        self.actors.push(Cast { name, cluster: 0, site, drift: 0, make: Arc::new(make) });
    }
}

fn named(cast: Cast, key: PublicKey) -> Cast {
    let (name, inner) = (format!("{}, as a named client", cast.name), cast.make.clone());
    let make = move |birth: Birth| -> Box<dyn Actor> {
        Box::new(Named { client: birth.client, inner: inner(birth), key })
    };
    Cast { name, make: Arc::new(make), ..cast }
}

impl Actor for Named {
    fn conversation(&mut self) -> &mut dyn Conversation {
        self.inner.conversation()
    }

    fn identity(&self) -> Identity {
        Identity::Named(self.key)
    }

    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        scene.oracle.introduce(self.client, self.key);
        self.inner.turn(scene)
    }

    fn deadline(&self) -> Option<Duration> {
        self.inner.deadline()
    }

    fn is_content(&self, scene: &Scene) -> bool {
        scene.oracle.access().grant_of(&self.key.0).is_none() || self.inner.is_content(scene)
    }
}

impl Conversation for Operator {
    fn routes(&mut self) -> &mut Routes {
        &mut self.routes
    }

    fn next_request(
        &mut self,
        _: Duration,
        _: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Request)> {
        let change = self.outgoing.take()?;
        Some((self.routes.linked_sequencer()?, Request::ChangeAccess(change)))
    }
}

impl Actor for Operator {
    fn conversation(&mut self) -> &mut dyn Conversation {
        self
    }

    fn identity(&self) -> Identity {
        Identity::Operator
    }

    /// Each process begins at the first change, so old grants are repeated after their revocation.
    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        if scene.is_calm {
            self.changes.clear();
        }
        let table = scene.oracle.access();
        let is_over = |(_, it): &mut (_, AccessChange)| table.shows(it);
        while self.changes.pop_front_if(is_over).is_some() {}
        if self.next_try <= scene.now {
            self.next_try = scene.now + self.timeout / 2;
            let due = self.changes.front().filter(|(at, _)| *at <= scene.true_time);
            self.outgoing = due.map(|(_, change)| change.clone());
            self.changes.pop_front_if(|(_, change)| table.check(change).is_err());
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Duration> {
        self.changes.front().map(|_| self.next_try)
    }

    fn is_content(&self, _: &Scene) -> bool {
        true
    }
}
