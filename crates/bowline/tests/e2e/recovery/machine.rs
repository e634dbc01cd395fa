//! What can befall the throw-away host, and what to look at afterwards.

use testkit::{Host, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, Outcome, bowline};

const CGROUPS: &str = "find /sys/fs/cgroup -depth -path '*/nomad.slice*' -type d";

/// Sends a signal to every process in the agent's cgroups that `pattern` names, and waits.
fn end_members(host: &Host, pattern: &str, signal: &str) {
    let list = format!("{CGROUPS} -name '{pattern}' | sed 's,$,/cgroup.procs,' | xargs -r cat");
    wait_until("the processes to end", || {
        let pids = host.sh(&format!("({list} || true) 2> /dev/null | sort -u | xargs"));
        host.sh(&format!("kill -{signal} {} 2> /dev/null || true", pids.trim()));
        pids.trim().is_empty()
    });
}

/// It heeds SIGTERM only from init.
fn end_dns(host: &Host) {
    host.sh("kill -KILL $(pgrep -x bowline-dns) 2> /dev/null || true");
}

/// Ends every task as a shutdown does, which lets the shims record it.
pub(super) fn shut_down(host: &Host) {
    end_members(host, "*.scope", "TERM");
    end_dns(host);
    end_members(host, "bowline-shims", "TERM");
}

/// Ends every task as a power cut does, with no record.
pub(crate) fn cut_power(host: &Host) {
    end_members(host, "bowline-shims", "KILL");
    end_members(host, "*.scope", "KILL");
}

/// Empties the kernel of what an agent made. Files in `/run` stay, as if that were on disk.
pub(crate) fn clear_kernel(host: &Host) {
    end_dns(host);
    host.sh("for name in /run/netns/*-*; do umount $name; done
             ip link delete nomad; nft flush ruleset; echo 0 > /proc/sys/net/ipv4/ip_forward");
    wait_until("the cgroups to go", || {
        host.finds_nothing(&format!("{CGROUPS} -exec rmdir {{}} + -print"))
    });
}

pub(crate) fn change_boot_id(host: &Host) {
    host.sh("id=$(mktemp); cat /proc/sys/kernel/random/uuid > $id
             mount --bind $id /proc/sys/kernel/random/boot_id");
}

/// The ids that hold an address on the bridge, once for each, in order.
pub(super) fn leaseholders(host: &Host) -> Vec<String> {
    let ids =
        host.sh("grep -ohE '[0-9a-f-]{36}' /dev/null $(find /run/cni/nomad -name '172.*') | sort");
    ids.lines().map(str::to_owned).collect()
}

/// Starts the agent again, which must refuse.
#[track_caller]
pub(super) fn refusal(host: &Host) -> Outcome {
    bowline(host, &["agent", "-config", "agent"]).exits(1)
}

/// A script that adds its pid to the file `runs.JOB`, and then does `rest`.
pub(crate) fn counted(host: &Host, rest: &str) -> String {
    format!("echo $$ >> {}/runs.$NOMAD_JOB_ID; {rest}", host.dir().display())
}

impl Agent<'_> {
    /// Waits until a job with a [`counted`] script has run exactly `N` times, and gives the pids.
    #[track_caller]
    pub(crate) fn runs<const N: usize>(&self, job: &str) -> [u32; N] {
        testkit::eventually(&format!("{N} runs of {job}"), || {
            let text = std::fs::read_to_string(self.host.dir().join(format!("runs.{job}"))).ok()?;
            let pids: Vec<_> = text.lines().filter_map(|pid| pid.parse().ok()).collect();
            assert!(pids.len() <= N, "{job} ran {} times", pids.len());
            pids.try_into().ok()
        })
    }

    /// The job's one allocation still runs the process `pid`, and the agent can still stop it.
    #[track_caller]
    pub(super) fn assert_in_charge_of(&self, job: &str, pid: u32) {
        let [alloc] = self.wait_for(job, "running");
        assert!(is_alive(pid) && self.allocs(job).len() == 1);
        assert!(!alloc.event_types("t").contains(&"Terminated"), "{alloc:#?}");
        self.cli(&["job", "stop", job]).succeeds();
        wait_until("the task to end", || !is_alive(pid));
    }
}
