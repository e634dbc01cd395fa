//! Settings below `/proc/sys/net`, of the calling thread's namespace.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use netlink::Family;

use crate::{Error, Host};

/// An absolute path stays as it is.
pub(crate) fn path(key: &str) -> PathBuf {
    Path::new("/proc/sys/net").join(key)
}

fn folder(family: Family) -> &'static str {
    match family {
        Family::V4 => "ipv4/conf",
        Family::V6 => "ipv6/conf",
    }
}

/// The key of one interface's setting. `all` and `default` count as interfaces.
pub(crate) fn key(family: Family, interface: &str, setting: &str) -> String {
    format!("{}/{interface}/{setting}", folder(family))
}

pub(crate) fn read(key: &str) -> Result<String, Error> {
    let path = path(key);
    let text = fs::read_to_string(&path).map_err(Error::file("read", &path))?;
    Ok(text.trim().to_owned())
}

pub(crate) fn write(key: &str, value: &str) -> Result<(), Error> {
    let path = path(key);
    fs::write(&path, value).map_err(Error::file("write", &path))
}

/// For an interface that may have gone, or a kernel that may lack IPv6.
pub(crate) fn write_if_present(key: &str, value: &str) -> Result<(), Error> {
    match write(key, value) {
        Err(Error::File { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// The interfaces that have settings, with `default` and without `all`.
pub(crate) fn interfaces(family: Family) -> Result<Vec<String>, Error> {
    let path = path(folder(family));
    let entries = fs::read_dir(&path).map_err(Error::file("list", &path))?;
    let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    Ok(names.filter(|name| name != "all").collect())
}

impl Host {
    /// Goes by a folder that is kept open. All namespaces' folders share one name, and to find the
    /// host's the kernel would compare each of them.
    pub(crate) fn disable_ipv6(&self, interface: &str) -> Result<(), Error> {
        let open = || File::open(path(folder(Family::V6))).ok();
        let kept = &self.ipv6_settings;
        match kept.get().or_else(|| open().map(|folder| kept.get_or_init(|| folder))) {
            Some(folder) => {
                let setting = linux::fs::path_of(folder).join(interface).join("disable_ipv6");
                write_if_present(&setting.to_string_lossy(), "1")
            }
            None => write_if_present(&key(Family::V6, interface, "disable_ipv6"), "1"),
        }
    }
}
