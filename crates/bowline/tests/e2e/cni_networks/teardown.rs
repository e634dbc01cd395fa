//! Failures and crashes leave nothing behind.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use super::*;
use crate::harness::story::is_alive;

#[test]
fn a_chain_that_fails_half_way_is_undone_and_its_event_has_the_plugins_words() {
    isolated(|host| {
        install(host, "broken", "ADD | DEL) echo no licence >&2; exit 2 ;;");
        define(host, "1.0.0", json!([bridge("10.5.0.0/24"), {"type": "broken"}]));
        let web = agent(host).run_until(&job("web", ""), "failed");
        web.assert_event("t", "cni/bin/broken failed (exit status: 2); stderr: \"no licence\"");
        assert_eq!(leases(host), "");
        assert_eq!(host.sh("ip -brief link show master lan0; ls /run/netns"), "peer\n");
    });
}

#[test]
fn del_is_sent_as_add_was_whatever_the_folders_hold_by_then() {
    isolated(|host| {
        define(host, "1.0.0", json!([bridge("10.5.0.0/24")]));
        let mut agent = agent(host);
        let pid = agent.pid(&agent.run_until(&job("web", ""), "running"));
        agent.end(Signal::KILL);
        define(host, "1.0.0", json!([{"type": "other"}]));
        ["bridge", "host-local", "other"].iter().for_each(|name| install(host, name, ""));
        host.sh("for file in /var/lib/cni/results/*; do : > $file; done");
        agent.start_again();
        assert!(is_alive(pid));

        agent.cli(&["job", "stop", "web"]).succeeds();
        agent.wait_for::<1>("web", "complete");
        assert_eq!((leases(host), calls(host)), (String::new(), Vec::new()));
    });
}

#[test]
fn a_del_that_fails_lets_the_allocation_end_and_is_repeated() {
    isolated(|host| {
        install(host, "p", "");
        define(host, "1.0.0", json!([{"type": "p"}]));
        let agent = agent(host);
        agent.run_until(&job("web", ""), "running");
        fs::remove_file(host.dir().join("cni/bin/p")).unwrap();
        agent.cli(&["job", "stop", "web"]).succeeds();
        let [web] = agent.wait_for("web", "complete");
        web.assert_event("t", "will keep trying: plugin p: cannot run");
        install(host, "p", "");
        wait_until("DEL", || calls(host) == ["ADD p", "DEL p"]);
    });
}

#[test]
fn the_next_agent_waits_for_a_plugin_that_outlived_the_last() {
    isolated(|host| {
        let [go, log] = ["go", "calls"].map(|name| host.dir().join(name));
        let slow = format!("until [ -e {go:?} ]; do sleep 0.05; done; echo done >> {log:?}");
        install(host, "p", &format!("ADD) {slow}; echo {{}} ;;"));
        define(host, "1.0.0", json!([{"type": "p"}]));
        let mut agent = agent(host);
        agent.submit(&job("web", ""));
        wait_until("ADD to start", || !calls(host).is_empty());
        agent.end(Signal::KILL);
        agent.start_again();
        wait_until("DEL to be waiting", || {
            host.sh("grep -c 'FLOCK.*READ' /proc/locks || true") != "0\n"
        });

        host.write("go", "");
        agent.wait_for::<1>("web", "running");
        assert_eq!(calls(host), ["ADD p", "done", "DEL p", "ADD p", "done"]);
    });
}
