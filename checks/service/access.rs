//! What the log does with the entries of named clients.

use std::time::Duration;

use bytes::Bytes;
use diarchy::protocol::Index;
use diarchy::service::access::{AccessChange, BadGrant, GrantId, MAX_CLIENTS, NamedClient, Rights};
use diarchy::service::kv::{Conditions, KeyWrite};
use diarchy::service::leases::{Intent, LeaseCommand, LeaseRequest, Standing, Terms};
use diarchy::service::{
    Answer, Application, Command, Failure, FaultWindow, Image, Internal, KeyedOutcome,
    KeyedRequest, Operation, Outputs, SessionId, SessionRefusal, Which,
};
use diarchy::wire::codec;

use crate::replica::{ALICE, EXPIRY, Replica};

/// Replies with the sender's name.
struct Who;

impl Application for Who {
    fn apply(&mut self, _: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        Ok(outputs.sender().unwrap().to_owned().into())
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(Vec::new().into())
    }

    fn restore(&mut self, _: &[u8]) -> Result<(), Failure> {
        Ok(())
    }
}

fn grant_of(name: &str, key: u16) -> AccessChange {
    let key = std::array::from_fn(|place| key.to_le_bytes()[place % 2]);
    AccessChange::Grant(NamedClient { name: name.into(), key, rights: Rights::ALL })
}

impl Replica {
    fn change(&mut self, change: &AccessChange) -> Option<GrantId> {
        self.apply_bytes(Internal::Access.encode(&codec::encode(change))).unwrap();
        Some(self.index)
    }

    /// Every client uses one connection id, as one that had learnt another's would.
    fn send(&mut self, grant: Option<GrantId>, operation: Operation) -> Option<Answer> {
        let command = Command { client: ALICE, operation, payload: b"m" }.encode();
        Some(self.apply_bytes(Command::sent_by(command, grant)).unwrap()?.1)
    }

    fn open_as(
        &mut self,
        grant: Option<GrantId>,
        which: Which,
    ) -> Result<SessionId, SessionRefusal> {
        match self.send(grant, Operation::Open { tag: 0, which, expiry: EXPIRY }) {
            Some(Answer::Opened { session, .. }) => Ok(session),
            Some(Answer::NotOpened { why, .. }) => Err(why),
            other => panic!("{other:?}"),
        }
    }

    fn reply(&mut self, grant: Option<GrantId>, operation: Operation) -> Option<Bytes> {
        match self.send(grant, operation)? {
            Answer::Committed { reply, .. }
            | Answer::Once(_, KeyedOutcome::Committed { reply, .. }) => Some(reply),
            _ => None,
        }
    }

    fn lease(&mut self, grant: Option<GrantId>, intent: Intent) -> Option<Standing> {
        let (terms, number) = (Terms::new("grid", "x"), self.index.0);
        let request = LeaseRequest { terms, instance: 1, number, intent };
        let fault_window = FaultWindow::new(EXPIRY, 1.0, 0);
        let command = LeaseCommand::Request { request, fault_window };
        match self.send(grant, Operation::Lease(command.into()))? {
            Answer::Lease(answer) => Some(answer.standing),
            other => panic!("{other:?}"),
        }
    }

    fn restored(mut self) -> Self {
        let image = self.service.snapshot().unwrap();
        let mut fresh = Self { service: Self::running(Who).service, ..self };
        fresh.service.restore(&image).unwrap();
        fresh
    }
}

fn with_clients() -> (Replica, [Option<GrantId>; 3]) {
    let mut replica = Replica::running(Who);
    let grants = [replica.change(&grant_of("a", 1)), replica.change(&grant_of("b", 2)), None];
    (replica, grants)
}

fn message(session: SessionId, number: u64) -> Operation<'static> {
    Operation::Submit { session, number, answered: 0 }
}

const ONCE: Operation = Operation::Once(KeyedRequest { key: [1; 16], message: [2; 16] });
const RENEW: Intent = Intent::Renew { progress: 0, seen: Index::ZERO, resigned: 0 };

#[test]
fn each_client_has_its_own_session_names_and_idempotency_keys() {
    let (mut replica, grants) = with_clients();
    for _ in 0..2 {
        for (grant, name) in grants.into_iter().zip(["a", "b", "default"]) {
            let session = replica.open_as(grant, Which::Named("orders")).unwrap();
            assert_eq!(replica.reply(grant, message(session, 1)).unwrap(), name);
            assert_eq!(replica.reply(grant, ONCE).unwrap(), name);
        }
        assert_eq!(replica.service.summary().sessions, 3);
        replica = replica.restored();
    }
}

#[test]
fn no_client_can_take_use_close_or_keep_alive_the_session_of_another() {
    for (owner, other) in [(0, 1), (0, 2), (2, 0)] {
        let (mut replica, grants) = with_clients();
        let (owner, other) = (grants[owner], grants[other]);
        let session = replica.open_as(owner, Which::New).unwrap();
        replica = replica.restored();
        assert_eq!(
            replica.open_as(other, Which::Existing(session)),
            Err(SessionRefusal::TakenOver)
        );
        assert_eq!(replica.reply(other, message(session, 1)), None);
        replica.send(other, Operation::Close { session });
        assert!(replica.reply(owner, message(session, 1)).is_some());
        assert_eq!(replica.reply(other, message(session, 1)), None, "it got the other's reply");
        for _ in 0..2 {
            replica.clock += EXPIRY / 2 + Duration::from_secs(1);
            replica.send(other, Operation::Touch { session });
        }
        assert_eq!(replica.open_as(owner, Which::Existing(session)), Err(SessionRefusal::Expired));
    }
}

#[test]
fn no_client_can_renew_or_release_the_lease_of_another() {
    let (mut replica, [a, b, default]) = with_clients();
    let holding = replica.lease(a, RENEW);
    assert!(matches!(holding, Some(Standing::Holding(_))));
    replica = replica.restored();
    for (other, intent) in
        itertools::iproduct!([b, default], [RENEW, Intent::Leave { failed: true }])
    {
        assert_eq!(replica.lease(other, intent), Some(Standing::OtherTerms));
    }
    assert_eq!(replica.lease(a, RENEW), holding);
}

#[test]
fn an_entry_after_its_clients_revocation_does_nothing_even_if_the_name_is_granted_again() {
    for (place, name) in [(0, "a"), (2, "default")] {
        let (mut replica, grants) = with_clients();
        let session = replica.open_as(grants[place], Which::Named("orders")).unwrap();
        replica.change(&AccessChange::Revoke(name.into()));
        let again = replica.change(&grant_of(name, 3));
        replica = replica.restored();
        assert_eq!(replica.send(grants[place], message(session, 1)), None);
        assert_eq!(replica.send(grants[place], ONCE), None);
        assert_eq!(replica.lease(grants[place], RENEW), None);
        assert_eq!(replica.service.messages(), 0);
        if name == "a" {
            assert_eq!(replica.open_as(again, Which::Named("orders")), Ok(session));
        }
    }
}

#[test]
fn a_grant_takes_no_name_or_key_that_is_anothers_and_the_table_is_bounded() {
    let (mut replica, _) = with_clients();
    replica.change(&AccessChange::Revoke("b".into()));
    for number in 1..MAX_CLIENTS as u16 {
        replica.change(&grant_of(&format!("c{number}"), 10 + number));
    }
    let before = replica.service.coordination().access().clone();
    for (change, why) in [
        (grant_of("a", 3), BadGrant::NameTaken),
        (grant_of("x", 1), BadGrant::KeyTaken),
        (grant_of("b", 2), BadGrant::KeyTaken),
        (grant_of("default", 3), BadGrant::Reserved),
        (grant_of("a/", 3), BadGrant::Name),
        (grant_of("x", 3), BadGrant::Full),
    ] {
        assert_eq!(before.check(&change), Err(why));
        replica.change(&change);
    }
    assert_eq!(*replica.service.coordination().access(), before);
}

#[test]
fn a_write_that_is_retried_across_a_change_of_rights_takes_effect_once() {
    let (mut replica, [a, b, _]) = with_clients();
    let (key, value, conditions) = ("k".into(), Some("v".into()), Conditions::default());
    let write = KeyWrite { id: [1; 16], after: Index::ZERO, key, value, conditions };
    let version = |replica: &mut Replica, grant| match replica
        .send(grant, Operation::Write(write.clone().into()))
    {
        Some(Answer::Written { outcome, .. }) => outcome.unwrap(),
        other => panic!("{other:?}"),
    };
    let first = version(&mut replica, a);
    let rights = Rights { lease: true, ..Rights::default() };
    let key = std::array::from_fn(|place| [1, 0][place % 2]);
    let changed =
        replica.change(&AccessChange::Grant(NamedClient { name: "a".into(), key, rights }));
    assert_eq!(version(&mut replica, changed), first);
    assert!(version(&mut replica, b) > first);
}
