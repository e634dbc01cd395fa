//! Three servers on a real etcd, and many simulated clients. Run it with `make bench-cluster`.

mod clients;
mod servers;

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::Value;
use testkit::{Etcd, isolated, setting};

use clients::Tally;
use servers::{Servers, put};

/// As services are run: with a deployment, a bridge address and a published port each.
const JOB: &str = r#"job "NAME" {
  datacenters = ["simulated"]
  group "web" {
    count = COUNT
    network {
      mode = "bridge"
      port "http" { to = 8080 }
    }
    task "server" {
      driver = "exec"
      config {
        command = "/usr/bin/server"
        args    = ["-listen", ":8080"]
      }
      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}"#;
const SUBMITTERS: usize = 4;
const PATIENCE: Duration = Duration::from_secs(600);

fn wait(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn main() {
    let (nodes, jobs, count) =
        (setting("NODES", 1000_usize), setting("JOBS", 1000_usize), setting("COUNT", 100_usize));
    let (members, total) = (setting("ETCD_MEMBERS", 1), jobs * count);
    isolated(|host| {
        let etcd = Etcd::start(host, "http://127.0.0.1", members, &[]);
        let mut servers = Servers::start(host, &etcd);
        let tally = clients::start(host, &servers, nodes, total.div_ceil(nodes));
        let all = |counter: fn(&Tally) -> &std::sync::atomic::AtomicUsize, wanted| {
            wait("the clients", || counter(&tally).load(Ordering::Relaxed) >= wanted);
        };
        wait("the nodes", || servers.list("/v1/nodes").len() > nodes);
        println!("{nodes} clients, 3 servers, etcd of {members}; {jobs} jobs of {count}");

        let job = servers.job_json(&JOB.replace("COUNT", &count.to_string()));
        let (http, started) = (servers.http.clone(), Instant::now());
        let submit = |first| {
            for number in (first..jobs).step_by(SUBMITTERS) {
                assert!(put(&http, 0, "/v1/jobs", &job.replace("NAME", &format!("job{number}"))));
            }
        };
        std::thread::scope(|scope| {
            (0..SUBMITTERS).for_each(|first| drop(scope.spawn(move || submit(first))));
        });
        all(|tally| &tally.delivered, total);
        let seconds = started.elapsed().as_secs_f64();
        let rate = total as f64 / seconds;
        println!("placed, committed and delivered  {seconds:6.2} s, {rate:.0} a second");
        wait("the deployments", || {
            std::thread::sleep(Duration::from_millis(200));
            let all = servers.list("/v1/deployments");
            all.len() == jobs && all.iter().all(|it| it["Status"] == "successful")
        });
        println!("reported running and healthy     {:6.2} s", started.elapsed().as_secs_f64());
        assert_eq!(tally.assigned.load(Ordering::Relaxed), nodes, "clients were cut off");
        println!("the leader's peak memory         {:6} MiB", servers.peak_mib(0));

        let killed = Instant::now();
        servers.kill(0);
        wait("a write", || put(&http, 2, "/v1/kv/after", "1"));
        println!("a write after kill -9            {:6.2} s", killed.elapsed().as_secs_f64());
        all(|tally| &tally.assigned, 2 * nodes);
        println!("every client back                {:6.2} s", killed.elapsed().as_secs_f64());
        let running = |job: &Value| job["JobSummary"]["Summary"]["web"]["Running"].as_u64();
        let running: u64 = servers.list("/v1/jobs").iter().filter_map(running).sum();
        assert_eq!((running, tally.delivered.load(Ordering::Relaxed)), (total as u64, total));
        println!("the new leader's peak memory     {:6} MiB", servers.peak_mib(1));
    });
}
