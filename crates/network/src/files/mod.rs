//! The text of a task's `/etc/hosts` and `/etc/resolv.conf`.

mod hosts;
mod resolv;

use std::{fs, io};

pub use resolv::{Dns, ResolvConf};

use crate::Error;

/// Where local resolvers list the servers that they themselves ask.
const UPSTREAM_LISTS: [&str; 4] = [
    "/run/systemd/resolve/resolv.conf",
    "/run/NetworkManager/no-stub-resolv.conf",
    "/run/dnsmasq/resolv.conf",
    "/run/resolvconf/resolv.conf",
];

/// The host's own files. The methods that render from them are pure.
#[derive(Debug, Clone, Default)]
pub struct HostFiles {
    hosts: String,
    resolv_conf: String,
    upstream_lists: Vec<String>,
}

impl HostFiles {
    /// A missing file counts as empty.
    pub fn read() -> Result<Self, Error> {
        Ok(Self {
            hosts: read("/etc/hosts")?,
            resolv_conf: read("/etc/resolv.conf")?,
            upstream_lists: UPSTREAM_LISTS.iter().filter_map(|path| read(path).ok()).collect(),
        })
    }
}

fn read(path: &str) -> Result<String, Error> {
    match fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(Error::Read { path: path.into(), cause }),
    }
}
