//! The keys by which agents form a cluster.

use std::fs::File;
use std::io::Read;

use super::{Reader, values};
use crate::cluster::DEFAULT_PORT;
use crate::http::{parse_advertised, parse_listen, with_port};
use crate::merged::Merged;
use crate::sockaddr::Template;
use crate::{Cluster, Etcd, Hidden};

const SHORTEST_SECRET: usize = 16;
const MAX_SECRET_BYTES: u64 = 4096;
const ETCD_PORT: u16 = 2379;
const SERVER_LISTS: [&str; 3] =
    ["client.servers", "client.server_join.retry_join", "client.server_join.start_join"];
const MAKE_A_SECRET: &str = "Give every machine the same cluster_secret, or cluster_secret_file. \
                             `openssl rand -base64 32` makes one.";

pub(super) fn build(reader: &mut Reader, bind: Option<Template>) -> Option<Cluster> {
    let cluster = Cluster {
        etcd: etcd(reader),
        port: reader.port("ports.rpc").unwrap_or(DEFAULT_PORT),
        listen: reader.template("addresses.rpc", parse_listen).or(bind),
        advertise: reader.template("advertise.rpc", parse_advertised),
        servers: SERVER_LISTS.into_iter().flat_map(|key| servers(reader, key)).collect(),
        secret: hidden(reader, "cluster_secret", SHORTEST_SECRET).unwrap_or(Hidden(String::new())),
    };
    warn_of_idle_keys(reader);
    Some(cluster).filter(|cluster| !cluster.secret.0.is_empty())
}

pub(super) fn check_it_can_join(merged: &Merged, refuse: &mut impl FnMut(&str, &str, &str)) {
    let (server, client) = (merged.is_on("server.enabled"), merged.is_on("client.enabled"));
    let has_etcd = merged.under("server.etcd").next().is_some();
    if let Some(count) = merged.number("server.bootstrap_expect").filter(|n| server && *n > 1)
        && !has_etcd
    {
        refuse(
            "server.bootstrap_expect",
            &format!("server.bootstrap_expect asks for {count} servers, which need etcd to agree"),
            "Run etcd, and give each server `server { etcd { endpoints = [...] } }`. Or set \
             bootstrap_expect = 1: clients can join a single server too.",
        );
    }
    if server && has_etcd && !has_secret(merged) {
        refuse("server.etcd.endpoints", "servers on etcd need a cluster_secret", MAKE_A_SECRET);
    }
    if server || !client {
        return;
    }
    if let Some(key) = SERVER_LISTS.iter().find(|key| merged.list(key).iter().any(is_cloud_query)) {
        let why = format!("{key} asks a cloud for the servers, which Bowline never does");
        refuse(key, &why, "List their addresses or names.");
    } else if SERVER_LISTS.iter().all(|key| merged.list(key).is_empty()) {
        refuse(
            "client.enabled",
            "this client has no server to join",
            "Add client { servers = [\"HOST\"] }, or server { enabled = true } to run it alone.",
        );
    }
    if !has_secret(merged) {
        refuse(
            "client.enabled",
            "a client needs a cluster_secret to join its servers",
            MAKE_A_SECRET,
        );
    }
}

fn has_secret(merged: &Merged) -> bool {
    ["cluster_secret", "cluster_secret_file"].iter().any(|key| merged.text(key).is_some())
}

fn is_cloud_query(text: impl AsRef<str>) -> bool {
    text.as_ref().contains("provider=")
}

fn warn_of_idle_keys(reader: &mut Reader) {
    let merged = reader.merged;
    let mut warn = |key: &str, why: &str| {
        if let Some(origin) = merged.origin(key) {
            reader.report.warn(|| origin.discreet_warning(format!("{key} has no effect: {why}")));
        }
    };
    let is_server = merged.is_on("server.enabled");
    for key in ["ports.rpc", "addresses.rpc", "advertise.rpc"] {
        if !is_server {
            warn(key, "only a server has a cluster port");
        } else if !has_secret(merged) {
            warn(key, "with no cluster_secret, no cluster port opens");
        }
    }
    if is_server {
        SERVER_LISTS.iter().for_each(|key| {
            warn(
                key,
                "this agent is a server, and joins no other; to make it their client, remove its \
             `server` block",
            )
        });
    } else {
        warn("server.etcd.endpoints", "the server is not enabled");
    }
}

fn servers(reader: &mut Reader, key: &'static str) -> Vec<Template> {
    let Some(origin) = reader.merged.origin(key) else { return Vec::new() };
    let texts = reader.merged.list(key).iter().filter(|text| !is_cloud_query(text));
    let server = |text: &String| {
        let template = Template::new(key, text, origin.clone())?;
        template.literal().map(parse_advertised).transpose()?;
        Ok(template)
    };
    let all = texts.map(server).collect::<Result<_, String>>();
    all.map_err(|why| reader.reject(key, &why, None)).unwrap_or_default()
}

/// The value of `key`, or what the file `KEY_file` holds.
fn hidden(reader: &mut Reader, key: &str, shortest: usize) -> Option<Hidden> {
    let file_key = format!("{key}_file");
    let (given, text) = match (reader.merged.text(key), reader.merged.text(&file_key)) {
        (Some(_), Some(_)) => (key, Err(format!("give this or {file_key}, and not both"))),
        (Some(text), None) => (key, Ok(text.to_owned())),
        (None, Some(path)) => (file_key.as_str(), read_secret(path)),
        (None, None) => return None,
    };
    let checked = text.and_then(|text| match text.trim() {
        text if text.chars().count() >= shortest => Ok(Hidden(text.to_owned())),
        "" => Err("it is empty".to_owned()),
        _ => Err(format!(
            "it has under {shortest} characters; `openssl rand -base64 32` makes a good one"
        )),
    });
    let origin = reader.merged.origin(given)?;
    checked
        .map_err(|why| reader.report.error(|| origin.secret_error(&format!("{given}: {why}"))))
        .ok()
}

fn read_secret(path: &str) -> Result<String, String> {
    let mut text = String::new();
    let read =
        File::open(path).and_then(|it| it.take(MAX_SECRET_BYTES + 1).read_to_string(&mut text));
    match read {
        Ok(length) if length as u64 <= MAX_SECRET_BYTES => {
            Ok(text.trim_start_matches('\u{feff}').into())
        }
        Ok(_) => Err(format!("{path} is longer than the limit of {MAX_SECRET_BYTES} bytes")),
        Err(cause) => Err(format!("cannot read {path}: {cause}")),
    }
}

fn etcd(reader: &mut Reader) -> Option<Etcd> {
    let key = |name| format!("server.etcd.{name}");
    reader.merged.origin("server.etcd")?;
    let endpoints = reader.merged.list(&key("endpoints")).iter().map(|text| endpoint(text));
    let endpoints = match endpoints.collect::<Result<Vec<_>, _>>() {
        Ok(endpoints) if endpoints.is_empty() => {
            let help = "Add endpoints = [\"http://HOST:2379\"], with each member of etcd.";
            reader.reject("server.etcd", "server.etcd has no endpoints", Some(help.into()));
            return None;
        }
        other => other.map_err(|why| reader.reject(&key("endpoints"), &why, None)).ok()?,
    };
    let [ca_file, certificate, private_key] =
        ["ca_file", "cert_file", "key_file"].map(|name| reader.parse(&key(name), values::folder));
    let username = reader.parse(&key("username"), values::name);
    let password = hidden(reader, &key("password"), 1);
    let has_tls = endpoints.iter().any(|endpoint| endpoint.starts_with("https:"));
    let has_plain = endpoints.iter().any(|endpoint| endpoint.starts_with("http:"));
    let faults = [
        (
            has_tls && ca_file.is_none(),
            "endpoints",
            "https needs ca_file, which may be the system's",
        ),
        (
            has_plain && ca_file.is_some(),
            "ca_file",
            "it needs each endpoint to start with https://",
        ),
        (
            has_plain && certificate.is_some(),
            "cert_file",
            "it needs each endpoint to start with https://",
        ),
        (certificate.is_some() && private_key.is_none(), "cert_file", "it needs key_file"),
        (certificate.is_none() && private_key.is_some(), "key_file", "it needs cert_file"),
        (
            username.is_some() && password.is_none(),
            "username",
            "it needs password, or password_file",
        ),
        (username.is_none() && password.is_some(), "endpoints", "a password needs a username"),
    ];
    for (_, name, why) in faults.into_iter().filter(|(is_so, ..)| *is_so) {
        reader.reject(&key(name), why, None);
    }
    let prefix = reader.parse(&key("prefix"), values::name).unwrap_or_else(|| "/bowline".into());
    Some(Etcd {
        endpoints,
        prefix: format!("{}/", prefix.trim_end_matches('/')),
        ca_file,
        identity: certificate.zip(private_key),
        credentials: username.zip(password),
    })
}

fn endpoint(text: &str) -> Result<String, String> {
    if text.contains('@') {
        return Err("an endpoint takes no credentials; use username and password_file".into());
    }
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let address = parse_advertised(rest.trim_end_matches('/')).ok();
    match address.filter(|_| ["http", "https"].contains(&scheme)) {
        Some(address) => Ok(format!("{scheme}://{}", with_port(address, ETCD_PORT))),
        None => Err(format!("{text:?} is not of the form http://HOST:PORT or https://HOST:PORT")),
    }
}
