//! A client written from `docs/wire.md` alone. It pins format 1, and can break its rules.

use std::ops::ControlFlow;
use std::time::Duration;

use diarchy::wire::Class::Replication;
use diarchy::wire::{Endpoint, Event};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use snow::{Builder, StatelessTransportState};

use crate::network::{CLUSTER, NODE_KEY, address, ms, node};

const START: &[u8] = b"\xd1\xac\x01a cl";

/// What the tests' client key derives.
const SHARED: &str = "bc0b21aacc533e6a0102efbf8589ca6511073a4c92e5f5c7c49a1d98b2e5d4ec";
const KEY_ID: &str = "7f71eaec";

/// Session 7, from no node, to node 0, with no session in use, and "hi".
const GREETING: &[u8] = b"\x07\0\0\0\0\0\0\0\0\x01\0\0\x02hi";

struct Client {
    node: Endpoint,
    cipher: StatelessTransportState,
    session: Vec<u8>,
    packet: u64,
    now: Duration,
}

fn drain(node: &mut Endpoint, now: Duration) -> Vec<Vec<u8>> {
    let mut datagrams = Vec::new();
    node.transmit(now, |run| {
        datagrams.extend(run.datagrams().map(Vec::from));
        ControlFlow::Continue(())
    });
    datagrams
}

impl Client {
    fn call(greeting: &[u8]) -> Option<Self> {
        let (mut node, public) = (Endpoint::new(node(0)), NODE_KEY.public().0);
        let header = [START, &[1], &hex::decode(KEY_ID).unwrap(), &public[..4]].concat();
        let prologue = [&header[..], &CLUSTER].concat();
        let shared = hex::decode(SHARED).unwrap().try_into().unwrap();
        let builder = Builder::new("Noise_NKpsk0_25519_AESGCM_SHA256".parse().unwrap());
        let builder = builder.prologue(&prologue).unwrap().psk(0, &shared).unwrap();
        let mut noise = builder.remote_public_key(&public).unwrap().build_initiator().unwrap();
        let mut buffer = [0; 200];
        let length = noise.write_message(greeting, &mut buffer).unwrap();
        node.receive(ms(0), address(1), &[&header, &buffer[..length]].concat());

        let answer = drain(&mut node, ms(0)).pop()?;
        assert_eq!(answer[..16], [START, &[2], &greeting[..8]].concat());
        let length = noise.read_message(&answer[16..], &mut buffer).unwrap();
        assert_eq!(buffer[8..length], [1, 0, 0, 0, 0], "from node 0, and nothing more");
        let cipher = noise.into_stateless_transport_mode().unwrap();
        Some(Self { node, cipher, session: buffer[..8].into(), packet: 0, now: ms(0) })
    }

    /// Returns the frames that the node sends in turn.
    fn send(&mut self, frame: &[u8]) -> Vec<Vec<u8>> {
        self.packet += 1;
        let header = [START, &[3], &self.session, &six(self.packet)].concat();
        let mut buffer = [0; 1300];
        let sealed = self.cipher.write_message_with_additional_data(
            self.packet,
            &header,
            frame,
            &mut buffer,
        );
        self.node.receive(self.now, address(1), &[&header, &buffer[..sealed.unwrap()]].concat());
        let data = drain(&mut self.node, self.now).into_iter().filter(|datagram| datagram[7] == 3);
        let frames = data.map(|datagram| {
            let (header, sealed) = datagram.split_at(22);
            let packet = header[16..].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
            let length =
                self.cipher.read_message_with_additional_data(packet, header, sealed, &mut buffer);
            buffer[..length.unwrap()].to_vec()
        });
        frames.collect()
    }

    fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.node.poll_event()).collect()
    }
}

fn six(number: u64) -> Vec<u8> {
    number.to_le_bytes()[..6].into()
}

fn frame(flags: u8, next: u64, newest: u64, rest: &[u8]) -> Vec<u8> {
    [&[flags][..], &six(next), &six(newest), &[0; 3], rest].concat()
}

fn urgent_segment(number: u64, bytes: &[u8]) -> Vec<u8> {
    frame(3, 0, 0, &[&six(number), bytes].concat())
}

#[test]
fn the_bytes_of_format_one_are_as_documented() {
    assert_eq!(
        hex::encode(NODE_KEY.public().0),
        "7bea728a691b0912ba804e5d13cdfaf356b4e8d7813fa9e1e8ff237fa2b41176"
    );
    let mut client = Client::call(GREETING).unwrap();
    assert_eq!(client.send(&urgent_segment(1, b"der")), [frame(8, 0, 1, &[0b10])]);
    assert_eq!(client.send(&urgent_segment(0, b"\x05\0\0\0or")), [frame(0, 2, 2, &[])]);
    let events = client.events();
    let [Event::Opened { hello, .. }, Event::Message { bytes, .. }] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!([hello, bytes], ["hi", "order"]);
}

#[test]
fn a_segment_with_classes_is_as_documented() {
    let mut client = Client::call(GREETING).unwrap();
    assert_eq!(client.session[7] >> 7, 1, "the node reads classes");
    let (lengths, pieces) = (b"\x05\0\x06\0\x07\0", b"\x01\0\0\0c\x02\0\0\0re\x03\0\0\0bulpadding");
    let messages = |client: &mut Client| -> Vec<_> {
        let message =
            |event| if let Event::Message { bytes, .. } = event { Some(bytes) } else { None };
        client.events().into_iter().filter_map(message).collect()
    };
    client.send(&frame(3 | 64, 0, 0, &[&six(1)[..], &six(0), lengths, pieces].concat()));
    assert_eq!(messages(&mut client), ["c"]);
    client.send(&urgent_segment(0, &[]));
    assert_eq!(messages(&mut client), ["re", "bul"]);
}

#[test]
fn a_client_that_claims_a_nodes_number_gets_no_answer() {
    assert!(Client::call(&[&GREETING[..8], &[1, 5], &GREETING[9..]].concat()).is_none());
}

#[test]
fn announcing_a_message_over_the_limit_closes_the_link() {
    let mut client = Client::call(GREETING).unwrap();
    client.send(&urgent_segment(0, &[1, 0, 0x40, 0]));
    assert!(matches!(client.events()[..], [Event::Opened { .. }, Event::Closed { .. }]));
}

#[test]
fn a_segment_that_is_acknowledged_and_then_asked_for_counts_once() {
    let mut client = Client::call(GREETING).unwrap();
    client.send(&urgent_segment(0, &[]));
    let [Event::Opened { peer, .. }] = client.events()[..] else { panic!("no link") };
    let idle = frame(0, 0, 0, &[]);
    client.node.send(peer, Replication, vec![0; 2000].into()).unwrap();
    assert_eq!(client.send(&idle).len(), 2);
    client.send(&frame(8, 0, 0, &[0b10]));
    client.send(&frame(0, 1, 0, &[]));
    client.now = ms(400);
    assert_eq!(client.send(&idle).len(), 1, "the second is repeated");
    client.send(&frame(0, 2, 0, &[]));
    client.node.send(peer, Replication, vec![0; 2000].into()).unwrap();
    assert_eq!(client.send(&idle).len(), 2);
}

#[test]
fn senseless_frames_under_the_right_keys_leave_nothing_behind() {
    for seed in 0..100 {
        let (mut client, mut random) =
            (Client::call(GREETING).unwrap(), ChaCha8Rng::seed_from_u64(seed));
        client.send(&urgent_segment(0, &[]));
        let [Event::Opened { peer, .. }] = client.events()[..] else { panic!("no link") };
        for turn in 1..200 {
            _ = client.node.send(peer, Replication, vec![0; random.random_range(0..3000)].into());
            let [next, newest, number] = [(); 3].map(|()| {
                if random.random_bool(0.9) { random.random_range(0..turn) } else { random.random() }
            });
            let mut rest = six(number);
            rest.resize(
                random.random_range(0..1200),
                if seed % 2 == 0 { 0 } else { random.random() },
            );
            client.send(&frame(random.random::<u8>() & !4, next, newest, &rest));
            client.events();
        }
        client.send(&frame(4, 0, 0, &[]));
        assert_eq!((client.node.clients(), client.node.client_bytes()), (0, 0));
    }
}
