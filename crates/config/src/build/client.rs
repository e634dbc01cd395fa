//! The `client` block.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::time::Duration;

use ipnet::Ipv4Net;
use model::{Capacity, HostVolume};

use super::{Reader, artifact, docker, drivers, values};
use crate::merged::Merged;
use crate::networks::{Networking, Selector, parse_cidr};
use crate::{Bridge, Client};

const DEFAULT_BRIDGE: &str = "nomad";
const DEFAULT_SUBNET: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(172, 26, 64, 0), 20);
const DEFAULT_CNI_PATH: [&str; 2] = ["/opt/cni/bin", "/usr/libexec/cni"];
const DEFAULT_CNI_CONFIG_DIR: &str = "/opt/cni/config";
const DEFAULT_DYNAMIC_PORTS: RangeInclusive<u16> = 20000..=32000;
const DEFAULT_MAX_KILL_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn build(reader: &mut Reader, dev: bool) -> Client {
    let merged = reader.merged;
    let meta = merged.under("client.meta");
    drivers::check_options(reader);
    Client {
        alloc_dir: reader.parse("client.alloc_dir", values::absolute_path),
        state_dir: reader.parse("client.state_dir", values::absolute_path),
        node_class: reader.parse("client.node_class", values::name).unwrap_or_default(),
        node_pool: reader
            .parse("client.node_pool", values::node_pool)
            .unwrap_or_else(|| model::DEFAULT.into()),
        meta: meta.filter_map(|(key, it)| Some((key.to_owned(), it.text()?.to_owned()))).collect(),
        networking: networking(reader),
        dns_port: super::discovery::dns_port(reader),
        bind_wildcard: bind_wildcard(reader),
        reserved: Capacity {
            cpu_mhz: reserved(reader, "client.reserved.cpu", "client.cpu_total_compute"),
            memory_mb: reserved(reader, "client.reserved.memory", "client.memory_total_mb"),
            disk_mb: reserved(reader, "client.reserved.disk", "client.disk_total_mb"),
        },
        reservable_cores: reader.parse("client.reservable_cores", values::cores),
        reserved_cores: reader.parse("client.reserved.cores", values::cores).unwrap_or_default(),
        host_volumes: host_volumes(reader),
        dynamic_ports: dynamic_ports(reader),
        bridge: bridge(reader),
        cni_path: (reader.parse("client.cni_path", values::folder_list))
            .unwrap_or_else(|| DEFAULT_CNI_PATH.map(Into::into).into()),
        cni_config_dir: (reader.parse("client.cni_config_dir", values::folder))
            .unwrap_or_else(|| DEFAULT_CNI_CONFIG_DIR.into()),
        cpu_total_compute: merged.number("client.cpu_total_compute"),
        memory_total_mb: merged.number("client.memory_total_mb"),
        disk_total_mb: merged.number("client.disk_total_mb"),
        max_kill_timeout: reader
            .parse("client.max_kill_timeout", values::duration)
            .unwrap_or(DEFAULT_MAX_KILL_TIMEOUT),
        garbage: super::garbage::of_client(reader),
        disable_remote_exec: merged.is_on("client.disable_remote_exec"),
        cgroup_parent: reader.parse("client.cgroup_parent", values::cgroup_parent),
        artifact: artifact::build(reader),
        raw_exec: drivers::raw_exec(reader, dev),
        exec: drivers::policy(reader, "exec"),
        docker: docker::policy(reader),
        isolation: drivers::isolation(reader),
    }
}

fn networking(reader: &mut Reader) -> Networking {
    let families = [("ipv4", false), ("ipv6", true)];
    let blocks = &reader.merged.host_networks;
    Networking {
        interface: reader.template("client.network_interface", values::interface_name),
        prefers_ipv6: reader.choice("client.preferred_address_family", &families) == Some(true),
        reserved_ports: reader
            .parse("client.reserved.reserved_ports", values::ports)
            .unwrap_or_default(),
        selectors: blocks.iter().map(|(name, block)| selector(reader, name, block)).collect(),
    }
}

fn selector(outer: &mut Reader, name: &str, block: &Merged) -> Selector {
    let mut reader = Reader { merged: block, report: outer.report };
    Selector {
        name: name.to_owned(),
        interface: reader.template("client.host_network.interface", values::interface_name),
        cidr: reader.template("client.host_network.cidr", parse_cidr),
        reserved_ports: reader
            .parse("client.host_network.reserved_ports", values::ports)
            .unwrap_or_default(),
    }
}

fn host_volumes(reader: &mut Reader) -> BTreeMap<String, HostVolume> {
    let (merged, mut volumes) = (reader.merged, BTreeMap::new());
    for (name, origin) in &merged.host_volumes {
        let block = format!("client.host_volume {name:?}");
        let (key, read_only) =
            (format!("{block}.path"), merged.is_on(&format!("{block}.read_only")));
        if merged.text(&key).is_none() {
            reader.report.error(|| origin.error(format!("{block} needs a path")));
        } else if let Some(path) = reader.parse(&key, values::folder) {
            volumes.insert(name.clone(), HostVolume { path, read_only });
        }
    }
    volumes
}

fn bind_wildcard(reader: &mut Reader) -> bool {
    let (merged, key) = (reader.merged, "client.bind_wildcard_default_host_network");
    if merged.host_networks.is_empty() {
        return merged.switch(key).unwrap_or(true);
    }
    if let Some(origin) = merged.origin(key).filter(|_| merged.is_on(key)) {
        let why = "with a host_network, each port is published on its own network's address";
        reader.report.unused(key, why, origin, None);
    }
    false
}

fn reserved(reader: &mut Reader, key: &str, total_key: &str) -> u64 {
    let amount = reader.merged.number(key).unwrap_or(0);
    if let Some(total) = reader.merged.number(total_key).filter(|total| amount > *total) {
        reader.reject(key, &format!("{amount} is more than {total_key}, which is {total}"), None);
    }
    amount
}

fn dynamic_ports(reader: &mut Reader) -> RangeInclusive<u16> {
    let (min_key, max_key) = ("client.min_dynamic_port", "client.max_dynamic_port");
    let (given_min, given_max) = (reader.port(min_key), reader.port(max_key));
    let min = given_min.unwrap_or(*DEFAULT_DYNAMIC_PORTS.start());
    let max = given_max.unwrap_or(*DEFAULT_DYNAMIC_PORTS.end());
    if min > max {
        let why = format!("min_dynamic_port ({min}) is above max_dynamic_port ({max})");
        reader.reject(if given_max.is_some() { max_key } else { min_key }, &why, None);
    }
    min..=max
}

fn bridge(reader: &mut Reader) -> Bridge {
    Bridge {
        name: reader
            .parse("client.bridge_network_name", values::interface_name)
            .unwrap_or_else(|| DEFAULT_BRIDGE.into()),
        subnet: reader
            .parse("client.bridge_network_subnet", values::subnet_v4)
            .unwrap_or(DEFAULT_SUBNET),
        subnet_ipv6: reader.parse("client.bridge_network_subnet_ipv6", values::subnet_v6),
        hairpin: reader.merged.switch("client.bridge_network_hairpin_mode").unwrap_or(true),
    }
}
