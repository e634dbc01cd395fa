//! Other owners' firewalls, switched on under running allocations.

use testkit::isolated;

use super::*;

/// Runs iptables for both families.
fn both(flavour: &str, arguments: &str) -> String {
    require(&format!("iptables-{flavour}"), "iptables");
    format!("iptables-{flavour} -w {arguments}; ip6tables-{flavour} -w {arguments};")
}

fn passes_forward_drop(host: &Host, flavour: &str) {
    let scene = Scene::new(host);
    let theirs = both(flavour, "-P FORWARD DROP") + &both(flavour, "-A FORWARD -p sctp -j DROP");
    host.sh(&theirs);
    scene.wait_until_connected();
    let rules = host.sh(&both(flavour, "-S FORWARD"));
    assert_eq!(rules.matches("-P FORWARD DROP\n-A FORWARD -m mark").count(), 2, "{rules}");
    assert_eq!(rules.matches("-A FORWARD -p sctp -j DROP").count(), 2, "{rules}");

    scene.survives(&both(flavour, "-F FORWARD"), "FORWARD chain for IPv6 had no rule");
    let rules = host.sh(&both(flavour, "-S FORWARD"));
    assert_eq!((rules.matches("DROP").count(), rules.lines().count()), (2, 4), "{rules}");
}

#[test]
fn a_forward_drop_policy_of_iptables_nft_is_passed_and_kept() {
    isolated(|host| passes_forward_drop(host, "nft"));
}

#[test]
fn a_forward_drop_policy_of_legacy_iptables_is_passed_and_kept() {
    isolated(|host| passes_forward_drop(host, "legacy"));
}

fn passes_input_drop(host: &Host, flavour: &str) {
    let scene = Scene::new(host);
    let Scene { agent, web, .. } = &scene;
    let job = shell_job("db", &network("host", "port \"sql\" { static = 5432 }"), WAITS);
    let sql = agent.run_until(&job, "running").port("sql");
    let _servers = [Echo::on("db", sql), Echo::start("ssh", 22)];

    let theirs = ["-A INPUT -i lo -j ACCEPT", "-A INPUT -i eth0 -p 58 -j ACCEPT", "-P INPUT DROP"];
    host.sh(&theirs.map(|arguments| both(flavour, arguments)).concat());
    host.sh(&format!("ip -6 neigh flush dev nomad; ip -n {} -6 neigh flush dev eth0", web.id));
    assert_eq!(once_it_answers(&web.id, sql), "db");
    scene.wait_until_connected();
    assert!(
        web.cannot_reach(endpoint(HOST_IP, 22)) && web.cannot_reach(endpoint("172.26.64.1", 22))
    );
    assert!(peer_cannot_reach(sql));
    assert_eq!(host.sh(&both(flavour, "-S INPUT")).matches("-P INPUT DROP").count(), 2);

    agent.cli(&["job", "stop", "db"]).succeeds();
    assert!(web.cannot_reach(sql));
}

#[test]
fn an_input_drop_policy_of_iptables_nft_lets_tasks_reach_only_other_allocations() {
    isolated(|host| passes_input_drop(host, "nft"));
}

#[test]
fn an_input_drop_policy_of_legacy_iptables_lets_tasks_reach_only_other_allocations() {
    isolated(|host| passes_input_drop(host, "legacy"));
}

#[test]
fn another_tables_dropping_chain_is_left_alone_and_named_with_a_cure_that_works() {
    isolated(|host| {
        let scene = Scene::new(host);
        host.sh("nft 'add table inet office
                  add chain inet office strict { type filter hook forward priority 0; policy drop; }'");
        let theirs = host.sh("nft list table inet office");
        scene.agent.wait_for_event(&scene.web, "chain strict of nftables table inet office");
        assert_eq!(host.sh("nft list table inet office"), theirs);
        assert!(peer_cannot_reach(scene.web.port("http")));

        let event = scene.agent.events_of(&scene.web).pop().unwrap();
        host.sh(event.split_once("run: ").unwrap().1);
        scene.wait_until_connected();
    });
}

/// `make vm-test` runs the real one. These are the rules that it was seen to make.
#[test]
fn firewalld_is_named_until_it_trusts_the_bridge() {
    isolated(|host| {
        host.sh("nft 'add table inet firewalld
                  add chain inet firewalld filter_FWD_trusted { accept; }
                  add chain inet firewalld filter_FORWARD_ZONES {
                      iifname \"docker0\" goto filter_FWD_trusted; }
                  add chain inet firewalld filter_FORWARD { type filter hook forward priority 10;
                      jump filter_FORWARD_ZONES; reject with icmpx admin-prohibited; }'");
        let agent = Agent::start(host, "");
        let first = agent.run_until(&shell_job("first", BRIDGE, WAITS), "running");
        first.assert_event("t", "firewall-cmd --permanent --zone=trusted --add-interface=nomad");

        host.sh("nft insert rule inet firewalld filter_FORWARD_ZONES \
                 iifname nomad goto filter_FWD_trusted");
        // As in the middle of a reload.
        host.sh("nft 'add table inet firewalld_policy_drop
                  add chain inet firewalld_policy_drop filter_forward {
                      type filter hook forward priority 9; policy drop; }'");
        let second = agent.run_until(&shell_job("second", BRIDGE, WAITS), "running");
        assert_eq!(second.event_types("t"), ["Received", "Task Setup", "Started"]);
    });
}
