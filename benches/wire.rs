//! What it costs to encode a batch, and to carry messages from one endpoint to another.

use std::hint::black_box;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::time::Duration;

use bytes::Bytes;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use diarchy::protocol::{
    Entry, Envelope, Incarnation, Index, Kind, LogSlice, Message, NodeId, Term, Time, Txid,
};
use diarchy::wire::Class::Replication;
use diarchy::wire::codec::{decode_envelope, encode_envelope};
use diarchy::wire::{Endpoint, Event, Identity, Key, Options, Peer};

fn codec(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("codec");
    for count in [1, 256] {
        let kind = Kind::Command(vec![7; 128].into());
        let entries = vec![Entry { term: Term(3), time: Time(1 << 50), kind }; count].into();
        let slice = LogSlice {
            previous: Txid { term: Term(3), index: Index(1 << 20) },
            entries,
            commit: Index(1 << 20),
        };
        let message = Message::Sync { term: Term(3), slice };
        let envelope =
            Envelope { from: NodeId::new(1), incarnation: Incarnation(u64::MAX), message };
        let bytes = encode_envelope(&envelope);
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(format!("encode/{count}"), |bench| {
            bench.iter(|| encode_envelope(black_box(&envelope)))
        });
        group.bench_function(format!("decode/{count}"), |bench| {
            bench.iter(|| decode_envelope(black_box(&bytes)).unwrap())
        });
    }
}

fn node(id: u8) -> Endpoint {
    let [node_keys, client_keys] = [1, 2].map(|byte| Key::from_bytes([byte; 32]).into());
    let identity = Identity::Node { id: NodeId::new(id), node_keys, client_keys };
    Endpoint::new(Options::new([0; 16], identity, Duration::from_millis(500)))
}

fn address() -> SocketAddr {
    ([127, 0, 0, 1], 1).into()
}

/// Returns how many messages arrived.
fn carry(from: &mut Endpoint, to: &mut Endpoint) -> usize {
    from.transmit(Duration::ZERO, |run| {
        run.datagrams().for_each(|datagram| to.receive(Duration::ZERO, address(), datagram));
        ControlFlow::Continue(())
    });
    std::iter::from_fn(|| to.poll_event())
        .filter(|event| matches!(event, Event::Message { .. }))
        .count()
}

/// Sealing, opening and acknowledging, with no system call.
fn link(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("link");
    for (count, length) in [(1, 128), (256, 128), (1, 128 << 10)] {
        let (mut sender, mut receiver) = (node(1), node(2));
        sender.set_peer(NodeId::new(2), address());
        let message = Bytes::from(vec![7; length]);
        group.throughput(Throughput::Bytes((count * length) as u64));
        group.bench_function(format!("{count} of {length} bytes"), |bench| {
            bench.iter(|| {
                for _ in 0..count {
                    sender.send(Peer::Node(NodeId::new(2)), Replication, message.clone()).unwrap();
                }
                let mut arrived = 0;
                while arrived < count {
                    arrived += carry(&mut sender, &mut receiver);
                    carry(&mut receiver, &mut sender);
                }
            });
        });
    }
}

criterion_group!(benches, codec, link);
criterion_main!(benches);
