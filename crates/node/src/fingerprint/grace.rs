//! An address that is gone for a moment, as when a lease is renewed, is not yet lost.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::{Duration, Instant};

const GRACE: Duration = Duration::from_secs(5);

/// Addresses that have gone, each with the time at which it counts as lost.
#[derive(Default)]
pub(super) struct Grace(BTreeMap<IpAddr, Instant>);

impl Grace {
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
