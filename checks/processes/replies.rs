//! An application whose replies are far larger than a link's queue.

use std::thread;

use bytes::Bytes;
use diarchy::server::Server;
use diarchy::service::{Application, Failure, Image, KeyedOutcome, Outputs};

use crate::harness::ONE;

const REPLY: usize = 100_000;

struct Repeater;

impl Application for Repeater {
    fn apply(&mut self, message: &[u8], _: &mut Outputs) -> Result<Bytes, Failure> {
        Ok(message.repeat(REPLY).into())
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(Vec::new().into())
    }

    fn restore(&mut self, _: &[u8]) -> Result<(), Failure> {
        Ok(())
    }
}

#[test]
fn replies_wait_for_room_on_the_link() {
    let cluster = ONE.create();
    let server = Server::open(cluster.host("a1"), "a1", Repeater).unwrap();
    let stopper = server.stopper();
    let node = thread::spawn(move || server.run());

    let session = cluster.client().session().unwrap();
    let tickets: Vec<_> = (0..100).map(|byte| session.submit(&[byte]).unwrap()).collect();
    for (byte, mut ticket) in (0..).zip(tickets) {
        assert!(ticket.wait().unwrap().bytes == vec![byte; REPLY], "reply {byte} is wrong");
    }

    let caller = &cluster.client().caller().unwrap();
    thread::scope(|scope| {
        for byte in 0..16 {
            scope.spawn(move || {
                let outcome = caller.submit_once(&[byte], &[byte; 10]).unwrap();
                let KeyedOutcome::Committed { reply, .. } = outcome else { panic!("{outcome:?}") };
                assert!(reply == vec![byte; 10 * REPLY], "keyed reply {byte} is wrong");
            });
        }
    });
    stopper.stop();
    node.join().unwrap().unwrap();
}
