//! Grants and revocations under faults.

use diarchy::simulation::{Dice, Reach, Workload, sweep};

use crate::drawn;

#[test]
fn under_any_faults_a_revoked_client_changes_nothing_and_reads_nothing_later() {
    let with_named_clients = |seed| {
        let mut plan = drawn(seed);
        if plan.actors.iter().all(|it| it.name != "the operator") {
            plan.add_named_clients(&mut Dice::new(seed, u64::MAX), &Workload::default());
        }
        plan
    };
    let swept = sweep(0..60, 2, with_named_clients);
    assert!(swept.failed.is_empty(), "{:#?}", swept.failed);
    let [revoked, void] = [Reach::Revocation, Reach::VoidEntry].map(|it| swept.reached.count(it));
    assert!(revoked >= 20 && void > 0, "{revoked} revocations, and {void} entries after them");
}
