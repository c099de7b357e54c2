//! The rest of the quick set.

crate::each_holds! {
    cold_start five_election bursts batches recovers_failover resize waiver rival_changes
    snapshot_election stale_ack rollback_vote
}
