//! The keys of the `client` block.

use super::{NO_VOLUMES, Rule, Shape, block, keys, known};

pub(super) const CLIENT: &[Rule] = &[
    keys("enabled", Shape::Bool),
    keys(
        "alloc_dir state_dir node_class node_pool network_interface preferred_address_family
         bridge_network_name bridge_network_subnet bridge_network_subnet_ipv6 max_kill_timeout
         cgroup_parent cni_path cni_config_dir reservable_cores",
        Shape::Text,
    ),
    keys(
        "min_dynamic_port max_dynamic_port cpu_total_compute memory_total_mb disk_total_mb",
        Shape::Number,
    ),
    keys("bridge_network_hairpin_mode bind_wildcard_default_host_network", Shape::Toggle),
    keys("meta options chroot_env", Shape::Map),
    keys("host_network", Shape::HostNetworks(HOST_NETWORK)),
    block("reserved", RESERVED),
    keys("servers", Shape::List),
    block("server_join", SERVER_JOIN),
    keys("gc_interval", Shape::Text),
    keys("gc_disk_usage_threshold gc_inode_usage_threshold gc_max_allocs", Shape::Number),
    known("gc_parallel_destroys").unused("Bowline chooses how many directories go at once"),
    keys("host_volume", Shape::HostVolumes(HOST_VOLUME)),
    known("host_volumes_dir host_volume_plugin_dir gc_volumes_on_node_gc").unused(NO_VOLUMES),
    known("alloc_mounts_dir common_plugin_dir").unused("Bowline loads no Nomad plugins"),
    known("client_min_port client_max_port").unused("it is for Windows"),
    known("disk_free_mb").unused("Nomad ignores it too; use reserved.disk"),
    known("stats").unused("Nomad ignores it too"),
    known("network_speed").unused("Bowline does not schedule bandwidth"),
    known("node_max_allocs").unused("only resources limit the number of allocations"),
    known("no_host_uuid").unused("a node's id is always random"),
    known("cpu_disable_dmidecode").unused("Bowline never runs dmidecode"),
    keys("disable_remote_exec", Shape::Bool),
    known("nomad_service_discovery").unused("the catalog is always on"),
    known("log_file").unused("Bowline logs only to standard error"),
    block("drain_on_shutdown", &[known("deadline force ignore_system_jobs")])
        .unused("stopping the agent always leaves its tasks running"),
    block("users", &[known("dynamic_user_min dynamic_user_max")])
        .unused("Bowline makes no dynamic users"),
    keys(
        "fingerprint",
        Shape::Named(&[known("name retry_attempts retry_interval exit_on_failure")]),
    )
    .unused("Bowline never probes cloud metadata"),
    block("artifact", ARTIFACT),
    block("template", TEMPLATE)
        .unused("templates are always confined, and wait only as their jobs say"),
];

const SERVER_JOIN: &[Rule] = &[
    keys("retry_join start_join", Shape::List),
    known("retry_interval retry_max")
        .unused("a client never stops calling, every 2 s at the longest"),
];

const HOST_NETWORK: &[Rule] = &[keys("cidr interface reserved_ports", Shape::Text), known("name")];

const HOST_VOLUME: &[Rule] =
    &[keys("path", Shape::Text), keys("read_only", Shape::Bool), known("name")];

const RESERVED: &[Rule] = &[
    keys("cpu memory disk", Shape::Number),
    keys("reserved_ports cores", Shape::Text),
    known("iops").unused("Bowline does not schedule disk operations"),
];

const ARTIFACT: &[Rule] = &[
    keys(
        "http_read_timeout http_max_size git_timeout decompression_size_limit
         set_environment_variables",
        Shape::Text,
    ),
    keys("decompression_file_count_limit", Shape::Number),
    known("gcs_timeout hg_timeout s3_timeout").unused("Bowline downloads only by HTTP and git"),
    known("disable_artifact_inspection").unused("an artifact's links are kept, and never followed"),
    known("disable_filesystem_isolation filesystem_isolation_extra_paths")
        .unused("a download can read what `nobody` can, and can write only to its own folder"),
];

const TEMPLATE: &[Rule] = &[
    known(
        "function_denylist function_blacklist disable_file_sandbox max_stale block_query_wait
         use_client_consul_token",
    ),
    block("wait wait_bounds", &[known("min max")]),
    block("consul_retry vault_retry nomad_retry", &[known("attempts backoff max_backoff")]),
];
