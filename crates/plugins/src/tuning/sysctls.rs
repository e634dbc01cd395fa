//! The container's kernel settings.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use cni::Call;
use regexp::Regexp;
use serde_json::Value;

use crate::Error;
use crate::host::sysctl;

const ALLOWLIST: &str = "/etc/cni/tuning/allowlist.conf";

/// Values by their path below `/proc/sys/net`.
pub(super) struct Sysctls(BTreeMap<String, String>);

impl Sysctls {
    pub(super) fn read(call: &Call) -> Result<Self, Error> {
        // These keys hold interfaces' names, so their case must be kept.
        let overrides = member(member(call.get("args"), "cni"), "sysctl");
        let mut written = BTreeMap::new();
        for map in [call.get("sysctl"), overrides].into_iter().flatten() {
            let map = serde_json::from_value::<Option<BTreeMap<String, String>>>(map.clone());
            let map = map.map_err(|error| Error::Config(format!("sysctl: {error}")))?;
            written.extend(map.into_iter().flatten());
        }
        let allowed = if written.is_empty() { None } else { allowlist()? };
        let mut settings = BTreeMap::new();
        for (key, value) in written {
            let refuse = |why: &str| Err(Error::Config(format!("sysctl {key:?} {why}")));
            if allowed.as_ref().is_some_and(|all| !all.iter().any(|it| it.is_match(&key))) {
                return refuse(&format!("matches no line of {ALLOWLIST}; add one"));
            }
            let Some(path) = path(&key, &call.attachment.ifname) else {
                return refuse("is not below net, so it is not the container's own; remove it");
            };
            if settings.insert(path, value).is_some() {
                return refuse("is set twice; remove one");
            }
        }
        Ok(Self(settings))
    }

    /// Runs inside the namespace.
    pub(super) fn write(&self) -> Result<(), Error> {
        self.0.iter().try_for_each(|(key, value)| sysctl::write(key, value))
    }

    /// Runs inside the namespace.
    pub(super) fn check(&self) -> Result<(), Error> {
        for (key, wanted) in &self.0 {
            let found = sysctl::read(key)?;
            // The kernel puts tabs between numbers.
            if !found.split_whitespace().eq(wanted.split_whitespace()) {
                return Err(Error::Changed(format!("sysctl net/{key} is {found}, not {wanted}")));
            }
        }
        Ok(())
    }
}

fn member<'a>(object: Option<&'a Value>, key: &str) -> Option<&'a Value> {
    object?.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|it| it.1)
}

/// With its dots gone a key cannot hold `..`, and no interface has that name.
fn path(key: &str, ifname: &str) -> Option<String> {
    let parts: Vec<_> = key.split(['.', '/']).filter(|part| !part.is_empty()).collect();
    let ["net", rest @ ..] = &parts[..] else { return None };
    (!rest.is_empty()).then(|| rest.join("/").replacen("IFNAME", ifname, 1))
}

fn allowlist() -> Result<Option<Vec<Regexp>>, Error> {
    let text = match fs::read_to_string(ALLOWLIST) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(Error::file("read", Path::new(ALLOWLIST)))?,
    };
    let compile = |line| {
        Regexp::new(line).map_err(|error| Error::Config(format!("{ALLOWLIST}: {line:?}: {error}")))
    };
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(compile).collect::<Result<_, _>>().map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_stays_below_net() {
        let path = |key| path(key, "eth0.7");
        assert_eq!(path("net.ipv4.conf.IFNAME.rp_filter").unwrap(), "ipv4/conf/eth0.7/rp_filter");
        assert_eq!(path("net/../kernel/panic").unwrap(), "kernel/panic");
        for outside in ["kernel.panic", "net", "network.x", "", "../x"] {
            assert_eq!(path(outside), None, "{outside}");
        }
    }
}
