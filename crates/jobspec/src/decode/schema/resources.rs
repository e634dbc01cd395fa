//! Processors, memory, devices, networks and volumes.

use super::job::{AFFINITY, CONSTRAINT};
use super::{Kind, Schema, Shape, block, field, flag, many, one, text, texts, whole};
use crate::decode::finish;

pub(super) static RESOURCES: Schema = block(&[
    whole("cpu"),
    whole("cores"),
    whole("memory").sets("MemoryMB"),
    whole("memory_max").sets("MemoryMaxMB"),
    whole("disk").sets("DiskMB"),
    many("network", "Networks", &NETWORK),
    many("device", "Devices", &DEVICE),
    one("numa", &NUMA),
    whole("secrets").sets("SecretsMB"),
    whole("iops"),
]);

static DEVICE: Schema = block(&[
    whole("count"),
    many("constraint", "Constraints", &CONSTRAINT),
    many("affinity", "Affinities", &AFFINITY),
])
.label("Name");

static NUMA: Schema = block(&[text("affinity"), texts("devices")]);

pub(super) static NETWORK: Schema = block(&[
    text("mode"),
    text("device"),
    text("cidr"),
    text("ip"),
    one("dns", &DNS),
    many("reserved_ports", "ReservedPorts", &PORT),
    many("port", "DynamicPorts", &PORT),
    text("hostname"),
    whole("mbits"),
    one("cni", &CNI),
])
.finish(finish::network);

static DNS: Schema = block(&[texts("servers"), texts("searches"), texts("options")]);

static PORT: Schema = block(&[
    whole("static").sets("Value"),
    whole("to"),
    text("host_network"),
    flag("ignore_collision"),
])
.label("Label");

static CNI: Schema = block(&[field("args", Kind::Attribute(Shape::TextMap))]);

pub(super) static EPHEMERAL_DISK: Schema =
    block(&[flag("sticky"), flag("migrate"), whole("size").sets("SizeMB")]);

pub(super) static VOLUME: Schema = block(&[
    text("type"),
    text("source"),
    flag("read_only"),
    flag("sticky"),
    text("access_mode"),
    text("attachment_mode"),
    one("mount_options", &MOUNT_OPTIONS),
    flag("per_alloc"),
])
.label("Name");

static MOUNT_OPTIONS: Schema = block(&[text("fs_type"), texts("mount_flags")]);

pub(super) static VOLUME_MOUNT: Schema = block(&[
    text("volume"),
    text("destination"),
    flag("read_only"),
    text("propagation_mode"),
    text("selinux_label"),
]);
