//! The bridge's settings change under running allocations.

use testkit::isolated;

use super::*;
use crate::harness::NO_RETRY;

fn subnets(ipv4: &str, ipv6: &str) -> String {
    format!("bridge_network_subnet = {ipv4:?}\nbridge_network_subnet_ipv6 = {ipv6:?}")
}

fn gateways(host: &Host) -> String {
    host.sh("ip -o address show dev nomad scope global | awk '{ print $4 }' | sort | xargs")
}

/// Each reaches the other directly and at its port, in both families.
#[track_caller]
fn assert_neighbours(a: &Alloc, b: &Alloc) {
    for (client, server) in [(a, b), (b, a)] {
        let ipv6 = &server.network_status.as_ref().expect("a network").address_ipv6;
        let port = server.port("http").port();
        let direct = [endpoint(server.address(), 8080), endpoint(ipv6, 8080)];
        for target in direct.into_iter().chain([HOST_IP, HOST_IPV6].map(|it| endpoint(it, port))) {
            assert_eq!(client.asks(target).label, server.id);
        }
        assert_eq!(ask(endpoint(ipv6, 8080)).label, server.id);
    }
}

#[test]
fn old_and_new_subnets_share_the_bridge_until_the_old_ones_last_allocation_stops() {
    isolated(|host| {
        let mut scene = Scene::new(host);
        scene.agent.restart_with(&subnets("10.77.0.0/24", "fd00:77::/64"));
        let new = scene.agent.run_until(&shell_job("new", BRIDGE, WAITS), "running");
        let _server = new.serve();
        assert_eq!(new.address().to_string(), "10.77.0.2");
        assert_neighbours(&scene.web, &new);

        scene.survives("ip link delete nomad", "Repaired the network");
        assert_eq!(gateways(host), "10.77.0.1/24 172.26.64.1/20 fd00:77::1/64 fd00:b0::1/64\n");
        scene.agent.cli(&["job", "stop", "web"]).succeeds();
        wait_until("the old gateways to go", || gateways(host) == "10.77.0.1/24 fd00:77::1/64\n");
        assert_eq!(new.asks(endpoint(PEER_IP, 443)).label, "peer");
    });
}

#[test]
fn a_subnet_can_be_widened_around_the_old_one() {
    isolated(|host| {
        let mut agent = Agent::start(host, &client(&subnets("10.7.0.4/30", "fd00:7::/126")));
        let old = agent.run_until(&shell_job("old", BRIDGE, WAITS), "running");
        agent.restart_with(&subnets("10.7.0.0/28", "fd00:7::/120"));
        agent.submit(&shell_job("new", &format!("count = 10\n{BRIDGE}"), WAITS));
        let new: [_; 10] = agent.wait_for("new", "running");
        let _server = old.serve();
        for alloc in &new {
            let _server = alloc.serve();
            assert_neighbours(&old, alloc);
        }
        // Of 13 addresses, the old gateway and broadcast take two.
        agent.assert_blocked(&shell_job("more", BRIDGE, WAITS), "(11 of 11 in use)");
    });
}

#[test]
fn a_subnet_whose_gateway_an_old_allocation_holds_is_refused_by_name() {
    isolated(|host| {
        let mut agent = Agent::start(host, &client("bridge_network_subnet = \"10.7.0.0/24\""));
        agent.submit(&shell_job("old", &format!("count = 8\n{BRIDGE}"), WAITS));
        let _old: [_; 8] = agent.wait_for("old", "running");
        agent.restart_with("bridge_network_subnet = \"10.7.0.8/29\"");
        let group = format!("{BRIDGE}\n{NO_RETRY}");
        let job = shell_job("new", &group, WAITS);
        agent.run_until(&job, "failed").assert_event("t", "needs 10.7.0.9 for itself");
        assert_eq!(gateways(host), "10.7.0.1/24\n");
    });
}

#[test]
fn an_old_subnets_allocations_do_not_count_against_the_new_ones_addresses() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.submit(&shell_job("old", &format!("count = 2\n{BRIDGE}"), WAITS));
        let _old: [_; 2] = agent.wait_for("old", "running");
        agent.restart_with("bridge_network_subnet = \"10.7.0.0/30\"");
        agent.run_until(&shell_job("only", BRIDGE, WAITS), "running");

        agent.cli(&["job", "stop", "old"]).succeeds();
        wait_until("the old gateway to go", || gateways(host) == "10.7.0.1/30\n");
        // It reports after the node's new capacity.
        agent.run_until(&shell_job("plain", "", WAITS), "running");
        agent.assert_blocked(&shell_job("more", BRIDGE, WAITS), "(1 of 1 in use)");
    });
}

#[test]
fn hairpin_is_turned_on_for_running_allocations_and_off_only_for_new_ones() {
    isolated(|host| {
        let off = "bridge_network_hairpin_mode = false";
        let mut agent = Agent::start(host, &client(off));
        let first = agent.run_until(&shell_job("first", BRIDGE, WAITS), "running");
        let _server = first.serve();
        assert!(first.cannot_reach(first.port("http")));

        agent.restart_with("");
        assert_eq!(once_it_answers(&first.id, first.port("http")), first.id);
        let second = agent.run_until(&shell_job("second", BRIDGE, WAITS), "running");
        agent.restart_with(off);
        let third = agent.run_until(&shell_job("third", BRIDGE, WAITS), "running");
        let _servers = [second.serve(), third.serve()];
        assert_eq!(second.asks(second.port("http")).label, second.id);
        assert!(third.cannot_reach(third.port("http")));
    });
}

#[test]
fn replacements_that_a_smaller_subnet_cannot_hold_are_blocked_with_the_reason() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let job = |script| shell_job("web", &format!("count = 3\n{BRIDGE}"), script);
        agent.submit(&job(WAITS));
        let _old: [_; 3] = agent.wait_for("web", "running");
        agent.restart_with("bridge_network_subnet = \"10.7.0.0/30\"");
        agent
            .assert_blocked(&job("exec sleep 601"), "(1 of 1 in use); widen bridge_network_subnet");
        let wait_for_versions = |agent: &Agent, versions: [u64; 3]| {
            wait_until("the replacements", || {
                agent.wait_for("web", "running").map(|alloc| alloc.job_version) == versions
            });
        };
        wait_for_versions(&agent, [0, 0, 1]);

        agent.restart_with("bridge_network_subnet = \"10.8.0.0/24\"");
        wait_for_versions(&agent, [1, 1, 1]);
    });
}

#[test]
fn no_address_is_handed_out_that_either_of_nomads_lease_folders_holds() {
    isolated(|host| {
        host.sh("mkdir -p /var/lib/cni/networks/nomad /run/cni/nomad
                 cd /var/lib/cni/networks/nomad
                 for last in 2 3 5; do printf 'old%s\\r\\neth0' $last > 172.26.64.$last; done
                 touch -d 2001-01-01 172.26.64.5
                 printf 'new\\r\\neth0' > /run/cni/nomad/172.26.64.4");
        let agent = Agent::start(host, "");
        let web = agent.run_until(&shell_job("web", BRIDGE, WAITS), "running");
        assert_eq!(web.address().to_string(), "172.26.64.5", "only a lease of a past boot is free");
        let _server = web.serve();
        assert_eq!(peer_asks(web.port("http")).label, web.id);
    });
}
