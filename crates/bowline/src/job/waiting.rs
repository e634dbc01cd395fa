//! What keeps a running allocation from being healthy, long before its deadline says so.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use api::view::{AllocationStub, CheckResult};

use crate::alloc::checks;
use crate::client::Client;
use crate::show::deployment;

/// A check often fails while its task starts. No blocking query tells of a new result, either.
const PAUSE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Waiting {
    /// When to ask next, by allocation.
    due: BTreeMap<String, Instant>,
    /// By group, service and name.
    told: BTreeSet<(String, String, String)>,
}

impl Waiting {
    /// Each failing check once. One allocation of a group is asked at a time, however many wait.
    pub(super) fn news<'a>(
        &mut self,
        client: &Client,
        allocs: &'a [AllocationStub],
    ) -> Vec<(&'a AllocationStub, CheckResult)> {
        let now = Instant::now();
        let (mut asked, mut news) = (BTreeSet::new(), Vec::new());
        for alloc in allocs {
            if alloc.client_status != "running" || deployment::health(alloc) != "unset" {
                continue;
            }
            let due = self.due.entry(alloc.id.clone()).or_insert(now + PAUSE);
            if now < *due || !asked.insert(&alloc.task_group) {
                continue;
            }
            *due = now + PAUSE;
            // The deployment is worth following even if the node cannot be asked.
            for check in checks::fetch(client, &alloc.id).unwrap_or_default().into_values() {
                let key = (alloc.task_group.clone(), check.service.clone(), check.check.clone());
                if check.status == "failure" && check.mode != "readiness" && self.told.insert(key) {
                    news.push((alloc, check));
                }
            }
        }
        news
    }
}
