//! One pull of an image, shared by all the tasks that wait for it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, thread};

use engine::Progress;
use model::format_duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::{Docker, Error, lock};

/// Starts each report of a pull that is under way.
pub const PULL_PROGRESS: &str = "Docker image pull progress: ";
const REPORT_EVERY: Duration = Duration::from_secs(2);

/// The image and the credentials: one task's wrong password must not fail another.
type Key = (String, Option<String>);
pub(super) type Pulls = Mutex<BTreeMap<Key, watch::Sender<Pull>>>;

#[derive(Debug, Default)]
pub(super) struct Pull {
    layers: BTreeMap<String, Layer>,
    outcome: Option<Result<(), Arc<engine::Error>>>,
}

#[derive(Debug, Default)]
struct Layer {
    received: i64,
    size: i64,
    is_done: bool,
}

impl Pull {
    fn note(&mut self, Progress { id, status, progress_detail: bytes, .. }: Progress) {
        let is_done = ["Pull complete", "Already exists"].contains(&status.as_str());
        if is_done || ["Pulling fs layer", "Downloading"].contains(&status.as_str()) {
            let layer = self.layers.entry(id).or_default();
            layer.size = layer.size.max(bytes.total);
            layer.received = if is_done { layer.size } else { bytes.current };
            layer.is_done = is_done;
        }
    }
}

impl fmt::Display for Pull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layers = self.layers.values();
        let mib = |of: fn(&Layer) -> i64| {
            layers.clone().fold(0.0, |sum, layer| sum + of(layer) as f64) / f64::from(1 << 20)
        };
        let (done, all) = (layers.clone().filter(|layer| layer.is_done).count(), layers.len());
        let (received, size) = (mib(|layer| layer.received), mib(|layer| layer.size));
        write!(f, "{done}/{all} layers, {received:.1}/{size:.1} MiB")
    }
}

impl Docker {
    /// Cancel-safe. A pull that nobody waits for any more is given up.
    pub(super) async fn pull(
        self: &Arc<Self>,
        image: &str,
        auth: Option<String>,
        limit: Duration,
        tell: &impl Fn(String),
    ) -> Result<(), Error> {
        let has_auth = auth.is_some();
        let mut pull = self.join((image.to_owned(), auth))?;
        tell(format!("Downloading image {image}"));
        let began = Instant::now();
        let failure = |cause, permanent| Error::Pull { image: image.to_owned(), cause, permanent };
        loop {
            let pause = REPORT_EVERY.min(limit.saturating_sub(began.elapsed()));
            tokio::select! {
                () = async { drop(pull.wait_for(|pull| pull.outcome.is_some()).await) } => {}
                () = sleep_until(Instant::now() + pause) => {}
            }
            let (outcome, tally) = (pull.borrow().outcome.clone(), pull.borrow().to_string());
            match outcome {
                Some(Ok(())) => {
                    tell(format!("Downloaded image: {tally}"));
                    return Ok(());
                }
                Some(Err(error)) => {
                    let permanent = error.is_not_found() || error.is_invalid();
                    return Err(failure(explain(&error, has_auth), permanent));
                }
                None if began.elapsed() >= limit => {
                    let limit = format_duration(limit);
                    let cause = format!("only {tally} came in {limit}; raise image_pull_timeout");
                    return Err(failure(cause, false));
                }
                None => tell(format!("{PULL_PROGRESS}{tally}")),
            }
        }
    }

    fn join(self: &Arc<Self>, key: Key) -> Result<watch::Receiver<Pull>, Error> {
        let mut pulls = lock(&self.pulls);
        if let Some(pull) = pulls.get(&key) {
            return Ok(pull.subscribe());
        }
        let (report, pull) = watch::channel(Pull::default());
        let (docker, own_key, own_report) = (self.clone(), key.clone(), report.clone());
        // It may take many minutes, which is too long for one of the runtime's threads.
        let thread = thread::Builder::new().name("pull".to_owned());
        let spawned = thread.spawn(move || docker.carry_out(&own_key, &own_report));
        spawned.map_err(Error::system("start a thread"))?;
        pulls.insert(key, report);
        Ok(pull)
    }

    fn carry_out(&self, key: &Key, report: &watch::Sender<Pull>) {
        let (image, auth) = key;
        let mut is_given_up = false;
        let silence = self.policy.pull_activity_timeout;
        let outcome = self.engine.pull(image, auth.as_deref(), silence, |progress| {
            report.send_modify(|pull| pull.note(progress));
            // Under the lock, so that nobody joins it as it is given up.
            let mut pulls = lock(&self.pulls);
            is_given_up = report.is_closed() && pulls.remove(key).is_some();
            if is_given_up { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if !is_given_up {
            lock(&self.pulls).remove(key);
            report.send_modify(|pull| pull.outcome = Some(outcome.map_err(Arc::new)));
        }
    }
}

fn explain(error: &engine::Error, has_auth: bool) -> String {
    let said = error.to_string();
    let words = ["unauthorized", "no basic auth", "access denied", "denied:"];
    let cure = match has_auth {
        _ if said.ends_with("timed out") => "; see pull_activity_timeout in plugin \"docker\"",
        _ if !words.iter().any(|word| said.contains(word)) => "",
        true => "; check the image's name, and the credentials that were given",
        false => {
            "; no credentials were given: add `auth` to the task's `config`, or to plugin \"docker\""
        }
    };
    said + cure
}
