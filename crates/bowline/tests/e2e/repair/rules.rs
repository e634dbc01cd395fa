//! Damage to Bowline's own nftables table.

use std::net::UdpSocket;
use std::time::Duration;

use rustix::process::Signal;
use testkit::{Answer, eventually, isolated};

use super::*;
use crate::harness::Background;

const TABLE: &str = "nft list table inet bowline | tr -d '\\t,{}' | tr ' ' '\\n' | sort";

#[test]
fn a_flushed_ruleset_comes_back_with_an_event_and_the_job_then_stops_cleanly() {
    isolated(|host| {
        let mut scene = Scene::new(host);
        let before = host.sh(TABLE);
        scene.survives("nft flush ruleset", "Repaired the network");
        scene.agent.process().wait_for_line("repaired the network");
        assert_eq!(host.sh(TABLE), before);

        scene.agent.cli(&["job", "stop", "web"]).succeeds();
        host.sh("nft flush ruleset");
        // With forwarding still on, the rule that keeps the host from routing is needed yet.
        wait_until("the table", || host.sh("nft list ruleset").contains("\"eth1\" . \"eth1\""));
        assert!(!host.sh("nft list ruleset").contains(&scene.web.id));
    });
}

#[test]
fn any_edit_to_the_table_is_undone() {
    isolated(|host| {
        let scene = Scene::new(host);
        let (before, port) = (host.sh(TABLE), scene.web.port("http").port());
        for edit in [
            "flush table inet bowline",
            "flush chain inet bowline postrouting; delete chain inet bowline postrouting",
            "insert rule inet bowline forward drop",
            "replace rule inet bowline forward handle $HANDLE drop comment \\\"v3: replies\\\"",
            "chain inet bowline forward { policy drop; }",
            "add chain inet bowline extra { type filter hook forward priority 5; policy drop; }",
            "add table inet bowline { flags dormant; }",
            "flush map inet bowline wildcard_ports4",
            "flush set inet bowline masqueraded",
            "flush set inet bowline unrouted4",
            "delete element inet bowline wildcard_ports4 { tcp . $PORT }; \
             add element inet bowline wildcard_ports4 { tcp . $PORT : 172.26.64.99 . 1 }",
            "add element inet bowline ports4 { 192.0.2.10 . tcp . $PORT : 172.26.64.99 . 1 }",
        ] {
            host.sh(&format!(
                "PORT={port}
                 HANDLE=$(nft -a list chain inet bowline forward | awk '/replies/ {{ print $NF }}')
                 nft \"{edit}\""
            ));
            wait_until(&format!("{edit:?} to be undone"), || host.sh(TABLE) == before);
            scene.wait_until_connected();
        }
        scene.agent.wait_for_event(&scene.web, "inet bowline had been changed");
    });
}

#[test]
fn an_old_saved_ruleset_does_not_shadow_the_live_allocation() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |script| shell_job("web", &network("bridge", &http_port(80, "default")), script);
        let old = agent.run_until(&job("exec sleep 600"), "running");
        host.sh("echo flush ruleset > saved; nft list ruleset >> saved");
        agent.run(&job("exec sleep 601")).succeeds();
        let [new] = agent.wait_for("web", "running");
        let _server = new.serve();

        host.sh("nft -f saved");
        assert_eq!(once_it_answers("peer", endpoint(HOST_IP, 80)), new.id);
        assert!(!host.sh("nft list ruleset").contains(&old.id));
    });
}

#[test]
fn damage_done_while_the_agent_was_down_is_repaired_and_flows_that_went_astray_recover() {
    isolated(|host| {
        let mut scene = Scene::new(host);
        scene.agent.end(Signal::KILL);
        // Another table's NAT keeps connection tracking on, and leaves these flows as they are.
        host.sh("nft 'flush ruleset; add table ip other
                      add chain ip other out { type nat hook postrouting priority 0; }
                      add rule ip other out oifname nowhere masquerade'
                 ip -n peer route add blackhole 172.26.64.0/20");
        let (web, open) = (&scene.web, || UdpSocket::bind("0.0.0.0:0").unwrap());
        let flows = [
            (in_namespace("peer", open), web.port("http"), web.id.as_str()),
            (in_namespace(&web.id, open), endpoint(PEER_IP, 443), "peer"),
        ];
        let try_once = |socket: &UdpSocket, server| {
            socket.set_read_timeout(Some(Duration::from_millis(250))).unwrap();
            socket.send_to(b"?", server).and_then(|_| Answer::receive(socket)).ok()
        };
        assert!(flows.iter().all(|(socket, server, _)| try_once(socket, *server).is_none()));

        scene.agent.start_again();
        for (socket, server, label) in &flows {
            assert_eq!(eventually("the flow", || try_once(socket, *server)).label, *label);
        }
        scene.agent.wait_for_event(web, "had been deleted");
    });
}

#[test]
fn a_restart_and_other_owners_tables_change_nothing() {
    isolated(|host| {
        let mut scene = Scene::new(host);
        let port = "port \"http\" {}";
        scene.agent.run_until(&shell_job("plain", &network("host", port), WAITS), "running");
        let table = || host.sh("nft --handle list table inet bowline");
        let (before, events) = (table(), scene.agent.events_of(&scene.web));
        scene.agent.restart_with(DUAL_STACK);
        host.sh("nft 'add table inet other; add chain inet other c; add rule inet other c drop'");

        // Its event shows that all before it has been looked at.
        let veth = veth_of(host, &scene.web);
        scene.survives(&format!("ip link set {veth} down"), "its link was down");
        assert_eq!(table(), before);
        assert_eq!(scene.agent.events_of(&scene.web).len(), events.len() + 1);
        assert_eq!(scene.agent.process().stderr().matches("repaired").count(), 1);
    });
}

#[test]
fn a_program_that_fights_is_reported_once_and_no_stopped_allocations_port_comes_back() {
    isolated(|host| {
        let mut scene = Scene::new(host);
        let fight = format!(
            "for round in $(seq 3000); do nft flush ruleset; sleep 0.02; [ ! -e {} ] || exit 0; done",
            host.dir().join("truce").display()
        );
        let mut fighter =
            Background::start(host, std::process::Command::new("sh").args(["-c", &fight]));
        scene.agent.submit(&shell_job("crowd", &format!("count = 8\n{BRIDGE}"), WAITS));
        let crowd: [_; 8] = scene.agent.wait_for("crowd", "running");
        scene.agent.cli(&["job", "stop", "crowd"]).succeeds();
        scene.agent.process().wait_for_line("another program keeps undoing");
        // Killing it could leave a last flush under way.
        host.write("truce", "");
        fighter.wait().succeeds();

        scene.wait_until_connected();
        let rules = host.sh("nft list ruleset");
        assert!(crowd.iter().all(|alloc| !rules.contains(&alloc.id)), "{rules}");
        let events = scene.agent.events_of(&scene.web);
        assert_eq!(events.iter().filter(|it| it.contains("had been deleted")).count(), 1);
    });
}

#[test]
fn a_repair_is_a_node_event_that_outlasts_the_agent() {
    isolated(|host| {
        let mut scene = Scene::new(host);
        let event = "Repaired the network: nftables table inet bowline had been deleted";
        host.sh("nft flush ruleset");
        let status = |agent: &Agent| agent.cli(&["node", "status", "-self"]);
        wait_until("the event", || status(&scene.agent).stdout.contains(event));
        scene.agent.restart_with(DUAL_STACK);
        status(&scene.agent).prints(event);
    });
}

#[test]
fn the_repair_of_one_allocation_costs_another_no_answer_that_is_on_its_way() {
    isolated(|host| {
        let scene = Scene::new(host);
        let slow = scene.agent.run_until(&shell_job("slow", BRIDGE, WAITS), "running");
        let server = in_namespace(&slow.id, || UdpSocket::bind("0.0.0.0:8080").unwrap());
        let caller = in_namespace("peer", || UdpSocket::bind("0.0.0.0:0").unwrap());
        for socket in [&server, &caller] {
            socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        }
        caller.connect(slow.port("http")).unwrap();
        caller.send(b"?").unwrap();
        let (_, from) = server.recv_from(&mut [0]).unwrap();

        let port = scene.web.port("http").port();
        let damage = format!("nft delete element inet bowline wildcard_ports4 {{ tcp . {port} }}");
        scene.survives(&damage, "a port mapping was missing");
        server.send_to(b"!", from).unwrap();
        assert_eq!(caller.recv(&mut [0]).unwrap(), 1);
    });
}
