//! What the overlay outlasts.

use rustix::process::Signal;
use testkit::isolated;

use super::*;

#[test]
fn it_works_with_every_agent_dead_and_comes_back_after_a_reboot_with_no_server() {
    isolated(|host| {
        let (mut one, mut two) = (server(host, &overlay(RANGE, "")), client(host, 2));
        let (a, b) = (run_on(&one, &one, "a"), run_on(&one, &two, "b"));
        let servers = (a.serve(), b.serve());
        let mut line = Line::open(&a.id, &b.id, b.address());
        wait_until("an answer", || look_up(host, &b, "a") == a.address().to_string());
        one.end(Signal::KILL);
        two.end(Signal::KILL);
        line.carries();
        assert_eq!(seen_as(&b.id, &a), b.address().to_string());
        assert_eq!(look_up(host, &b, "a"), a.address().to_string());

        drop((line, servers.1));
        two.power_off();
        two.boot();
        two.sh("cat /proc/sys/kernel/random/uuid > /run/boot_id
                mount --bind /run/boot_id /proc/sys/kernel/random/boot_id");
        two.launch();
        let own_address = format!("ip netns exec {} ip -4 address 2>&1 || true", b.id);
        wait_until("its network", || two.sh(&own_address).contains("inet 10.208.1.2/24"));
        two.expose(&b);
        assert_eq!(seen_as(&b.id, &a), "10.208.1.2");
        assert!(!two.end(Signal::TERM).stderr.contains("repaired"));
    });
}

#[test]
fn turning_it_on_changing_its_range_and_turning_it_off_cut_no_connection() {
    isolated(|host| {
        let (mut one, two) = (server(host, ""), client(host, 2));
        let restart_with = |one: &mut Machine, block: &str| {
            one.end(Signal::TERM);
            host.write("m1/extra.hcl", format!("{SERVER}{}{block}", client_of(&[])));
            one.start_again();
        };
        let old = run_on(&one, &two, "old");
        let mut lines = vec![Line::open(&old.id, "m1", &one.ip)];

        restart_with(&mut one, &overlay(RANGE, ""));
        let (a, b) = (run_on(&one, &one, "a"), run_on(&one, &two, "b"));
        let _servers = [a.serve(), b.serve()];
        assert_eq!(seen_as(&old.id, &a), seen_as("m2", &a));
        lines.extend([&old.id, &b.id, "m2"].map(|from| Line::open(from, &a.id, a.address())));
        lines.iter_mut().for_each(Line::carries);

        restart_with(&mut one, &overlay("10.77.0.0/16", "node_prefix = 25"));
        let c = run_on(&one, &two, "c");
        assert!(c.address().to_string().starts_with("10.77.0."));
        let _server = c.serve();
        assert_eq!(seen_as(&c.id, &a), c.address().to_string());
        assert_eq!(seen_as(&a.id, &c), a.address().to_string());
        one.cli(&["system", "gc"]).succeeds();
        lines.iter_mut().for_each(Line::carries);

        restart_with(&mut one, "");
        assert!(run_on(&one, &two, "d").address().to_string().starts_with("172.26.64."));
        one.cli(&["system", "gc"]).succeeds();
        lines.iter_mut().for_each(Line::carries);
        assert_eq!(seen_as(&b.id, &a), b.address().to_string());

        for job in ["a", "b", "c"] {
            one.cli(&["job", "stop", job]).succeeds();
            one.wait_for::<1>(job, "complete");
        }
        one.cli(&["system", "gc"]).succeeds();
        for machine in [&one, &two] {
            wait_until("the tunnel to go", || !machine.sh("ip link").contains("bowline-vx"));
            assert!(!status_of(&one, machine).contains("Repaired"));
        }
        lines[0].carries();
        assert_eq!(one.allocs("old").len(), 1);
    });
}

#[test]
fn whatever_is_deleted_is_put_back() {
    isolated(|host| {
        let (one, mut two) = (server(host, &overlay(RANGE, "")), client(host, 2));
        let (a, b) = (run_on(&one, &one, "a"), run_on(&one, &two, "b"));
        let _server = a.serve();
        seen_as(&b.id, &a);
        for (damage, event) in [
            ("ip route delete 10.208.0.0/24", "bowline-vx had the wrong routes"),
            ("ip neighbour delete 10.208.0.0 dev bowline-vx", "had the wrong neighbours"),
            ("bridge fdb delete 02:b0:0a:63:00:01 dev bowline-vx", "the wrong forwarding entries"),
            ("ip address flush dev bowline-vx", "had the wrong addresses"),
            ("ip link set bowline-vx mtu 1300", "had the wrong MTU"),
            ("ip link set bowline-vx down", "bowline-vx was down"),
            ("ip link delete bowline-vx", "bowline-vx had been deleted"),
            ("nft 'add element inet bowline overlay_members { 10.99.0.9 }'", "sets were wrong"),
            ("nft flush ruleset", "inet bowline had been deleted"),
        ] {
            two.sh(damage);
            wait_until(event, || status_of(&one, &two).contains(event));
            assert_eq!(seen_as(&b.id, &a), b.address().to_string(), "{damage}");
        }
        two.end(Signal::KILL);
        two.sh("ip link delete bowline-vx; nft flush ruleset");
        two.start_again();
        assert_eq!(seen_as(&b.id, &a), b.address().to_string());
    });
}

#[test]
fn a_node_that_finds_the_range_used_up_gets_the_subnet_of_one_that_is_purged() {
    isolated(|host| {
        let (one, mut two) = (server(host, &overlay("10.208.0.0/23", "")), client(host, 2));
        let (three, gone) = (client(host, 3), two.node_id());
        let why = "every /24 of 10.208.0.0/23 is leased";
        one.assert_blocked(&bridged("c", &on_machine(3)), why);
        wait_until("the node's event", || status_of(&one, &three).to_lowercase().contains(why));

        run_on(&one, &two, "b");
        two.end(Signal::KILL);
        two.power_off();
        let purge = || one.request("POST", &format!("/v1/node/{gone}/purge"), &[], "");
        wait_until("the purge", || purge().status == 200);
        let [c] = one.wait_for("c", "running");
        assert_eq!(c.address().to_string(), "10.208.1.2");
        three.expose(&c);
        let _server = c.serve();
        seen_as("m1", &c);
        let members = || one.sh("nft list set inet bowline overlay_members; bridge fdb show");
        assert!(!members().contains(&two.ip));

        // It comes back with that subnet in its memory, and an allocation in it.
        two.power_on();
        wait_until("it to give that up", || !two.sh("ip link").contains("bowline-vx"));
        seen_as("m1", &c);

        // The others follow a machine to a new address.
        three.sh("ip address add 10.99.0.33/25 dev eth0; ip address delete 10.99.0.3/24 dev eth0");
        wait_until("the new address", || members().contains("10.99.0.33"));
        seen_as("m1", &c);
    });
}
