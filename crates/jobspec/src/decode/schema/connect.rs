//! The service mesh: sidecars and gateways.

use super::resources::{RESOURCES, VOLUME_MOUNT};
use super::task::{IDENTITY, LOGS};
use super::{
    Kind, Schema, Shape, block, duration, field, flag, many, one, table, text, texts, whole,
};

pub(super) static CONNECT: Schema = block(&[
    flag("native"),
    one("gateway", &GATEWAY),
    one("sidecar_service", &SIDECAR_SERVICE),
    one("sidecar_task", &SIDECAR_TASK),
]);

static SIDECAR_SERVICE: Schema = block(&[
    texts("tags"),
    text("port"),
    one("proxy", &PROXY),
    flag("disable_default_tcp_check"),
    table("meta"),
]);

static PROXY: Schema = block(&[
    text("local_service_address"),
    whole("local_service_port"),
    one("expose", &EXPOSE),
    many("upstreams", "Upstreams", &UPSTREAM),
    one("transparent_proxy", &TRANSPARENT_PROXY),
    field("config", Kind::FreeForm),
]);

static EXPOSE: Schema = block(&[many("path", "Paths", &EXPOSE_PATH)]);

static EXPOSE_PATH: Schema =
    block(&[text("path"), text("protocol"), whole("local_path_port"), text("listener_port")]);

static UPSTREAM: Schema = block(&[
    text("destination_name"),
    text("destination_namespace"),
    text("destination_peer"),
    text("destination_partition"),
    text("destination_type"),
    whole("local_bind_port"),
    text("datacenter"),
    text("local_bind_address"),
    text("local_bind_socket_path"),
    text("local_bind_socket_mode"),
    one("mesh_gateway", &MESH_GATEWAY),
    field("config", Kind::FreeForm),
]);

static MESH_GATEWAY: Schema = block(&[text("mode")]);

static TRANSPARENT_PROXY: Schema = block(&[
    text("uid"),
    whole("outbound_port"),
    texts("exclude_inbound_ports"),
    field("exclude_outbound_ports", Kind::Attribute(Shape::Wholes)),
    texts("exclude_outbound_cidrs"),
    texts("exclude_uids"),
    flag("no_dns"),
]);

static SIDECAR_TASK: Schema = block(&[
    text("name"),
    text("driver"),
    text("user"),
    field("config", Kind::FreeForm),
    table("env"),
    one("resources", &RESOURCES),
    table("meta"),
    duration("kill_timeout"),
    one("logs", &LOGS).sets("LogConfig"),
    duration("shutdown_delay"),
    text("kill_signal"),
    many("volume_mount", "VolumeMounts", &VOLUME_MOUNT),
    many("identity", "Identities", &IDENTITY),
]);

static GATEWAY: Schema = block(&[
    one("proxy", &GATEWAY_PROXY),
    one("ingress", &INGRESS),
    one("terminating", &TERMINATING),
    one("mesh", &MESH),
]);

static GATEWAY_PROXY: Schema = block(&[
    duration("connect_timeout"),
    flag("envoy_gateway_bind_tagged_addresses"),
    field("envoy_gateway_bind_addresses", Kind::Keyed(&BIND_ADDRESS)),
    flag("envoy_gateway_no_default_bind"),
    text("envoy_dns_discovery_type"),
    field("config", Kind::FreeForm),
]);

static BIND_ADDRESS: Schema = block(&[text("address"), whole("port")]).label("Name");

static INGRESS: Schema =
    block(&[one("tls", &GATEWAY_TLS), many("listener", "Listeners", &INGRESS_LISTENER)]);

static GATEWAY_TLS: Schema = block(&[
    flag("enabled"),
    text("tls_min_version"),
    text("tls_max_version"),
    texts("cipher_suites"),
    one("sds", &SDS),
]);

static SDS: Schema = block(&[text("cluster_name"), text("cert_resource")]);

static INGRESS_LISTENER: Schema =
    block(&[whole("port"), text("protocol"), many("service", "Services", &INGRESS_SERVICE)]);

static INGRESS_SERVICE: Schema = block(&[
    text("name"),
    texts("hosts"),
    one("tls", &GATEWAY_TLS),
    one("request_headers", &HEADER_MODIFIERS),
    one("response_headers", &HEADER_MODIFIERS),
    whole("max_connections"),
    whole("max_pending_requests"),
    whole("max_concurrent_requests"),
]);

static HEADER_MODIFIERS: Schema = block(&[table("add"), table("set"), texts("remove")]);

static TERMINATING: Schema = block(&[many("service", "Services", &LINKED_SERVICE)]);

static LINKED_SERVICE: Schema =
    block(&[text("name"), text("ca_file"), text("cert_file"), text("key_file"), text("sni")]);

static MESH: Schema = block(&[]);
