//! A node's endpoint takes any datagram, and any frame from a caller that holds the key.
#![no_main]

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::ops::ControlFlow;
use std::time::Duration;

use diarchy::protocol::NodeId;
use diarchy::wire::Class::Replication;
use diarchy::wire::{
    Endpoint, Event, Identity, Key, MIN_PACKET, Options, Peer, SupersededProof, codec,
};
use libfuzzer_sys::arbitrary::{self, Arbitrary};
use snow::StatelessTransportState;
use snow::resolvers::{CryptoResolver, RingResolver};

const CLUSTER: [u8; 16] = [7; 16];
const KEY: [u8; 32] = [1; 32];
const START: [u8; 7] = [0xd1, 0xac, 1, 7, 7, 7, 7];
const CALLER: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 1));

#[derive(Arbitrary, Debug)]
enum Step<'a> {
    Raw(&'a [u8]),
    /// After the magic, the version and the cluster's tag.
    Tagged(&'a [u8]),
    Sealed {
        packet: u16,
        frame: &'a [u8],
    },
    /// Small numbers, which lie within the link's windows.
    Framed {
        flags: u8,
        next: u8,
        newest: u8,
        segment: u8,
        bytes: &'a [u8],
    },
    Reply(u16),
    Wait(u16),
}

struct Rig {
    node: Endpoint,
    now: Duration,
    peer: Option<Peer>,
}

impl Rig {
    /// Gives the last datagram that the node sent.
    fn turn(&mut self) -> Vec<u8> {
        while let Some(event) = self.node.poll_event() {
            if let Event::Opened { peer, .. } = event {
                self.peer = Some(peer);
            }
        }
        let mut last = Vec::new();
        self.node.transmit(self.now, |run| {
            assert!(run.datagrams().all(|datagram| datagram.len() < MIN_PACKET));
            last = run.datagrams().last().unwrap_or_default().into();
            ControlFlow::Continue(())
        });
        last
    }

    /// The handshake of `docs/wire.md`. Gives the keys, and the node's name for the session.
    fn call(&mut self, from: Option<NodeId>) -> (StatelessTransportState, Vec<u8>) {
        let header = [&START[..], &[0], &derive("diarchy id")[..4]].concat();
        let (prologue, shared) = ([&header[..], &CLUSTER].concat(), derive("diarchy shared"));
        let builder = snow::Builder::new("Noise_NNpsk0_25519_AESGCM_SHA256".parse().unwrap());
        let builder = builder.prologue(&prologue).unwrap().psk(0, &shared).unwrap();
        let (mut state, mut body) = (builder.build_initiator().unwrap(), [0; MIN_PACKET]);
        let greeting = ([9u8; 8], from, Some(NodeId::new(0)), None::<[u8; 8]>, "");
        let length = state.write_message(&codec::encode(&greeting), &mut body).unwrap();
        self.node.receive(self.now, CALLER, &[&header, &body[..length]].concat());
        state.read_message(&self.turn()[16..], &mut body).unwrap();
        (state.into_stateless_transport_mode().unwrap(), body[..8].into())
    }
}

fn derive(purpose: &str) -> [u8; 32] {
    let mut hash = RingResolver.resolve_hash(&snow::params::HashChoice::SHA256).unwrap();
    let mut digest = [0; 32];
    hash.input(purpose.as_bytes());
    hash.input(&KEY);
    hash.result(&mut digest);
    digest
}

fn wide(number: impl Into<u64>) -> Vec<u8> {
    number.into().to_le_bytes()[..6].into()
}

libfuzzer_sys::fuzz_target!(|input: (bool, Vec<Step>)| {
    let (is_node, steps) = input;
    let (key, other) = (Key::from_bytes(KEY), Key::from_bytes([2; 32]));
    let supersedes = vec![SupersededProof::new([0; 16], &key, &other)];
    let identity =
        Identity::Node { id: NodeId::new(0), node_keys: key.into(), client_keys: other.into() };
    let options = Options::new(CLUSTER, identity, Duration::from_millis(500));
    let node = Endpoint::new(Options { supersedes, ..options });
    let mut rig = Rig { node, now: Duration::ZERO, peer: None };
    let (cipher, session) = rig.call(is_node.then_some(NodeId::new(1)));
    let seal = |packet: u16, frame: &[u8]| {
        let header = [&START[..], &[3], &session, &wide(packet)].concat();
        let mut sealed = vec![0; frame.len() + 16];
        cipher
            .write_message_with_additional_data(packet.into(), &header, frame, &mut sealed)
            .unwrap();
        [header, sealed].concat()
    };
    for (step, packet) in steps.into_iter().zip(1..u16::MAX) {
        let datagram = match step {
            Step::Raw(bytes) => bytes.into(),
            Step::Tagged(bytes) => [&START, bytes].concat(),
            Step::Sealed { packet, frame } => seal(packet, frame),
            Step::Framed { flags, next, newest, segment, bytes } => {
                let fields = [vec![flags], wide(next), wide(newest), vec![0; 3], wide(segment)];
                seal(packet, &[&fields.concat(), bytes].concat())
            }
            Step::Reply(length) => {
                let _ = rig
                    .peer
                    .map(|peer| rig.node.send(peer, Replication, vec![0; length.into()].into()));
                Vec::new()
            }
            Step::Wait(millis) => {
                rig.now += Duration::from_millis(millis.into());
                Vec::new()
            }
        };
        rig.node.receive(rig.now, CALLER, &datagram);
        rig.turn();
    }
    assert!(!rig.node.is_superseded());
});
