//! The agent collects its own leftovers, and nobody else's.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use super::machine::cut_power;
use crate::harness::story::*;
use crate::harness::{Agent, shell_job};

#[test]
fn folders_and_cgroups_that_lost_their_record_go_and_a_neighbours_stay() {
    const THEIRS: &str = "0b6f3c52-91d4-4e7a-8c25-d3a1f09b7e64";
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let ours = agent.run_until(&shell_job("web", "", WAITS), "running");
        agent.end(Signal::KILL);
        cut_power(host);
        host.sh(&format!(
            "rm -r data/server data/client/bowline.db*; mkdir -p data/alloc/{THEIRS}/alloc
             for dir in $(find /sys/fs/cgroup -name nomad.slice); do mkdir $dir/{THEIRS}.t.scope; done"
        ));
        let traces = |id: &str| host.sh(&format!("find data /sys/fs/cgroup -name '{id}*' || true"));
        let theirs = traces(THEIRS);
        assert!(traces(&ours.id).contains(".scope"));

        agent.start_again();
        wait_until("our leftovers to go", || traces(&ours.id).is_empty());
        assert_eq!(traces(THEIRS), theirs);
    });
}
