//! A job's allocations, their ports and their logs.

use std::net::{IpAddr, SocketAddr};

use api::view::AllocationStub;
use testkit::eventually;

use super::Agent;

/// An allocation as it was when it was read.
#[derive(Debug)]
pub(crate) struct Alloc(AllocationStub);

impl std::ops::Deref for Alloc {
    type Target = AllocationStub;

    fn deref(&self) -> &AllocationStub {
        &self.0
    }
}

impl Alloc {
    /// Where a port is published.
    #[track_caller]
    pub(crate) fn port(&self, label: &str) -> SocketAddr {
        let mut ports = self.allocated_resources.shared.ports.iter();
        let port = ports.find(|port| port.label == label).expect("a port with that label");
        SocketAddr::new(port.host_ip.parse().expect("an address"), port.value)
    }

    /// Its own IPv4 address.
    #[track_caller]
    pub(crate) fn address(&self) -> IpAddr {
        self.network_status.as_ref().expect("a network").address.parse().expect("an address")
    }
}

impl Agent<'_> {
    /// Oldest first.
    #[track_caller]
    pub(crate) fn allocs(&self, job: &str) -> Vec<Alloc> {
        let listed = self.get(&format!("/v1/job/{job}/allocations"));
        let mut allocs: Vec<AllocationStub> = serde_json::from_value(listed).expect("allocations");
        allocs.sort_by_key(|alloc| (alloc.create_index, alloc.name.clone()));
        allocs.into_iter().map(Alloc).collect()
    }

    /// Waits until exactly `N` have this client status: `let [a, b] = agent.wait_for("web",
    /// "running")`. One that was told to stop does not count as running.
    #[track_caller]
    pub(crate) fn wait_for<const N: usize>(&self, job: &str, status: &str) -> [Alloc; N] {
        eventually(&format!("{N} {status} allocations of {job}"), || {
            let mut allocs = self.allocs(job);
            allocs.retain(|alloc| alloc.client_status == status);
            allocs.retain(|alloc| alloc.is_over() || alloc.desired_status == "run");
            allocs.try_into().ok()
        })
    }

    /// All that a task has written so far to `stream`: `stdout` or `stderr`.
    #[track_caller]
    pub(crate) fn logs(&self, alloc: &Alloc, task: &str, stream: &str) -> String {
        let query = format!("task={task}&type={stream}&origin=start&offset=0&plain=true");
        let answer =
            self.request("GET", &format!("/v1/client/fs/logs/{}?{query}", alloc.id), &[], "");
        assert_eq!(answer.status, 200, "{}", answer.body);
        answer.body
    }

    /// Waits until a task's standard output has `text`, and gives all of it.
    #[track_caller]
    pub(crate) fn wait_for_log(&self, alloc: &Alloc, task: &str, text: &str) -> String {
        eventually(&format!("{text:?} in the log of {task}"), || {
            Some(self.logs(alloc, task, "stdout")).filter(|log| log.contains(text))
        })
    }
}
