//! The jobs that keep changing, and what must be true of them once the agent is left in peace.

use std::collections::BTreeMap;

use fastrand::Rng;
use testkit::{eventually, wait_until};

use super::sleepers;
use crate::harness::story::*;
use crate::harness::{Agent, Alloc, Background, NO_RETRY, batch_job, command, shell_job};
use crate::recovery::machine::leaseholders;

const SERVICES: u16 = 3;

/// One command, and the job file that it may need.
pub(super) struct Change {
    args: Vec<String>,
    job: String,
}

impl Change {
    fn new(args: &str, job: String) -> Self {
        Self { args: args.split(' ').map(str::to_owned).collect(), job }
    }

    pub(super) fn begin(&self, agent: &Agent) -> Background {
        agent.host.write("job.nomad.hcl", &self.job);
        Background::start(agent.host, command(agent.host, &[]).args(&self.args))
    }

    pub(super) fn make(&self, agent: &Agent) {
        let outcome = self.begin(agent).wait();
        // A purge that lost its answer may have been done.
        let is_purged = self.args.iter().any(|it| it == "-purge")
            && agent.request("GET", &format!("/v1/job/{}", self.args[4]), &[], "").status == 404;
        if !is_purged {
            outcome.succeeds();
        }
    }
}

struct Service {
    count: usize,
    /// How long its tasks sleep, which differs in every version.
    seconds: String,
    is_on_bridge: bool,
}

#[derive(Default)]
pub(super) struct Churn {
    pub(super) changes: u64,
    /// Those that should be running.
    services: BTreeMap<String, Service>,
    /// What the tasks of versions that were replaced or stopped since the last check ran.
    retired: Vec<String>,
    batches: Vec<String>,
}

impl Churn {
    pub(super) fn next(&mut self, rng: &mut Rng) -> Change {
        const RUN: &str = "job run -detach job.nomad.hcl";
        self.changes += 1;
        let mode = ["bridge", "bridge", "bridge", "host", "none"][rng.usize(..5)];
        if rng.u8(..5) == 0 {
            let id = format!("batch{}", self.changes);
            let group = format!("{}\n{NO_RETRY}", network(mode, ""));
            self.batches.push(id.clone());
            return Change::new(RUN, batch_job(&id, &group, "echo ran >> $NOMAD_ALLOC_DIR/runs"));
        }
        let number = rng.u16(..SERVICES);
        let id = format!("service{number}");
        if let Some(old) = self.services.remove(&id) {
            self.retired.push(old.seconds);
            match rng.u8(..6) {
                0 => return Change::new(&format!("job stop -detach {id}"), String::new()),
                1 => return Change::new(&format!("job stop -detach -purge {id}"), String::new()),
                _ => {}
            }
        }
        let (count, seconds) = (rng.usize(1..4), (1_000_000 + self.changes).to_string());
        let port = match (mode, count) {
            ("bridge", 1) => http_port(8100 + number, "default"),
            ("bridge", _) => "port \"http\" { to = 8080 }".into(),
            ("host", _) => "port \"http\" {}".into(),
            _ => String::new(),
        };
        let group = format!("count = {count}\n{}\n{NO_RETRY}", network(mode, &port));
        let job = shell_job(&id, &group, &format!("exec sleep {seconds}"));
        self.services.insert(id, Service { count, seconds, is_on_bridge: mode == "bridge" });
        Change::new(RUN, if rng.bool() { under_exec(&job) } else { job })
    }

    /// Each service runs its last version alone, each batch job ran once, and no lease is spare.
    pub(super) fn assert_settled(&mut self, agent: &Agent, bystanders: &[Alloc]) {
        for id in self.batches.drain(..) {
            let [work] = agent.wait_for(&id, "complete");
            assert_eq!(agent.host.sh(&format!("cat data/alloc/{}/alloc/runs", work.id)), "ran\n");
            assert_eq!(agent.allocs(&id).len(), 1);
            agent.cli(&["job", "stop", "-purge", "-detach", &id]).succeeds();
        }
        for seconds in self.retired.drain(..) {
            wait_until(&format!("sleep {seconds} to end"), || sleepers(&seconds).is_empty());
        }
        let mut holders: Vec<_> = bystanders.iter().map(|alloc| alloc.id.clone()).collect();
        for (id, Service { count, seconds, is_on_bridge }) in &self.services {
            wait_until(&format!("{count} of sleep {seconds}"), || {
                sleepers(seconds).len() == *count
            });
            let running = eventually(&format!("{count} allocations of {id}"), || {
                let mut allocs = agent.allocs(id);
                assert!(allocs.iter().all(|it| it.client_status != "failed"), "{allocs:#?}");
                allocs.retain(|alloc| !alloc.is_over());
                let all_run = allocs.iter().all(|alloc| alloc.client_status == "running");
                (all_run && allocs.len() == *count).then_some(allocs)
            });
            for alloc in running.iter().filter(|_| *is_on_bridge) {
                let _server = alloc.serve();
                assert_eq!(peer_asks(alloc.port("http")).label, alloc.id);
                holders.push(alloc.id.clone());
            }
        }
        holders.sort();
        wait_until("one lease for each allocation", || leaseholders(agent.host) == holders);
    }
}
