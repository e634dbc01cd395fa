//! Other people's programs, which tests run beside Bowline's. `make tools` installs them.

use std::env;
use std::path::PathBuf;

/// The same choice as in `scripts/as-root.sh`, which carries it across sudo.
fn folder() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("BOWLINE_PEERS").unwrap_or_else(|| {
        let home = || variable("HOME").unwrap_or_default().join(".cache");
        variable("XDG_CACHE_HOME").unwrap_or_else(home).join("bowline/peers")
    })
}

#[track_caller]
fn installed(file: &str) -> PathBuf {
    let path = folder().join(file);
    assert!(path.is_file(), "this test needs {}: make tools", path.display());
    path
}

/// The folder of the reference CNI plugins, version 1.3.0.
#[track_caller]
pub fn reference_plugins() -> PathBuf {
    let mut path = installed("conda/lib/cni/bridge");
    path.pop();
    path
}

#[track_caller]
pub fn cnitool() -> PathBuf {
    installed("conda/bin/cnitool")
}

/// Left to its defaults, its agent probes cloud metadata addresses and checks for updates.
#[track_caller]
pub fn nomad() -> PathBuf {
    installed("conda/bin/nomad")
}

/// Its agent, which no test starts, checks for updates.
#[track_caller]
pub fn consul() -> PathBuf {
    installed("discovery/bin/consul")
}

/// Left to its defaults, it checks for updates.
#[track_caller]
pub fn traefik() -> PathBuf {
    installed("discovery/bin/traefik")
}

#[track_caller]
pub fn kubelet() -> PathBuf {
    installed("conda/bin/kubelet")
}

/// Its shim and `runc` are in the same folder, which must be on its `PATH`.
#[track_caller]
pub fn containerd() -> PathBuf {
    installed("containerd/containerd")
}

#[track_caller]
pub fn ctr() -> PathBuf {
    installed("containerd/ctr")
}

/// `dockerd`, its command line `docker`, or `docker-registry`. The daemon needs their folder, and
/// containerd's, on its `PATH`.
#[track_caller]
pub fn docker(program: &str) -> PathBuf {
    installed(&format!("docker/{program}"))
}

/// `etcd` or `etcdctl`.
#[track_caller]
pub fn etcd(program: &str) -> PathBuf {
    installed(&format!("etcd/{program}"))
}
