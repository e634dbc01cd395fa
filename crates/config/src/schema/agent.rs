//! The keys at the top of a file.

use super::client::CLIENT;
use super::server::SERVER;
use super::{ENTERPRISE, NO_GOSSIP, Rule, Shape, block, keys, known};

pub(crate) const AGENT: &[Rule] = &[
    keys("name region datacenter data_dir bind_addr log_level", Shape::Text),
    keys("cluster_secret cluster_secret_file", Shape::Text),
    keys("log_json", Shape::Bool),
    block("addresses", &[keys("http consul rpc", Shape::Text), SERF]),
    block("advertise", &[keys("http rpc", Shape::Text), SERF]),
    block("ports", &[keys("http consul dns rpc", Shape::Number), SERF]),
    block("client", CLIENT),
    block("server", SERVER),
    keys("plugin", Shape::Plugins),
    known("disable_update_check disable_anonymous_signature"),
    known(
        "log_file log_rotate_bytes log_rotate_duration log_rotate_max_files log_include_location
         enable_syslog syslog_facility",
    )
    .unused("Bowline logs only to standard error, in one layout"),
    known("leave_on_interrupt leave_on_terminate")
        .unused("stopping the agent always leaves its tasks running"),
    known("plugin_dir").unused("Bowline's task drivers are built in"),
    known("enable_debug").unused("Bowline has no profiling endpoints"),
    known("http_api_response_headers").unused("the API adds no headers, and refuses other origins"),
    block("acl", ACL),
    block("tls", TLS),
    keys("consul", Shape::Noted(CONSUL)),
    block("vault", VAULT).unused("Bowline does not talk to Vault"),
    block("telemetry", TELEMETRY),
    block("ui", UI).unused("Bowline has no web interface"),
    block("limits", LIMITS).unused("Bowline's connection limits have no settings"),
    block("autopilot", AUTOPILOT).unused(NO_GOSSIP),
    block("rpc", RPC).unused("the cluster port's limits have no settings"),
    block("audit", AUDIT).unused(ENTERPRISE),
    block("sentinel", SENTINEL).unused(ENTERPRISE),
    block("reporting", REPORTING).unused(ENTERPRISE),
    block("eventlog", &[known("enabled level")]).unused("it is for Windows"),
    keys("keyring", Shape::Named(KEYRING))
        .unused("the key to the variables is a file beside the store"),
];

const SERF: Rule = known("serf").unused(NO_GOSSIP);

const ACL: &[Rule] = &[
    keys("enabled", Shape::Bool),
    keys("token_min_expiration_ttl token_max_expiration_ttl", Shape::Text),
    known("token_ttl policy_ttl role_ttl").unused("nothing is cached, so a change counts at once"),
    known("replication_token").unused("a cluster is one region"),
];

const TLS: &[Rule] = &[
    keys("http verify_https_client", Shape::Bool),
    keys("ca_file cert_file key_file tls_min_version", Shape::Text),
    known("rpc rpc_upgrade_mode verify_server_hostname")
        .unused("agents always speak mutual TLS, with certificates that cluster_secret earns them"),
    known("tls_cipher_suites tls_prefer_server_cipher_suites")
        .unused("Bowline offers only AEAD ciphers with forward secrecy"),
];

const IDENTITY: &[Rule] = &[known("name aud env file filepath ttl extra_claims")];

const CONSUL: &[Rule] = &[
    known(
        "name address auth token namespace timeout tags auto_advertise checks_use_advertise
         ssl verify_ssl share_ssl ca_file cert_file key_file grpc_address grpc_ca_file
         allow_unauthenticated service_auth_method task_auth_method
         client_auto_join client_service_name client_http_check_name
         client_failures_before_critical client_failures_before_warning
         server_auto_join server_service_name server_http_check_name server_serf_check_name
         server_rpc_check_name server_failures_before_critical server_failures_before_warning",
    ),
    block("service_identity task_identity", IDENTITY),
];

const VAULT: &[Rule] = &[
    known(
        "name enabled namespace address jwt_auth_backend_path create_from_role
         ca_file ca_path cert_file key_file tls_server_name tls_skip_verify
         token allow_unauthenticated task_token_ttl",
    ),
    block("default_identity", IDENTITY),
];

const TELEMETRY: &[Rule] = &[
    keys("prometheus_metrics filter_default", Shape::Toggle),
    keys(
        "disable_hostname use_node_name publish_allocation_metrics publish_node_metrics
         disable_dispatched_job_summary_metrics disable_allocation_hook_metrics",
        Shape::Bool,
    ),
    keys("prefix_filter", Shape::List),
    known("disable_quota_utilization_metrics disable_rpc_rate_metrics_labels"),
    known("collection_interval in_memory_collection_interval in_memory_retention_period")
        .unused("Bowline measures when /v1/metrics is asked, and counts from the agent's start"),
    known(
        "include_alloc_metadata_in_metrics allowed_metadata_keys_in_metrics
         disable_tagged_metrics backwards_compatible_metrics",
    )
    .unused("the labels of Bowline's metrics are fixed"),
    known(
        "statsite_address statsd_address datadog_address datadog_tags
         circonus_api_token circonus_api_app circonus_api_url circonus_submission_interval
         circonus_submission_url circonus_check_id circonus_check_force_metric_activation
         circonus_check_instance_id circonus_check_search_tag circonus_check_display_name
         circonus_check_tags circonus_broker_id circonus_broker_select_tag",
    )
    .unused("Bowline sends its metrics nowhere; have the collector read /v1/metrics"),
];

const UI: &[Rule] = &[
    known("enabled show_cli_hints"),
    block("consul vault", &[known("ui_url")]),
    block("label", &[known("text background_color text_color")]),
    block(
        "content_security_policy",
        &[known(
            "connect_src default_src form_action frame_ancestors img_src script_src style_src",
        )],
    ),
];

const LIMITS: &[Rule] = &[known(
    "https_handshake_timeout http_max_conns_per_client rpc_handshake_timeout
     rpc_max_conns_per_client",
)];

const AUTOPILOT: &[Rule] = &[known(
    "cleanup_dead_servers last_contact_threshold max_trailing_logs min_quorum
     server_stabilization_time enable_redundancy_zones disable_upgrade_migration
     enable_custom_upgrades",
)];

const RPC: &[Rule] = &[known(
    "accept_backlog keep_alive_interval connection_write_timeout max_stream_window_size
     stream_open_timeout stream_close_timeout dial_timeout",
)];

const AUDIT_SINK: &[Rule] = &[known(
    "name type delivery_guarantee format path mode rotate_bytes rotate_duration rotate_max_files",
)];
const AUDIT_FILTER: &[Rule] = &[known("name type endpoints stages operations")];
const AUDIT: &[Rule] = &[
    known("enabled"),
    keys("sink", Shape::Named(AUDIT_SINK)),
    keys("filter", Shape::Named(AUDIT_FILTER)),
];

/// The keys of all providers together.
const KEYRING: &[Rule] = &[known(
    "name active region access_key secret_key session_token kms_key_id endpoint
     tenant_id client_id client_secret environment vault_name key_name resource
     credentials project key_ring crypto_key
     address token namespace mount_path key_id_prefix disable_renewal
     tls_ca_cert tls_client_cert tls_client_key tls_server_name tls_skip_verify",
)];

const SENTINEL: &[Rule] = &[
    keys("import", Shape::Named(&[known("name path args")])),
    known("additional_enabled_modules"),
];

const REPORTING: &[Rule] = &[
    block("license", &[known("enabled")]),
    known(
        "snapshot_retention_time disable_product_usage_reporting address export_interval
         non_production",
    ),
];
