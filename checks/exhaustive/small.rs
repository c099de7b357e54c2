//! The quick models that take a second or two at most.

crate::each_holds! {
    failover roster_change slow_disk recovers_election recovers_replication replace promote
    switchover stand_aside wiped_disk damaged_log snapshot snapshot_entry peer_catch_up
    canvass old_entry two_changes late_snapshot waiver_end relayed peer_repair both_damaged rollback
    after_doubt read_commit read_sequencer read_processor read_voters read_waiver read_disks
}
