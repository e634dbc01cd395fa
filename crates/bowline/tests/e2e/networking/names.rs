//! `hostname`, `dns`, and the two files.

use testkit::isolated;

use crate::harness::story::*;
use crate::harness::{Agent, batch_job};

#[test]
fn the_jobs_hostname_and_dns_hold_under_both_drivers_and_not_on_the_host() {
    isolated(|host| {
        let on_the_host = || host.sh("hostname; cat /etc/hosts /etc/resolv.conf");
        let before = on_the_host();
        let agent = Agent::start(host, "");
        let names = r#"hostname = "db-${NOMAD_ALLOC_INDEX}"
            dns {
              servers  = ["198.51.100.20"]
              searches = ["corp.example"]
              options  = ["ndots:2"]
            }"#;
        let script = "getent hosts $(hostname) | xargs; cat /etc/resolv.conf";
        let job = |id| batch_job(id, &network("bridge", names), script);
        for job in [job("raw"), under_exec(&job("boxed"))] {
            let work = agent.run_until(&job, "complete");
            let log = agent.logs(&work, "t", "stdout");
            let own = format!("{} db-0", work.address());
            for line in [&own, "nameserver 198.51.100.20", "search corp.example", "options ndots:2"]
            {
                assert!(log.lines().any(|said| said == line), "no {line:?} in {log}");
            }
            assert!(!log.contains("192.0.2.20"), "{log}");
        }
        assert_eq!(on_the_host(), before);
    });
}

#[test]
fn a_resolver_on_the_hosts_loopback_is_named_only_in_host_mode() {
    isolated(|host| {
        host.sh("echo nameserver 127.0.0.53 > /etc/resolv.conf");
        let agent = Agent::start(host, "");
        for (mode, server) in [("bridge", "172.26.64.1"), ("host", "127.0.0.53")] {
            let job = batch_job(mode, &network(mode, ""), "grep ^nameserver /etc/resolv.conf");
            let work = agent.run_until(&under_exec(&job), "complete");
            assert_eq!(agent.logs(&work, "t", "stdout"), format!("nameserver {server}\n"));
        }
    });
}
