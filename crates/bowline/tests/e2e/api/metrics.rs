//! `/v1/metrics`.

use rustix::process::Signal;
use serde_json::Value;
use testkit::{isolated, wait_until};

use crate::harness::story::{WAITS, network};
use crate::harness::{Agent, BRIDGE, NO_RETRY, batch_job, shell_job};

/// Prometheus's text.
pub(crate) struct Scrape(String);

#[track_caller]
pub(crate) fn scrape(agent: &Agent) -> Scrape {
    let answer = agent.request("GET", "/v1/metrics?format=prometheus", &[], "");
    assert_eq!(answer.status, 200, "{answer:?}");
    Scrape(answer.body)
}

impl Scrape {
    /// The values of the series that have this name, and any labels that follow it after spaces.
    pub(crate) fn all(&self, wanted: &str) -> Vec<f64> {
        let mut words = wanted.split(' ');
        let name = words.next();
        let lines = self.0.lines().filter(|line| line.split(['{', ' ']).next() == name);
        let lines = lines.filter(|line| words.clone().all(|label| line.contains(label)));
        lines
            .map(|line| line.rsplit(' ').next().and_then(|it| it.parse().ok()).expect("a number"))
            .collect()
    }

    #[track_caller]
    pub(crate) fn of(&self, wanted: &str) -> f64 {
        let [only] = self.all(wanted)[..] else { panic!("not one {wanted} in\n{}", self.0) };
        only
    }
}

#[test]
fn metrics_follow_scheduling_allocations_networks_and_repairs() {
    isolated(|host| {
        host.write(
            "cni/broken.conflist",
            r#"{"cniVersion": "1.0.0", "name": "broken", "plugins": [{"type": "macvlan", "master": "absent0"}]}"#,
        );
        let config = format!("client {{ cni_config_dir = {:?} }}", host.dir().join("cni"));
        let agent = Agent::start(host, &config);
        agent.submit(&shell_job("web", &format!("count = 2\n{BRIDGE}"), WAITS));
        let [_, _] = agent.wait_for("web", "running");
        let group = format!("{NO_RETRY}\n{}", network("cni/broken", ""));
        agent.run_until(&batch_job("once", &group, "true"), "failed");
        agent.run(&shell_job("huge", "", WAITS).replace("= 64", "= 999999")).exits(2);

        let now = scrape(&agent);
        for (series, expected) in [
            (r#"nomad_nomad_job_summary_running job="web" task_group="g" host="node1""#, 2.0),
            (r#"nomad_nomad_job_summary_failed job="once" namespace="default""#, 1.0),
            (r#"nomad_nomad_job_summary_queued job="huge""#, 1.0),
            ("nomad_nomad_job_status_running", 1.0),
            ("nomad_nomad_blocked_evals_total_blocked", 1.0),
            ("nomad_nomad_heartbeat_active", 1.0),
            ("bowline_server_leader", 1.0),
            ("bowline_server_placed", 3.0),
            (r#"bowline_server_allocations status="running""#, 2.0),
            (r#"nomad_client_allocations_running datacenter="dc1" node_pool="default""#, 2.0),
            ("nomad_client_allocations_terminal", 1.0),
            ("nomad_client_allocated_memory", 128.0),
            ("nomad_client_unallocated_cpu", 99_960.0),
            (r#"nomad_client_alloc_hook_prerun_success hook_name="network""#, 2.0),
            ("nomad_client_alloc_hook_prerun_failed", 1.0),
            ("nomad_client_alloc_hook_prerun_elapsed_count", 3.0),
            ("nomad_nomad_worker_invoke_scheduler_system_count", 0.0),
        ] {
            assert_eq!(now.of(series), expected, "{series}");
        }
        for series in [
            r#"nomad_client_alloc_hook_prerun_elapsed quantile="0.99""#,
            "nomad_nomad_worker_invoke_scheduler_service_sum",
            "nomad_nomad_worker_invoke_scheduler_batch_count",
            "nomad_nomad_plan_apply_sum",
            "bowline_server_commit_count",
            "bowline_agent_resident_bytes",
        ] {
            assert!(now.of(series) > 0.0, "{series}");
        }
        assert!(!now.0.contains("nomad_client_host_") && !now.0.contains("alloc_id"));

        let repairs = || scrape(&agent).of("bowline_client_network_repairs");
        for _ in 0..2 {
            let before = repairs();
            host.sh("nft flush ruleset");
            wait_until("a repair to be counted", || repairs() > before);
        }

        let json = agent.nomad(&["operator", "metrics", "-json"]).succeeds().json();
        let find = |kind: &str, name: &str| -> Value {
            json[kind].as_array().unwrap().iter().find(|it| it["Name"] == name).unwrap().clone()
        };
        assert_eq!(find("Gauges", "nomad.client.allocated.cpu")["Value"], 40.0);
        assert_eq!(find("Counters", "bowline.server.placed")["Count"], 3);
        let times = find("Samples", "nomad.client.alloc_hook.prerun.elapsed");
        assert_eq!(
            (&times["Count"], &times["Labels"]["hook_name"]),
            (&3.into(), &"network".into())
        );
        assert_eq!(agent.request("GET", "/v1/metrics?format=xml", &[], "").status, 400);
    });
}

#[test]
fn the_telemetry_block_chooses_what_is_shown() {
    isolated(|host| {
        let config = r#"name = "first"
            telemetry {
              publish_node_metrics                   = true
              publish_allocation_metrics             = true
              use_node_name                          = true
              disable_allocation_hook_metrics        = true
              disable_dispatched_job_summary_metrics = true
              prefix_filter  = ["-nomad.nomad", "+nomad.nomad.job_summary"]
              statsd_address = "127.0.0.1:8125"
            }"#;
        let mut agent = Agent::start(host, config);
        agent.process().wait_for_line("telemetry.statsd_address has no effect");
        let web = agent.run_until(&shell_job("web", "", WAITS), "running");
        agent.submit(&batch_job("greet", "", "true").replacen('{', "{\nparameterized {}", 1));
        agent.cli(&["job", "dispatch", "-detach", "greet"]).succeeds();
        agent.cli(&["alloc", "restart", &web.id]).succeeds();
        let of_web = |name: &str| format!("nomad_client_allocs_{name} alloc_id={:?}", web.id);
        wait_until("its use", || scrape(&agent).all(&of_web("memory_rss")).first() > Some(&0.0));

        let now = scrape(&agent);
        assert_eq!(now.of(&of_web("restart")), 1.0);
        assert_eq!(now.of(&of_web("memory_allocated")), f64::from(64 << 20));
        let total = host.sh("awk '/MemTotal/ { printf $2 }' /proc/meminfo").parse::<f64>().unwrap();
        assert_eq!(now.of(r#"nomad_client_host_memory_total host="first""#), total * 1024.0);
        assert!((0.0..=100.0).contains(&now.of(r#"nomad_client_host_cpu_idle cpu="cpu0""#)));
        assert!(now.all("nomad_client_host_disk_size")[0] > 0.0);
        assert_eq!(now.of(r#"nomad_nomad_job_summary_running job="web""#), 1.0);
        for hidden in ["nomad_nomad_job_status", "alloc_hook", "parent_id"] {
            assert!(!now.0.contains(hidden), "{hidden}");
        }

        agent.end(Signal::TERM);
        let config = r#"telemetry {
              prometheus_metrics = false
              disable_hostname   = true
              filter_default     = false
              prefix_filter      = ["+bowline.server.leader"]
            }"#;
        let agent = Agent::start(host, config);
        assert_eq!(agent.request("GET", "/v1/metrics?format=prometheus", &[], "").status, 415);
        let only =
            serde_json::json!([{"Name": "bowline.server.leader", "Labels": {}, "Value": 1.0}]);
        assert_eq!(agent.get("/v1/metrics")["Gauges"], only);
    });
}
