//! The mesh through an upgrade and a reboot, and on IPv6.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;
use testkit::{HOST_IPV6, Host, ask_tcp, endpoint, in_namespace, isolated, wait_until};

use super::{assert_carries, member, upstream};
use crate::cni_networks::{self, FOLDERS, bridge, portmap};
use crate::harness::story::client;
use crate::harness::{Agent, Background};
use crate::recovery::machine::{change_boot_id, clear_kernel, cut_power};

const BINARY: &str = env!("CARGO_BIN_EXE_bowline");

fn proxies_of_the_replaced_file(host: &Host) -> usize {
    let programs =
        host.sh("for pid in $(pgrep -x bowline-proxy); do readlink /proc/$pid/exe; done");
    programs.matches("(deleted)").count()
}

#[test]
fn connections_outlive_an_upgrade_and_old_proxies_work_with_new_ones_and_the_new_agent() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.end(Signal::TERM);
        fs::copy(BINARY, host.dir().join("bowline")).unwrap();
        let mut command = Command::new("./bowline");
        command.args(["agent", "-config", "agent"]).current_dir(host.dir());
        let mut earlier = Background::start(host, &mut command);
        earlier.wait_for_line("is ready at");
        let (api, web) = agent.api_and_web();
        let old = web.dial(&api);

        host.sh(&format!("ln -s {BINARY} new; mv new bowline"));
        earlier.signal(Signal::TERM);
        earlier.wait().succeeds();
        assert_carries(&web.dial(&api));
        agent.start_again();
        let [late] = agent.join(&member("late", "bridge", &upstream("api", 9000)));
        assert_carries(&late.dial(&api));
        assert_carries(&web.dial(&api));

        let _serving = api.serve();
        agent.cli(&["intention", "create", "-deny", "web", "api"]).succeeds();
        wait_until("the old proxy to hear of it", || web.calls(9000).is_none());
        agent.cli(&["intention", "delete", "web", "api"]).succeeds();
        assert_carries(&old);
        assert_eq!(proxies_of_the_replaced_file(host), 2);

        agent.cli(&["alloc", "restart", "-task", "connect-proxy-api", &api.id]).succeeds();
        web.await_answer(9000, &api);
        assert_eq!(proxies_of_the_replaced_file(host), 1);
    });
}

#[test]
fn after_a_reboot_the_mesh_comes_back_with_its_intentions_whatever_became_of_the_snapshots() {
    isolated(|host| {
        let mut agent = Agent::start(host, "server { default_intention_policy = \"deny\" }");
        agent.cli(&["intention", "create", "web", "api"]).succeeds();
        let (api, web) = agent.api_and_web();
        let [other] = agent.join(&member("other", "bridge", &upstream("api", 9000)));
        agent.end(Signal::KILL);
        cut_power(host);
        clear_kernel(host);
        change_boot_id(host);
        // A snapshot is never synced, so a power cut may leave it empty.
        host.sh(&format!("truncate -s 0 data/client/allocations/{}/mesh/*/snapshot.json", web.id));

        agent.start_again();
        for before in [&api, &web, &other] {
            wait_until("the task to start again", || {
                let [now] = agent.wait_for(&before.job_id, "running");
                assert_eq!(now.id, before.id);
                now.task_states["t"].started_at > before.task_states["t"].started_at
            });
        }
        let _serving = api.serve();
        web.await_answer(9000, &api);
        wait_until("a refusal", || {
            assert_eq!(other.calls(9000), None);
            agent.logs(&other, "connect-proxy-other", "stderr").contains("denied other => api")
        });
    });
}

#[test]
fn every_leg_works_over_ipv6_and_outlives_the_agent() {
    isolated(|host| {
        cni_networks::define(host, "1.0.0", json!([bridge("fd00:5::/112"), portmap()]));
        let six =
            "preferred_address_family = \"ipv6\"\nbridge_network_subnet_ipv6 = \"fd00:7::/64\"";
        let mut agent = Agent::start(host, &client(&format!("{FOLDERS}\n{six}")));
        let on_loopback =
            upstream("api", 9000).replace("9000", "9000\n local_bind_address = \"::1\"");
        let [api] = agent.join(&member("api", "cni/lan", &upstream("far", 9000)));
        let [web] = agent.join(&member("web", "cni/lan", &upstream("api", 9000)));
        let far =
            member("far", "bridge", &format!("local_service_address = \"::1\"\n{on_loopback}"));
        let [far] = agent.join(&far.replace("pid $$", "$NOMAD_UPSTREAM_ADDR_api"));
        assert!(api.address().is_ipv6() && web.address().is_ipv6());
        assert_eq!(far.port("connect-proxy-far").ip().to_string(), HOST_IPV6);
        agent.wait_for_log(&far, "t", "[::1]:9000");

        let _far_serving = far.serve();
        api.await_answer(9000, &far);
        let serving = api.serve();
        web.await_answer(9000, &api);
        let ask = |port| in_namespace(&far.id, || ask_tcp(endpoint("::1", port)));
        assert_eq!(ask(9000).unwrap().label, api.id);
        drop(serving);

        let old = web.dial(&api);
        agent.end(Signal::KILL);
        assert_carries(&old);
        assert_carries(&web.dial(&api));
        assert_eq!(api.calls(9000).as_ref(), Some(&far.id));
    });
}
