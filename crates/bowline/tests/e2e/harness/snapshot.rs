//! All that a job can leave behind on a host.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, thread};

use testkit::{Host, require, wait_until};

use super::command::TEMP_FOLDER;

/// Link-local addresses and their routes are left out, since the kernel adds them in its own time.
const PROBES: [(&str, &str); 9] = [
    ("link", "ip -brief link | awk '{ print $1 }'"),
    ("address", "ip -oneline address | awk '$4 !~ /^fe80/ { print $2, $4 }'"),
    ("route", "ip route show table all | sed '/fe80\\|ff00/d; s/ linkdown//'"),
    ("namespace", "ls /run/netns; readlink /proc/[0-9]*/ns/net 2> /dev/null || true"),
    ("rule", "nft --stateless list ruleset"),
    ("cgroup", "find /sys/fs/cgroup -type d 2> /dev/null || true"),
    // The machine's own mounts in /tmp can vanish from here too.
    (
        "mount",
        "awk -v own=$PWD '$5 !~ \"^/tmp/\" || index($5, own) { print $5 }' /proc/self/mountinfo",
    ),
    ("file", "find /run /var/lib -mindepth 1 2> /dev/null || true"),
    ("sysctl", "cd /proc/sys/net; grep -rs . ipv4/ip_forward ipv4/conf ipv6/conf bridge || true"),
];

/// Processes, links, addresses, routes, namespaces, rules, cgroups, mounts, settings, and files
/// such as leases.
///
/// An agent keeps its bridge and fixed rules between jobs. With one running, take the snapshot
/// after a first job has come and gone.
pub(crate) struct Snapshot(BTreeSet<String>);

impl Snapshot {
    pub(crate) fn take(host: &Host) -> Self {
        require("nft", "nftables");
        let mut facts: BTreeSet<_> = processes().collect();
        let temporary = format!("mkdir -p {TEMP_FOLDER}; find {TEMP_FOLDER} 2> /dev/null || true");
        for (kind, script) in PROBES.into_iter().chain([("file", temporary.as_str())]) {
            facts.extend(host.sh(script).lines().map(|line| format!("{kind}: {}", line.trim())));
        }
        Self(facts)
    }

    /// Waits until the host is as it was; the kernel frees some things a moment late.
    #[track_caller]
    pub(crate) fn assert_restored(&self, host: &Host) {
        let mut changes = ShownOnFailure(Vec::new());
        wait_until("the host to be as it was", || {
            let now = Self::take(host).0;
            let left = now.difference(&self.0).map(|fact| format!("+ {fact}"));
            changes.0 =
                left.chain(self.0.difference(&now).map(|fact| format!("- {fact}"))).collect();
            changes.0.is_empty()
        });
    }

    /// Waits until the host has the same things, whatever their ids, pids and addresses.
    #[track_caller]
    pub(crate) fn assert_alike(&self, host: &Host) {
        let mut changes = ShownOnFailure(Vec::new());
        wait_until("the host to be much as it was", || {
            let (then, now) = (self.kinds(), Self::take(host).kinds());
            let differing =
                then.keys().chain(now.keys()).filter(|it| then.get(*it) != now.get(*it));
            let show = |kind| format!("{kind}: {:?}, now {:?}", then.get(kind), now.get(kind));
            changes.0 = differing.map(show).collect();
            changes.0.is_empty()
        });
    }

    /// How many facts there are of each kind.
    fn kinds(&self) -> BTreeMap<String, usize> {
        let mut kinds = BTreeMap::new();
        for fact in &self.0 {
            *kinds.entry(fact.replace(|c: char| c.is_ascii_hexdigit(), "")).or_default() += 1;
        }
        kinds
    }
}

struct ShownOnFailure(Vec<String>);

impl Drop for ShownOnFailure {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("-- changes to the host\n{}", self.0.join("\n"));
        }
    }
}

fn processes() -> impl Iterator<Item = String> {
    fs::read_dir("/proc").expect("list /proc").flatten().filter_map(|entry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let name = fs::read_to_string(entry.path().join("comm")).ok()?;
        Some(format!("process: {pid} {}", name.trim_end()))
    })
}
