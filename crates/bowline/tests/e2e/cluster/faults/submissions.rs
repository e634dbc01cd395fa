//! A stream of new jobs and stops, sent to any agent, and what was acknowledged of them.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use testkit::{Host, wait_until};

use crate::harness::story::sleepers;
use crate::harness::{Agent, BRIDGE, bowline, shell_job};

/// How long their tasks sleep, which tells them from the others.
const MARK: &str = "864002";
const COUNT: usize = 2;
/// The oldest is stopped when there are more.
const RUNNING_JOBS: usize = 4;
const PACE: Duration = Duration::from_millis(100);
/// A request to a paused agent is given up, and may still take effect.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Ledger {
    sent: usize,
    registered: BTreeSet<usize>,
    /// Those whose stop was sent, and of them those whose stop was acknowledged.
    stopping: BTreeSet<usize>,
    stopped: BTreeSet<usize>,
    refusals: Vec<String>,
    last_index: u64,
    is_over: bool,
}

pub(super) struct Submissions {
    ledger: Arc<Mutex<Ledger>>,
    sender: JoinHandle<()>,
}

impl Submissions {
    pub(super) fn start(host: &Host, addresses: Vec<String>, seed: u64) -> Self {
        let group = format!("count = {COUNT}\n{BRIDGE}");
        host.write("stream.nomad.hcl", shell_job("NAME", &group, &format!("exec sleep {MARK}")));
        let job = bowline(host, &["job", "run", "-output", "stream.nomad.hcl"]).succeeds().stdout;
        let ledger = Arc::<Mutex<Ledger>>::default();
        let (shared, mut rng) = (ledger.clone(), Rng::with_seed(seed));
        let sender = thread::spawn(move || {
            while !lock(&shared).is_over {
                submit(&shared, &addresses[rng.usize(..addresses.len())], &job);
                thread::sleep(PACE);
            }
        });
        Self { ledger, sender }
    }

    #[track_caller]
    pub(super) fn wait_for_more(&self) {
        let before = lock(&self.ledger).registered.len();
        wait_until("jobs to be acknowledged", || {
            assert!(!self.sender.is_finished(), "the submissions have ended");
            lock(&self.ledger).registered.len() > before + 1
        });
    }

    #[track_caller]
    pub(super) fn wait_for_refusal(&self, text: &str) {
        let before = lock(&self.ledger).refusals.len();
        wait_until(text, || {
            lock(&self.ledger).refusals[before..].iter().any(|it| it.contains(text))
        });
    }

    pub(super) fn stop(self) -> Ledger {
        lock(&self.ledger).is_over = true;
        self.sender.join().expect("every acknowledgement to be in order");
        std::mem::take(&mut lock(&self.ledger))
    }
}

impl Ledger {
    /// Each acknowledged change stands, and the machines run what the servers say, and no more.
    #[track_caller]
    pub(super) fn assert_kept(&self, agent: &Agent) {
        let jobs = agent.get("/v1/jobs?prefix=j");
        let jobs = jobs.as_array().expect("a list");
        let is_stopped = |number| {
            let job = jobs.iter().find(|job| job["ID"] == format!("j{number}"));
            job.unwrap_or_else(|| panic!("j{number} is lost"))["Stop"] == true
        };
        assert!(self.stopped.iter().all(is_stopped));
        assert!(!self.registered.difference(&self.stopping).any(is_stopped));
        let wanted = Vec::from_iter(jobs.iter().filter(|job| job["Stop"] == false));
        for job in &wanted {
            agent.wait_for::<COUNT>(job["ID"].as_str().expect("an id"), "running");
        }
        wait_until("one process for each allocation", || {
            sleepers(MARK).len() == wanted.len() * COUNT
        });
    }
}

fn submit(ledger: &Mutex<Ledger>, address: &str, job: &str) {
    let (number, is_stop) = {
        let mut ledger = lock(ledger);
        let running = Vec::from_iter(ledger.registered.difference(&ledger.stopped).copied());
        ledger.sent += 1;
        if running.len() > RUNNING_JOBS {
            ledger.stopping.insert(running[0]);
            (running[0], true)
        } else {
            (ledger.sent, false)
        }
    };
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let http = config.timeout_global(Some(PATIENCE)).build().new_agent();
    let answer = match is_stop {
        true => http.delete(format!("{address}/v1/job/j{number}")).call(),
        false => {
            http.put(format!("{address}/v1/jobs")).send(job.replace("NAME", &format!("j{number}")))
        }
    };
    let text = answer.and_then(|mut answer| answer.body_mut().read_to_string());
    let text = text.unwrap_or_else(|error| error.to_string());
    let mut ledger = lock(ledger);
    match serde_json::from_str::<Value>(&text).ok().and_then(|it| it["JobModifyIndex"].as_u64()) {
        Some(_) if is_stop => _ = ledger.stopped.insert(number),
        Some(index) => {
            assert!(index > ledger.last_index, "j{number} was given the index {index} again");
            ledger.last_index = index;
            ledger.registered.insert(number);
        }
        None => ledger.refusals.push(text),
    }
}

fn lock(ledger: &Mutex<Ledger>) -> MutexGuard<'_, Ledger> {
    ledger.lock().expect("no failure in the other thread")
}

impl fmt::Display for Submissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ledger = lock(&self.ledger);
        let (jobs, stops, failures) =
            (ledger.registered.len(), ledger.stopped.len(), ledger.refusals.len());
        write!(f, "{jobs} jobs and {stops} stops acknowledged, {failures} requests failed")
    }
}
