//! Metrics, load and events, asked of agents that do not lead.

use rustix::process::Signal;
use serde_json::Value;
use testkit::{isolated, wait_until};

use crate::api::metrics::scrape;
use crate::harness::cluster::{Machine, client_of, server_on, start_etcd};
use crate::harness::shell_job;
use crate::harness::story::WAITS;

#[test]
fn each_agent_has_its_own_metrics_and_passes_the_leaders_events_on() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let mut leader = Machine::start(host, 1, &server_on(&etcd));
        let mut follower = Machine::start(host, 2, &server_on(&etcd));
        let client = Machine::start(host, 3, &client_of(&[1, 2]));
        let mut events = client.events("topic=Allocation:web", "");
        let web = follower.run_until(&shell_job("web", "", WAITS), "running");
        let is_running = |it: &Value| it["Payload"]["Allocation"]["ClientStatus"] == "running";
        assert_eq!(events.until(is_running)[0]["Key"], web.id);

        let of_each = |series| [&leader, &follower, &client].map(|it| scrape(it).all(series));
        assert_eq!(of_each("bowline_server_leader"), [vec![1.0], vec![0.0], vec![]]);
        assert_eq!(of_each("nomad_nomad_job_status_running"), [vec![1.0], vec![], vec![]]);
        assert_eq!(of_each("nomad_client_allocations_running"), [vec![], vec![], vec![1.0]]);

        let load = ["node", "status", "-stats"];
        client.nomad(&[&load[..], &["-self"]].concat()).succeeds().prints("CPU = cpu0");
        follower.nomad(&[&load[..], &[&web.node_id]].concat()).succeeds().prints("CPU = cpu0");
        client.nomad(&["agent-info"]).succeeds().prints(&web.node_id).never_says("leader =");
        follower.nomad(&["agent-info"]).succeeds().prints("leader = false");

        leader.end(Signal::TERM);
        events.ends_with("leader");
        wait_until("a new leader", || {
            scrape(&follower).all("nomad_nomad_job_status_running") == [1.0]
        });
        let mut events = client.events("topic=Job", "");
        client.cli(&["job", "stop", "-detach", "web"]).succeeds();
        assert_eq!(events.until(|_| true)[0]["Type"], "JobDeregistered");

        follower.end(Signal::KILL);
        events.ends_with("leader");
        assert!(scrape(&client).of("bowline_agent_resident_bytes") > 0.0, "with no server at all");
    });
}
