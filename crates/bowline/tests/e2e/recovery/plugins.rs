//! No plugin can make a restart disturb a live network.

use rustix::process::Signal;
use serde_json::json;
use testkit::{Host, eventually, isolated, wait_until};

use super::machine::{change_boot_id, cut_power};
use crate::cni_networks::{agent, bridge, calls, define, install, job, leases, portmap};
use crate::harness::story::*;
use crate::harness::{Agent, Alloc, shell_job};

/// Passes the bridge's result on.
const ADD: &str = r#"ADD) echo "$input" | python3 -c 'import json, sys; json.dump(json.load(sys.stdin)["prevResult"], sys.stdout)' ;;"#;

fn start_web<'a>(host: &'a Host, version: &str, arms: &str) -> (Agent<'a>, Alloc) {
    install(host, "custom", &format!("{ADD}\n{arms}"));
    define(host, version, json!([bridge("10.5.0.0/24"), portmap(), {"type": "custom"}]));
    let agent = agent(host);
    let web = agent.run_until(&job("web", &http_port(80, "default")), "running");
    (agent, web)
}

/// Restarts the agent around `meanwhile`, and waits for `settled`. Gives the calls that followed
/// ADD, and the allocation, which is as it was.
fn restart(
    host: &Host,
    (version, arms): (&str, &str),
    meanwhile: impl FnOnce(),
    settled: impl Fn(&Alloc) -> bool,
) -> (Vec<String>, Alloc) {
    let (mut agent, before) = start_web(host, version, arms);
    let (pid, _server) = (agent.pid(&before), before.serve());
    agent.end(Signal::KILL);
    meanwhile();
    agent.start_again();
    agent.run_until(&shell_job("later", "", WAITS), "running");
    let web = eventually("the check", || agent.allocs("web").pop().filter(&settled));
    assert_eq!((&web.id, web.address()), (&before.id, before.address()));
    assert!(is_alive(pid) && web.client_status == "running");
    assert_eq!(peer_asks(web.port("http")).label, web.id);
    (calls(host).split_off(1), web)
}

fn has_news(web: &Alloc) -> bool {
    web.event_types("t").ends_with(&["Started", "Network"])
}

#[test]
fn a_failed_check_is_an_event_that_names_the_plugin_and_no_more() {
    isolated(|host| {
        let (calls, web) = restart(host, ("1.0.0", "CHECK) exit 1 ;;"), || (), has_news);
        web.assert_event("t", "CHECK failed: plugin custom");
        assert_eq!(calls, ["CHECK custom"]);
    });
}

#[test]
fn a_plugin_that_lacks_check_is_not_blamed() {
    isolated(|host| {
        let lacks = r#"CHECK) echo '{"code": 4, "msg": "unknown CNI_COMMAND"}'; exit 1 ;;"#;
        let (calls, web) = restart(host, ("1.0.0", lacks), || (), |_| calls(host).len() > 1);
        assert_eq!((calls, has_news(&web)), (vec!["CHECK custom".to_owned()], false));
    });
}

#[test]
fn a_network_from_before_check_is_sent_none() {
    isolated(|host| {
        let arms = r#"CHECK) exit 1 ;; VERSION) echo '{"supportedVersions": ["0.3.1"]}' ;;"#;
        let (calls, web) = restart(host, ("0.3.1", arms), || (), |_| true);
        assert!(calls.is_empty() && !has_news(&web));
    });
}

#[test]
fn a_plugin_that_hangs_holds_up_nothing_and_is_named_in_the_end() {
    isolated(|host| {
        let hang = || install(host, "custom", "*) exec sleep 600 ;;");
        let (calls, web) = restart(host, ("1.0.0", ""), hang, has_news);
        web.assert_event("t", "plugin custom");
        assert!(calls.iter().all(|call| call == "CHECK custom"), "{calls:?}");
    });
}

#[test]
fn a_plugin_that_was_removed_is_named() {
    isolated(|host| {
        let remove = || drop(host.sh("rm cni/bin/custom"));
        let (calls, web) = restart(host, ("1.0.0", ""), remove, has_news);
        web.assert_event("t", "plugin custom");
        assert!(calls.is_empty());
    });
}

#[test]
fn a_network_whose_file_was_deleted_is_checked_from_its_record() {
    isolated(|host| {
        let delete = || drop(host.sh("rm -r cni/net.d"));
        let (calls, web) = restart(host, ("1.0.0", ""), delete, |_| calls(host).len() > 1);
        assert_eq!((calls, has_news(&web)), (vec!["CHECK custom".to_owned()], false));
    });
}

#[test]
fn after_a_reboot_del_frees_the_lease_on_disk_before_add() {
    isolated(|host| {
        let (mut agent, web) = start_web(host, "1.0.0", "");
        agent.end(Signal::KILL);
        cut_power(host);
        host.sh(&format!("ip netns delete {}; ip link delete lan0; nft flush ruleset", web.id));
        change_boot_id(host);
        agent.start_again();
        wait_until("a second start", || {
            agent.allocs("web")[0].event_types("t").ends_with(&["Restarting", "Started"])
        });
        let [web] = agent.wait_for("web", "running");
        assert_eq!(calls(host), ["ADD custom", "DEL custom", "ADD custom"]);
        assert_eq!(leases(host), web.address().to_string());
        let _server = web.serve();
        assert_eq!(peer_asks(web.port("http")).label, web.id);
    });
}

#[test]
fn sighup_moves_the_cni_folders() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        install(host, "custom", "");
        define(host, "1.0.0", json!([{"type": "custom"}]));
        agent.assert_blocked(&job("web", ""), "cni_config_dir");
        let folders = client("cni_path = \"cni/bin\"\ncni_config_dir = \"cni/net.d\"");
        agent.reload(&folders, "reloaded the configuration");
        let [_] = agent.wait_for("web", "running");
        agent.end(Signal::TERM).never_says("cannot be reloaded");
    });
}
