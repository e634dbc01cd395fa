//! What one allocation costs must not grow with the number of the others.

use std::fs;

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, batch_job, shell_job};

fn mounts(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/mountinfo")).expect("read the mount table")
}

#[test]
fn a_task_follows_the_hosts_mounts_but_holds_none_of_another_allocation() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let [earlier, own, later] = ["earlier", "own", "later"]
            .map(|id| agent.run_until(&shell_job(id, BRIDGE, WAITS), "running"));
        host.sh(
            "for dir in $PWD/disk /run/stick; do mount -t tmpfs -o X-mount.mkdir new $dir; done",
        );

        let seen = mounts(agent.pid(&own));
        assert!(!seen.contains(&earlier.id) && !seen.contains(&later.id), "{seen}");
        for point in
            [&format!("{}/t/secrets ", own.id), "/disk ", "/run/stick ", "/run/netns/peer "]
        {
            assert!(seen.contains(point), "no {point} in {seen}");
        }
        assert!(host.sh(&format!("ip netns exec {} ip -4 address", own.id)).contains("172.26.64."));
    });
}

#[test]
fn the_allocations_folder_is_a_mount_only_while_an_agent_or_a_task_needs_that() {
    isolated(|host| {
        let times_mounted = || host.sh("cat /proc/self/mountinfo").matches("/data/alloc /").count();
        let mut agent = Agent::start(host, "");
        agent.run_until(&shell_job("web", BRIDGE, WAITS), "running");
        agent.end(Signal::TERM);
        assert_eq!(times_mounted(), 1);

        agent.start_again();
        assert_eq!(times_mounted(), 1);
        agent.cli(&["job", "stop", "web"]).succeeds();
        agent.wait_for::<1>("web", "complete");
        agent.end(Signal::TERM);
        assert_eq!(times_mounted(), 0);
    });
}

#[test]
fn a_mount_that_the_operator_made_for_allocations_stays_and_so_do_volumes_in_it() {
    isolated(|host| {
        host.sh("mkdir -p data/alloc/volume; mount --bind -o nodev data/alloc data/alloc
                 mount -t tmpfs -o mode=777 volume data/alloc/volume");
        let path = host.dir().join("data/alloc/volume");
        let mut agent =
            Agent::start(host, &client(&format!("host_volume \"v\" {{ path = {path:?} }}")));
        let group = "volume \"v\" {\n type = \"host\"\n source = \"v\"\n}";
        let mount = "volume_mount {\n volume = \"v\"\n destination = \"/v\"\n}";
        let job = with_task(&batch_job("once", group, "echo kept > /v/file"), mount);
        agent.run_until(&under_exec(&job), "complete");
        assert_eq!(host.sh("cat data/alloc/volume/file; umount data/alloc/volume"), "kept\n");
        agent.end(Signal::TERM);
        host.sh("mountpoint data/alloc");
    });
}

#[test]
fn the_host_learns_of_an_allocation_with_no_broadcast() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let bystander = agent.run_until(&shell_job("bystander", BRIDGE, WAITS), "running");
        let web = agent.run_until(&shell_job("web", BRIDGE, WAITS), "running");
        wait_until("both to be known", || {
            host.sh("ip -4 neighbour show dev nomad").matches("lladdr").count() == 2
        });
        host.sh(&format!(
            "ip netns exec {} nft 'add table arp t
                add chain arp t c {{ type filter hook input priority 0; }}
                add rule arp t c meta pkttype broadcast counter'",
            bystander.id
        ));
        let _server = web.serve();
        assert_eq!(peer_asks(web.port("http")).label, web.id);
        let heard = host.sh(&format!("ip netns exec {} nft list ruleset", bystander.id));
        assert!(heard.contains("counter packets 0 "), "{heard}");
    });
}
