//! Keeps each proxy's snapshot true. The proxies themselves are tasks like any other.

pub(super) mod plan;

use std::time::Duration;

use drivers::{Launch, Run};
use futures_util::future::join_all;
use mesh::{Callers, Credentials, Folder, Snapshot};
use model::{Proxy, TaskName, Timestamp, Verdict};
use tokio::time::{sleep, timeout};

use super::lifecycle::RETRY;
use super::task::Task;
use super::{Allocation, until};
use crate::blocking;
use crate::restart::between;

/// The longest sleep before a renewal: certificates age by the wall clock, which may jump.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LISTEN_TIMEOUT: Duration = Duration::from_secs(30);

impl Allocation {
    /// Never returns.
    pub(super) async fn keep_proxies(&self) {
        let spec = self.wanted.borrow().spec.clone();
        let tasks = spec.replace.tasks.iter();
        let proxies = tasks.filter_map(|(name, task)| Some((name, task.driver.proxy()?)));
        join_all(proxies.map(|(name, proxy)| self.keep_proxy(name, proxy))).await;
        std::future::pending().await
    }

    async fn keep_proxy(&self, task: &TaskName, proxy: &Proxy) {
        let folder = self.proxy_folder(task);
        // So that it can start again while no server answers.
        if blocking(move || folder.is_filled()).await {
            self.filled_proxies.send_modify(|filled| _ = filled.insert(task.clone()));
        }
        loop {
            if let Err(cause) = self.serve_one_certificate(task, proxy).await {
                self.note_network(&format!("Cannot tell {task} of the mesh: {cause}"), true);
                sleep(RETRY).await;
            }
        }
    }

    /// Returns when it is due for renewal. Until a server answers, the last snapshot stays.
    async fn serve_one_certificate(&self, task: &TaskName, proxy: &Proxy) -> Result<(), String> {
        let (private_key, issued) = self.node.trust.credentials(self.id, &proxy.service).await?;
        let model::Certificate { trust_domain, roots, leaf, renew_after } = issued;
        let credentials = Credentials { trust_domain, roots, certificate: leaf, private_key };
        let (scope, began) = (self.scope(), Timestamp::now());
        let listeners = plan::listeners(proxy, &self.wanted.borrow().assigned.grant, &scope)?;
        let network = self.wanted.borrow().spec.replace.network.mode.clone();
        let node = self.node.description.borrow().id;
        let mut catalog = self.node.catalog.subscribe();
        let mut intentions = self.node.trust.intentions.subscribe();
        let mut written = None;
        loop {
            let services = catalog.borrow_and_update().clone();
            let rules = intentions.borrow_and_update().clone();
            if let Some((services, rules)) = services.zip(rules) {
                let (usual, except) = rules.0.callers_of(&proxy.service, rules.1);
                let endpoints = plan::endpoints(proxy, &services, node, &network);
                let snapshot = Snapshot {
                    service: proxy.service.clone(),
                    listeners: listeners.clone(),
                    credentials: credentials.clone(),
                    callers: Callers { allow: usual == Verdict::Allow, except },
                    absences: plan::absences(proxy, &services, &endpoints),
                    endpoints,
                };
                if written.as_ref() != Some(&snapshot) {
                    let folder = self.proxy_folder(task);
                    let write = move || folder.write(&snapshot).map(|()| snapshot);
                    written = Some(blocking(write).await.map_err(|error| error.to_string())?);
                    self.filled_proxies.send_if_modified(|filled| filled.insert(task.clone()));
                }
            }
            let left = renew_after.saturating_sub(between(began, Timestamp::now()));
            if left.is_zero() {
                return Ok(());
            }
            tokio::select! {
                _ = catalog.changed() => {}
                _ = intentions.changed() => {}
                () = sleep(left.min(LONGEST_PAUSE)) => {}
            }
        }
    }

    pub(crate) fn is_proxy(&self, task: &TaskName) -> bool {
        let spec = self.wanted.borrow().spec.clone();
        spec.replace.tasks.get(task).is_some_and(|task| task.driver.proxy().is_some())
    }

    fn proxy_folder(&self, task: &TaskName) -> Folder {
        Folder(self.private_dir().join("mesh").join(task.as_str()))
    }
}

impl Task<'_> {
    fn is_proxy(&self) -> bool {
        self.allocation.is_proxy(self.name)
    }

    pub(super) async fn await_snapshot(&self) {
        if self.is_proxy() {
            until(&self.allocation.filled_proxies, |filled| filled.contains(self.name)).await;
        }
    }

    /// A proxy starts as root, so nothing that a job says may reach its environment.
    pub(super) fn fit_proxy(&self, launch: Launch) -> Launch {
        if !self.is_proxy() {
            return launch;
        }
        let folder = self.allocation.proxy_folder(self.name).0.display().to_string();
        let env = [(mesh::FOLDER_VARIABLE.to_owned(), folder)].into();
        Launch { env, hostname: None, hosts_file: None, resolv_conf: None, ..launch }
    }

    /// A proxy counts as started, and so lets the other tasks start, only once it listens.
    pub(super) async fn await_listeners(&self, run: &Run) {
        if self.is_proxy() {
            let folder = self.allocation.proxy_folder(self.name);
            tokio::select! {
                _ = timeout(LISTEN_TIMEOUT, folder.ready()) => {}
                _ = run.wait() => {}
            }
        }
    }
}
