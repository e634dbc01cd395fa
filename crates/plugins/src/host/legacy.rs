//! Our one rule in the FORWARD chain of legacy iptables. Only its own program can write there.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use linux::xtables::ForwardChain;
use netlink::Family;

use super::Host;
use super::layout::ACCEPT_MARK;
use crate::Error;

/// Seconds to wait for iptables' own lock.
const PATIENCE: &str = "5";

fn program(family: Family) -> &'static str {
    match family {
        Family::V4 => "iptables-legacy",
        Family::V6 => "ip6tables-legacy",
    }
}

impl Host {
    /// Adds the rule where the legacy table is loaded. Gives a warning if that was needed and
    /// failed.
    pub(crate) fn pass_legacy_iptables(&self, family: Family) -> Result<Option<String>, Error> {
        let lacking = |chain: &ForwardChain| !chain.has_comment(&self.rules.tag);
        if read(family)?.filter(lacking).is_none() {
            return Ok(None);
        }
        let _one_at_a_time = self.changes()?;
        let Some(chain) = read(family)?.filter(lacking) else { return Ok(None) };
        let failure = self.run(family, "-I").err().filter(|_| !chain.wide_open);
        Ok(failure.map(|error| {
            format!(
                "legacy iptables filters forwarded packets and may block this network: {error}; \
                 install {}, or accept mark {ACCEPT_MARK:#x}/{ACCEPT_MARK:#x} in its FORWARD chain",
                program(family)
            )
        }))
    }

    pub(super) fn leave_legacy_iptables(&self, family: Family) -> Result<(), Error> {
        match read(family)? {
            Some(chain) if chain.has_comment(&self.rules.tag) => self.run(family, "-D"),
            _ => Ok(()),
        }
    }

    fn run(&self, family: Family, action: &str) -> Result<(), Error> {
        let path = locate(program(family));
        let mark = format!("{ACCEPT_MARK:#x}/{ACCEPT_MARK:#x}");
        let output = Command::new(&path)
            .args(["-w", PATIENCE, action, "FORWARD", "-m", "mark", "--mark", &mark])
            .args(["-m", "comment", "--comment", &self.rules.tag, "-j", "ACCEPT"])
            .stdin(Stdio::null())
            .output()
            .map_err(Error::file("run", &path))?;
        if output.status.success() {
            return Ok(());
        }
        let complaint = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        Err(Error::file("run", &path)(io::Error::other(complaint)))
    }
}

fn read(family: Family) -> Result<Option<ForwardChain>, Error> {
    let mut outcome = ForwardChain::read(family == Family::V6);
    // The table was replaced between asking for its size and for its rules.
    if outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
        outcome = ForwardChain::read(family == Family::V6);
    }
    outcome.map_err(Error::file("read the filter table of", Path::new(program(family))))
}

/// A service's PATH often lacks the sbin folders.
fn locate(program: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into(), "/sbin".into()]);
    let mut candidates = folders.filter(|it| it.is_absolute()).map(|it| it.join(program));
    candidates.find(|candidate| candidate.is_file()).unwrap_or_else(|| program.into())
}
