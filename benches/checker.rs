//! The checker's speed: states a second with no reduction, and what each reduction saves on one
//! scope.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use diarchy::models::{self, Control, Reductions, Scope, Verdict};

/// One thread visits every state, and gives their number.
fn check(scope: &Scope) -> u64 {
    let report = scope.clone().model().unwrap().check(&Control::default());
    assert_eq!(report.verdict, Verdict::Holds);
    report.states
}

fn reductions(criterion: &mut Criterion) {
    let mut scope = models::scope("failover").unwrap();
    for bound in ["entries=0", "crashes=0", "echoes=no"] {
        scope.bounds.set(bound).unwrap();
    }
    scope.expects = models::Property::SecondTermCommits.into();
    let fold = Reductions { fold: true, ..Reductions::NONE };
    let forget = Reductions { forget: true, ..fold };
    let hasten = Reductions { hasten: true, ..forget };
    let ladder = [
        ("none", Reductions::NONE),
        ("fold", fold),
        ("forget", forget),
        ("hasten", hasten),
        ("cover", Reductions::ALL),
    ];
    let mut group = criterion.benchmark_group("election");
    group.sample_size(10);
    for (name, reductions) in ladder {
        scope.reductions = reductions;
        group.throughput(Throughput::Elements(check(&scope)));
        group.bench_function(name, |bencher| bencher.iter(|| check(&scope)));
    }
    group.finish();
}

criterion_group!(benches, reductions);
criterion_main!(benches);
