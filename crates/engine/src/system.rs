//! The daemon itself.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::http::escaped;
use crate::{Engine, Error};

/// An agent asks before it starts, and must start even if Docker hangs.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(5));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Daemon {
    pub version: String,
    pub os_type: String,
    pub runtimes: Vec<String>,
    /// The host's address on Docker's default bridge.
    pub bridge_ip: Option<String>,
}

impl Engine {
    pub fn describe(&self) -> Result<Daemon, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Info {
            server_version: String,
            #[serde(rename = "OSType")]
            os_type: String,
            runtimes: Option<BTreeMap<String, IgnoredAny>>,
        }
        let ask = |target| self.request("GET", target).patience(PATIENCE).send();
        let info: Info = self.decode(ask("/info")?)?;
        let bridge = ask("/networks/bridge").and_then(|answer| self.decode::<Value>(answer));
        let bridge = bridge.unwrap_or_default();
        Ok(Daemon {
            version: info.server_version,
            os_type: info.os_type,
            runtimes: info.runtimes.unwrap_or_default().into_keys().collect(),
            bridge_ip: bridge["IPAM"]["Config"][0]["Gateway"].as_str().map(str::to_owned),
        })
    }

    /// Returns when the daemon has ended, or at once if there is none.
    pub fn await_end(&self) {
        let target = format!("/events?filters={}", escaped(r#"{"type":["daemon"]}"#));
        if let Ok(mut events) = self.request("GET", &target).patience(None).send() {
            let _ = io::copy(&mut events, &mut io::sink());
        }
    }
}
