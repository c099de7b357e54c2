//! A process is sent ahead only the messages that it is then given, with the same context.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use diarchy::protocol::{Entry, Index, Kind, Time};
use diarchy::service::{Application, Command, Failure, Image, Operation, Outputs, Upcoming};

use crate::replica::{ALICE, BOB, EXPIRY, Replica};

#[derive(Default)]
struct Told(VecDeque<(Index, Time, Vec<u8>)>);

impl Application for Told {
    fn send_ahead(&mut self, it: Upcoming) -> bool {
        self.0.push_back((it.index, it.time, it.message.into()));
        true
    }

    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        let given = (outputs.index(), outputs.time(), message.to_vec());
        self.0.pop_front().into_iter().for_each(|told| assert_eq!(told, given));
        Ok(Bytes::new())
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        assert_eq!(self.0, []);
        Ok(Vec::new().into())
    }

    fn restore(&mut self, _: &[u8]) -> Result<(), Failure> {
        Ok(())
    }
}

#[test]
fn sending_ahead_ends_before_whatever_might_not_be_applied() {
    let (ms, late) = (Duration::from_millis, EXPIRY * 2);
    // Who sends which number, and when. The last is passed over by an operator in one case.
    for (messages, is_skipped, sure) in [
        (vec![(ALICE, 2, ms(5)), (ALICE, 3, ms(1)), (ALICE, 4, ms(9))], false, 3),
        (vec![(ALICE, 2, ms(0)), (ALICE, 2, ms(0)), (ALICE, 3, ms(0))], false, 1),
        (vec![(ALICE, 2, ms(0)), (ALICE, 4, ms(0))], false, 1),
        (vec![(ALICE, 2, ms(0)), (BOB, 3, ms(0))], false, 1),
        (vec![(ALICE, 2, ms(0)), (ALICE, 3, late)], false, 1),
        (vec![(ALICE, 2, ms(0)), (ALICE, 3, ms(0))], true, 1),
        (vec![(ALICE, 1, ms(0)), (ALICE, 2, ms(0))], false, 0),
    ] {
        let mut replica = Replica::running(Told::default());
        let session = replica.session(ALICE);
        replica.submit((ALICE, session), (1, 0), "first").unwrap();
        let entry = |&(client, number, after): &(_, u64, Duration)| {
            let operation = Operation::Submit { session, number, answered: 0 };
            let command = Command { client, operation, payload: &[number as u8] }.encode();
            let time = Time((replica.clock + after).as_micros() as u64);
            Entry { term: replica.term, time, kind: Kind::Command(command) }
        };
        let (entries, first): (Vec<_>, _) =
            (messages.iter().map(entry).collect(), replica.index + 1);
        let Replica { service, outputs, .. } = &mut replica;
        if is_skipped {
            service.pass_over(first + 1);
        }
        assert_eq!(service.send_ahead(first, entries.iter()), sure, "{messages:?}");
        for (index, entry) in first.onward().zip(&entries) {
            service.apply(index, entry, outputs).unwrap();
        }
        service.snapshot().unwrap();
    }
}
