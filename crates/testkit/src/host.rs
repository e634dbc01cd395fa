//! The throw-away host that a test runs on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The host's address on `eth0`, which has the default route.
pub const HOST_IP: &str = "192.0.2.10";
pub const HOST_IPV6: &str = "2001:db8::10";
/// The host's address on `eth1`.
pub const HOST_IP2: &str = "198.51.100.10";
pub const PEER_IP: &str = "192.0.2.20";
pub const PEER_IPV6: &str = "2001:db8::20";

/// Proof that the caller is inside the sandbox, and the means to arrange it.
pub struct Host {
    work: PathBuf,
}

impl Host {
    pub(crate) fn new() -> Self {
        Self { work: env::var_os("WORK").expect("the sandbox sets WORK").into() }
    }

    /// A scratch folder that every user may enter.
    pub fn dir(&self) -> &Path {
        &self.work
    }

    /// Writes a file below [`Host::dir`].
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(name);
        fs::create_dir_all(path.parent().expect("a file has a folder")).expect("make the folder");
        fs::write(&path, contents).expect("write the file");
        path
    }

    /// Runs a shell script that must succeed, and gives its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = Command::new("sh")
            .args(["-ec", script])
            .current_dir(&self.work)
            .output()
            .expect("start sh");
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "`{script}` failed: {stderr}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// For waiting on a removal. `find` fails when a file goes as it looks, which means "not yet".
    pub fn finds_nothing(&self, find: &str) -> bool {
        self.sh(&format!("{find} || echo failed")).is_empty()
    }
}

/// Finds a program that a test needs, or fails with the command that installs it.
#[track_caller]
pub fn require(program: &str, package: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .map(|dir| dir.join(program))
        .find(|candidate| candidate.is_file())
        .unwrap_or_else(|| panic!("this test needs {program}: apt-get install {package}"))
}
