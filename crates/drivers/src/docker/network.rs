//! A container's network: its group's, through the holder, or one of Docker's own.

use std::fs::{self, DirBuilder};
use std::io;
use std::net::IpAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use model::driver_docker::DockerConfig;
use serde_json::{Value, json};

use super::{Error, holder};
use crate::Launch;

/// The group's namespace, unless it has none or the container stays out of it.
pub(super) fn shared<'a>(launch: &'a Launch, config: &DockerConfig<String>) -> Option<&'a Path> {
    launch.netns.as_deref().filter(|_| config.network_mode.is_none())
}

/// Whether the container has a namespace of its own, in which the host's loopback resolver cannot be
/// reached and Docker's may be needed. Only Docker knows what its `resolv.conf` must say.
fn is_on_dockers_network(launch: &Launch, config: &DockerConfig<String>) -> bool {
    let joins_another = |mode: &str| mode == "host" || mode.starts_with("container:");
    config.network_mode.as_deref().map_or(launch.netns.is_none(), |mode| !joins_another(mode))
}

/// A part of the request's body.
pub(super) fn describe(launch: &Launch, config: &DockerConfig<String>) -> Result<Value, Error> {
    if shared(launch, config).is_some() {
        let mode = format!("container:{}", holder::name(launch.alloc_id));
        return Ok(json!({"HostConfig": {"NetworkMode": mode}}));
    }
    let mode = config.network_mode.as_deref().unwrap_or("default");
    let or_groups = |own: &[String], groups: &[String]| {
        if own.is_empty() && is_on_dockers_network(launch, config) { groups } else { own }.to_vec()
    };
    let mut body = json!({
        "Hostname": config.hostname.as_ref().or(launch.hostname.as_ref()),
        "MacAddress": config.mac_address,
        "HostConfig": {
            "NetworkMode": mode,
            "Dns": or_groups(&config.dns_servers, &launch.dns.servers),
            "DnsSearch": or_groups(&config.dns_search_domains, &launch.dns.searches),
            "DnsOptions": or_groups(&config.dns_options, &launch.dns.options),
            "ExtraHosts": config.extra_hosts,
        },
    });
    let DockerConfig { ipv4_address, ipv6_address, network_aliases, mac_address, .. } = config;
    let has_address = ipv4_address.is_some() || ipv6_address.is_some();
    if has_address || !network_aliases.is_empty() || mac_address.is_some() {
        let addresses = json!({"IPv4Address": ipv4_address, "IPv6Address": ipv6_address});
        body["NetworkingConfig"]["EndpointsConfig"][mode] = json!({
            "IPAMConfig": has_address.then_some(addresses),
            "Aliases": network_aliases,
            "MacAddress": mac_address,
        });
    }
    // In the other modes the group's own network has the ports.
    for label in config.ports.iter().filter(|_| launch.netns.is_none() && mode != "host") {
        let port = (launch.ports.get(label))
            .ok_or_else(|| Error::Refused(format!("the group's network has no port {label:?}")))?;
        for protocol in ["tcp", "udp"] {
            let inner = format!("{}/{protocol}", port.inner());
            body["ExposedPorts"][&inner] = json!({});
            let bindings = &mut body["HostConfig"]["PortBindings"][&inner];
            let binding = json!({"HostIp": port.host_ip, "HostPort": port.host_port.to_string()});
            match bindings.as_array_mut() {
                Some(others) if others.contains(&binding) => {}
                Some(others) => others.push(binding),
                None => *bindings = json!([binding]),
            }
        }
    }
    Ok(body)
}

/// The container's own copies of its group's `hosts` and `resolv.conf`, each with where it goes.
/// Images expect to be able to write to them.
pub(super) fn write_name_files(
    run_dir: &Path,
    launch: &Launch,
    config: &DockerConfig<String>,
) -> Result<Vec<(PathBuf, String)>, Error> {
    let is_inside = shared(launch, config).is_some();
    let hosts = launch.hosts_file.as_ref().filter(|_| is_inside);
    let is_on_the_hosts = launch.netns.is_none() && !is_on_dockers_network(launch, config);
    let resolv_conf = launch.resolv_conf.as_ref().filter(|_| is_inside || is_on_the_hosts);
    let write = |name: &str, source: &Path, edit: Edit| {
        let action = format!("write the container's {name}");
        let text = edit(fs::read_to_string(source).map_err(Error::system(&action))?, config)?;
        let path = run_dir.join(name);
        let made: io::Result<()> = DirBuilder::new().recursive(true).mode(0o700).create(run_dir);
        made.and_then(|()| linux::fs::write_atomic_unsynced(&path, text.as_bytes(), 0o644))
            .map_err(Error::system(action))?;
        Ok((path, format!("/etc/{name}")))
    };
    let hosts = hosts.map(|source| write("hosts", source, with_extra_hosts));
    hosts.into_iter().chain(resolv_conf.map(|it| write("resolv.conf", it, with_own_dns))).collect()
}

type Edit = fn(String, &DockerConfig<String>) -> Result<String, Error>;

fn with_extra_hosts(mut hosts: String, config: &DockerConfig<String>) -> Result<String, Error> {
    for entry in &config.extra_hosts {
        let (name, address) = entry.split_once(':').unwrap_or_default();
        let address = address.trim_matches(['[', ']']).parse::<IpAddr>().ok();
        let address = address.filter(|_| name.split(' ').all(model::is_resolver_word));
        let address = address.ok_or_else(|| {
            Error::Refused(format!("{entry:?} in extra_hosts is not of the form HOST:ADDRESS"))
        })?;
        hosts += &format!("{address} {name}\n");
    }
    Ok(hosts)
}

/// Each list that the task gives takes the place of the group's.
fn with_own_dns(mut text: String, config: &DockerConfig<String>) -> Result<String, Error> {
    for (keyword, key, words, separator) in [
        ("nameserver", "dns_servers", &config.dns_servers, "\nnameserver "),
        ("search", "dns_search_domains", &config.dns_search_domains, " "),
        ("options", "dns_options", &config.dns_options, " "),
    ] {
        if let Some(word) = words.iter().find(|word| !model::is_resolver_word(word)) {
            return Err(Error::Refused(format!("{word:?} cannot stand in {key}")));
        } else if !words.is_empty() {
            let others = text.split_inclusive('\n').filter(|line| !line.starts_with(keyword));
            text = format!("{}{keyword} {}\n", others.collect::<String>(), words.join(separator));
        }
    }
    Ok(text)
}
