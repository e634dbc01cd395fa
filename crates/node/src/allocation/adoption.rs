//! The network of tasks that were found running. Whatever is wrong with it, it is left in place.

use model::EventKind;
use network::Liveness;

use super::Allocation;
use crate::record::Sandbox;

impl Allocation {
    /// An earlier agent in another mount namespace may have made a mount that we cannot see, and
    /// without which no task could restart.
    pub(super) async fn find_namespace(&self, pid: i32) {
        let Sandbox::Ready(intent, attachment) = self.progress.borrow().sandbox.clone() else {
            return;
        };
        let found = self.in_network(move |network| network.pin_again(&intent, &attachment, pid));
        if let Err(error) = found.await {
            self.note(&error.to_string());
        }
    }

    /// Sends CHECK. Bridge mode needs none, since the node repairs that itself.
    pub(super) async fn check_network(&self) {
        let Sandbox::Ready(intent, attachment) = self.progress.borrow().sandbox.clone() else {
            return;
        };
        let _turn = self.node.checks.acquire().await;
        let examine = move |network: &network::Network| match network.liveness(&intent, &attachment)
        {
            Liveness::Broken(why) | Liveness::Unknown(why) => Some(why),
            Liveness::Alive if intent.is_configured() => {
                let failure = network.check(&intent, &attachment).err();
                failure.map(|error| format!("CHECK failed: {error}"))
            }
            Liveness::Alive | Liveness::Gone => None,
        };
        if let Some(complaint) = self.in_network(examine).await {
            self.note(&complaint);
        }
    }

    /// Every restart may find the same, which must not push out the tasks' other events.
    fn note(&self, complaint: &str) {
        let message =
            format!("After a restart of the agent, the network is left as it is: {complaint}");
        let is_told = self.progress.borrow().status.tasks.values().any(|task| {
            task.events.last().is_some_and(|event| message.starts_with(&event.message))
        });
        if !is_told {
            self.announce(EventKind::Network, &message);
        }
    }
}
