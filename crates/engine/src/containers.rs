//! Containers, each named by its id or its name.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::http::escaped;
use crate::{Engine, Error, found};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Container {
    pub state: State,
    pub config: Config,
    #[serde(default)]
    network_settings: NetworkSettings,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct NetworkSettings {
    networks: Option<BTreeMap<String, Endpoint>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Endpoint {
    #[serde(rename = "IPAddress")]
    ipv4: String,
    #[serde(rename = "GlobalIPv6Address")]
    ipv6: String,
}

impl Container {
    /// On Docker's networks, each with the name of its own. IPv4 comes first.
    pub fn addresses(&self) -> Vec<(String, IpAddr)> {
        let networks = self.network_settings.networks.iter().flatten();
        let both = networks.flat_map(|(name, it)| [(name, &it.ipv4), (name, &it.ipv6)]);
        both.filter_map(|(name, text)| Some((name.clone(), text.parse().ok()?))).collect()
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct State {
    pub running: bool,
    /// 0 unless it is running.
    pub pid: i32,
    #[serde(rename = "OOMKilled")]
    pub oom_killed: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Config {
    /// A name or a number.
    pub stop_signal: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Listed {
    pub id: String,
    /// Such as `running` or `exited`.
    pub state: String,
    /// In seconds since 1970.
    pub created: i64,
    pub labels: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Created {
    pub id: String,
}

pub(crate) fn path(container: &str, rest: &str) -> String {
    format!("/containers/{}{rest}", escaped(container))
}

fn listing(filters: &Value) -> String {
    format!("/containers/json?all=1&filters={}", escaped(&filters.to_string()))
}

impl Engine {
    /// Gives its id.
    pub fn create(&self, name: &str, body: &Value) -> Result<String, Error> {
        let target = format!("/containers/create?name={}", escaped(name));
        let Created { id } = self.decode(self.request("POST", &target).send_json(body)?)?;
        Ok(id)
    }

    /// Unpacks an archive at the container's root.
    pub fn upload(&self, container: &str, tar: &[u8]) -> Result<(), Error> {
        let request = self.request("PUT", &path(container, "/archive?path=%2F"));
        request.send_archive(tar, tar.len() as u64).map(drop)
    }

    pub fn start(&self, container: &str) -> Result<(), Error> {
        self.request("POST", &path(container, "/start")).send().map(drop)
    }

    pub fn inspect(&self, container: &str) -> Result<Option<Container>, Error> {
        found(self.get(&path(container, "/json")))
    }

    /// Those with a label, given as `KEY=VALUE`, whether running or not.
    pub fn list(&self, label: &str) -> Result<Vec<Listed>, Error> {
        self.get(&listing(&json!({"label": [label]})))
    }

    /// Whether any container, running or not, is made from an image.
    pub fn is_in_use(&self, image: &str) -> Result<bool, Error> {
        self.get(&listing(&json!({"ancestor": [image]})))
            .map(|all: Vec<IgnoredAny>| !all.is_empty())
    }

    /// All of its output from now on. Ask before starting it. It waits for a slow reader.
    pub fn attach(&self, container: &str) -> Result<UnixStream, Error> {
        let target = path(container, "/attach?stream=1&stdout=1&stderr=1");
        self.request("POST", &target).patience(None).send()
    }

    /// Its output after a time, counted from 1970, as far as the logging driver can read it back.
    pub fn logs(&self, container: &str, since: Duration) -> Result<UnixStream, Error> {
        let since = format!("{}.{:09}", since.as_secs(), since.subsec_nanos());
        let target = path(container, &format!("/logs?follow=1&stdout=1&stderr=1&since={since}"));
        self.request("GET", &target).patience(None).send()
    }

    /// Gives its exit code once it is not running.
    pub fn wait(&self, container: &str) -> Result<Option<i32>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Ended {
            status_code: i32,
        }
        let answer = self.request("POST", &path(container, "/wait")).patience(None).send();
        let ended: Option<Ended> = found(answer.and_then(|answer| self.decode(answer)))?;
        Ok(ended.map(|ended| ended.status_code))
    }

    pub fn signal(&self, container: &str, signal: i32) -> Result<(), Error> {
        self.request("POST", &path(container, &format!("/kill?signal={signal}"))).send().map(drop)
    }

    /// Kills it if need be, and removes its anonymous volumes too. It need not exist.
    pub fn remove(&self, container: &str) -> Result<(), Error> {
        found(self.request("DELETE", &path(container, "?force=1&v=1")).send()).map(drop)
    }
}
