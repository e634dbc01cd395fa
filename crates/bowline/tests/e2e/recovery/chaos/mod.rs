//! Job changes, agent kills and firewall flushes in a seeded order, beside jobs that must not notice.

mod churn;
mod traffic;

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;
use testkit::{Host, isolated, require, setting, wait_until};

use self::churn::Churn;
use self::traffic::Traffic;
use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, NO_RETRY, Snapshot, shell_job};

/// How long the bystanders sleep, which tells their processes from the others.
const BYSTANDER: &str = "864001";
const KILLS_BETWEEN_CHECKS: u64 = 10;

fn bystander(id: &str) -> String {
    shell_job(id, &format!("{BRIDGE}\n{NO_RETRY}"), &format!("exec sleep {BYSTANDER}"))
}

fn purge_all(agent: &Agent) {
    for job in agent.get("/v1/jobs").as_array().expect("a list") {
        let id = job["ID"].as_str().expect("an id");
        agent.cli(&["job", "stop", "-purge", "-detach", id]).succeeds();
    }
    let files = "find data/alloc data/client/allocations data/client/networks -name '*-*-*-*-*'";
    wait_until("every allocation and its files to go", || {
        agent.get("/v1/allocations") == serde_json::json!([])
            && agent.host.finds_nothing(&format!("{files} -prune"))
            && agent.host.sh("ip link show master nomad").is_empty()
    });
}

/// The host as it is once jobs have come and gone in peace.
fn idle(host: &Host, agent: &Agent) -> Snapshot {
    agent.run_until(&under_exec(&bystander("first")), "running");
    purge_all(agent);
    Snapshot::take(host)
}

struct Chaos<'a> {
    agent: Agent<'a>,
    rng: Rng,
    kills: u64,
    flushes: u64,
}

impl Chaos<'_> {
    /// The pause waits for nothing: it picks the moment, mostly an early one.
    fn kill(&mut self) {
        let longest = 1 << self.rng.u32(12..19);
        sleep(Duration::from_micros(self.rng.u64(..longest)));
        let ended = self.agent.end(Signal::KILL);
        assert_eq!(ended.status.code(), None, "it had ended by itself");
        ended.never_says("panicked");
        self.kills += 1;
    }

    fn flush(&mut self) {
        self.agent.host.sh("nft flush ruleset");
        self.flushes += 1;
    }

    fn round(&mut self, churn: &mut Churn, traffic: &Traffic) {
        let change = churn.next(&mut self.rng);
        match self.rng.u8(..10) {
            0 => traffic.during_damage(|| {
                change.make(&self.agent);
                self.flush();
            }),
            1 => traffic.during_damage(|| {
                change.make(&self.agent);
                self.flush();
                self.kill();
                self.agent.start_again();
            }),
            2 => traffic.during_damage(|| {
                change.make(&self.agent);
                self.kill();
                self.flush();
                self.agent.start_again();
            }),
            // Again while it recovers.
            3 | 4 => {
                change.make(&self.agent);
                self.kill();
                self.agent.launch();
                self.kill();
                self.agent.start_again();
            }
            // While the command is under way. With no answer, a user would give it again.
            5 | 6 => {
                let mut command = change.begin(&self.agent);
                self.kill();
                let is_acknowledged = command.wait().status.success();
                self.agent.start_again();
                if !is_acknowledged {
                    change.make(&self.agent);
                }
            }
            _ => {
                change.make(&self.agent);
                self.kill();
                self.agent.start_again();
            }
        }
    }
}

#[test]
fn bystanders_lose_nothing_and_nothing_leaks() {
    isolated(|host| {
        require("nft", "nftables");
        let (seed, kills) = (setting("CHAOS_SEED", 1), setting("CHAOS_KILLS", 15));
        let agent = Agent::start(host, "");
        let idle = idle(host, &agent);
        let jobs = [bystander("raw"), under_exec(&bystander("boxed"))];
        let bystanders = jobs.map(|job| agent.run_until(&job, "running"));
        wait_until("the bystanders to sleep", || sleepers(BYSTANDER).len() == 2);
        let pids = sleepers(BYSTANDER);
        let traffic = Traffic::start(&bystanders);

        let mut chaos = Chaos { agent, rng: Rng::with_seed(seed), kills: 0, flushes: 0 };
        let mut churn = Churn::default();
        while chaos.kills < kills {
            let pause = kills.min(chaos.kills + KILLS_BETWEEN_CHECKS);
            while chaos.kills < pause {
                chaos.round(&mut churn, &traffic);
            }
            churn.assert_settled(&chaos.agent, &bystanders);
            assert_eq!(sleepers(BYSTANDER), pids);
            let Chaos { kills, flushes, .. } = chaos;
            let (changes, answers) = (churn.changes, traffic.answers());
            eprintln!(
                "seed {seed}: {kills} kills, {flushes} flushes, {changes} changes, {answers}"
            );
        }
        traffic.stop();
        purge_all(&chaos.agent);
        idle.assert_alike(host);
    });
}
