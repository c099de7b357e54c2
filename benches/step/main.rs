//! The core's own cost: entries committed a second by three nodes in one thread, with no network
//! and a disk that flushes at once. A batch counts once all three nodes have handed it to their
//! application. With `--features compare`, raft-rs and OmniPaxos do the same work.

#[cfg(feature = "compare")]
mod omni_paxos;
mod ours;
#[cfg(feature = "compare")]
mod raft_rs;

use bytes::Bytes;
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};

fn commit(criterion: &mut Criterion) {
    // On the heap, so that each clone is counted as a real payload's is.
    let payload = Bytes::copy_from_slice(&[7; 128]);
    let mut group = criterion.benchmark_group("step");
    for batch in [1, 256] {
        group.throughput(Throughput::Elements(batch));
        let mut measure = |name, commit: &mut dyn FnMut()| {
            group.bench_function(BenchmarkId::new(name, batch), |it| it.iter(&mut *commit));
        };
        let mut cluster = ours::Cluster::elected();
        measure("diarchy", &mut || cluster.commit(&payload, batch));
        #[cfg(feature = "compare")]
        {
            let mut cluster = raft_rs::Cluster::elected();
            measure("raft-rs", &mut || cluster.commit(&payload, batch));
            let mut cluster = omni_paxos::Cluster::elected(batch);
            measure("omnipaxos", &mut || cluster.commit(&payload, batch));
        }
    }
    group.finish();
}

criterion_group!(benches, commit);
criterion_main!(benches);
