//! The keys of the `server` block.

use super::{ENTERPRISE, NO_GOSSIP, Rule, Shape, block, keys, known};

pub(super) const SERVER: &[Rule] = &[
    keys("enabled", Shape::Bool),
    keys("bootstrap_expect", Shape::Number),
    keys("acl_token_gc_threshold", Shape::Text),
    keys("default_intention_policy leaf_cert_ttl", Shape::Text),
    block("overlay", &[keys("cidr", Shape::Text), keys("node_prefix", Shape::Number)]),
    known("data_dir").unused("the server's state is kept under the top-level data_dir"),
    block("etcd", ETCD),
    block("server_join", &[known("retry_join retry_interval retry_max start_join")])
        .unused(NO_GOSSIP),
    known(
        "authoritative_region encrypt rejoin_after_leave retry_join retry_interval retry_max
         start_join protocol_version",
    )
    .unused(NO_GOSSIP),
    block("client_introduction", &[known("enforcement default_identity_ttl max_identity_ttl")])
        .unused("a client joins with the cluster_secret"),
    known(
        "raft_protocol raft_multiplier raft_snapshot_threshold raft_snapshot_interval
         raft_trailing_logs",
    )
    .unused(NO_RAFT),
    block("raft_boltdb", &[known("no_freelist_sync")]).unused(NO_RAFT),
    keys("job_gc_interval job_gc_threshold eval_gc_threshold batch_eval_gc_threshold", Shape::Text),
    keys("heartbeat_grace failover_heartbeat_ttl node_gc_threshold", Shape::Text),
    known("min_heartbeat_ttl max_heartbeats_per_second")
        .unused("a node is alive while its link is; `heartbeat_grace` is all the time that it has after that"),
    known("deployment_gc_threshold").unused("a deployment is kept as long as its job version"),
    known(
        "csi_volume_claim_gc_interval csi_volume_claim_gc_threshold
         csi_plugin_gc_threshold",
    )
    .unused("Bowline has nothing of that kind to collect"),
    known("num_schedulers enabled_schedulers deploy_query_rate_limit").unused(ONE_SCHEDULER),
    block("default_scheduler_config", SCHEDULER).unused(ONE_SCHEDULER),
    block("plan_rejection_tracker", &[known("enabled node_threshold node_window")])
        .unused(ONE_SCHEDULER),
    known(
        "job_max_priority job_default_priority job_max_count job_max_source_size
         job_tracked_versions",
    )
    .unused("Bowline's limits on jobs are fixed"),
    known(
        "root_key_gc_interval root_key_gc_threshold root_key_rotation_threshold oidc_issuer
         start_timeout",
    )
    .unused("Bowline rotates no keys and issues no identities"),
    keys("enable_event_broker", Shape::Toggle),
    keys("event_buffer_size", Shape::Number),
    block("search", &[known("fuzzy_enabled limit_query limit_results min_term_length")])
        .unused("Bowline has no fuzzy search"),
    known("non_voting_server redundancy_zone upgrade_version license_path").unused(ENTERPRISE),
];

const ETCD: &[Rule] = &[
    keys("endpoints", Shape::List),
    keys("prefix ca_file cert_file key_file username password password_file", Shape::Text),
];

const NO_RAFT: &str = "Bowline keeps its state in SQLite or etcd, not Raft";
const ONE_SCHEDULER: &str = "Bowline has one scheduler, which packs bins and never preempts";

const SCHEDULER: &[Rule] = &[
    known(
        "scheduler_algorithm memory_oversubscription_enabled reject_job_registration
         pause_eval_broker node_limit_for_feasibility_checks",
    ),
    block(
        "preemption_config",
        &[known(
            "batch_scheduler_enabled system_scheduler_enabled service_scheduler_enabled
             sysbatch_scheduler_enabled",
        )],
    ),
];
