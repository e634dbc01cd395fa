//! An address that is gone for a moment, as when a lease is renewed, is not yet lost.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use crate::record::{Progress, Wanted};

const GRACE: Duration = Duration::from_secs(5);
/// Time for a link to come up, and for DHCP.
const GRACE_AT_BOOT: Duration = Duration::from_secs(60);

/// Addresses that have gone, each with the time at which it counts as lost.
#[derive(Default)]
pub(crate) struct Grace(BTreeMap<IpAddr, Instant>);

impl Grace {
    /// For the addresses that the allocations in the database use.
    pub(crate) fn at_start(allocations: &[(Wanted, Progress)], boot_id: &str) -> Self {
        let (mut grace, now) = (Self::default(), Instant::now());
        for (wanted, progress) in allocations {
            if !wanted.assigned.stop && !progress.status.client.is_terminal() {
                let time = if progress.is_from_before(boot_id) { GRACE_AT_BOOT } else { GRACE };
                grace.0.extend(wanted.host_addresses().map(|ip| (ip, now + time)));
            }
        }
        grace
    }

    pub(super) fn awaited(&self) -> BTreeSet<IpAddr> {
        self.0.keys().copied().collect()
    }

    /// Adds to `present` those of the `described` addresses that may yet come back.
    pub(super) fn extend(
        &mut self,
        described: &BTreeSet<IpAddr>,
        present: &mut BTreeSet<IpAddr>,
        now: Instant,
    ) {
        let deadline = |ip: &IpAddr| (*ip, self.0.get(ip).copied().unwrap_or(now + GRACE));
        self.0 = described.difference(present).map(deadline).filter(|(_, at)| *at > now).collect();
        present.extend(self.0.keys());
    }

    /// How long until the next one is lost.
    pub(super) fn remaining(&self, now: Instant) -> Option<Duration> {
        self.0.values().min().map(|at| at.saturating_duration_since(now))
    }
}
