//! The loop that waits for signs of damage, and repairs it.

use std::mem::take;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use plugins::repair::Watch;

use super::pace::Pace;
use super::report::{Report, Reporter};
use crate::{Error, Network};

/// For what no notification tells of.
const SWEEP: Duration = Duration::from_secs(30);

pub struct Repairer {
    network: Arc<Network>,
    watch: Watch,
    pace: Pace,
    reporter: Reporter,
}

impl Repairer {
    pub(super) fn new(network: Arc<Network>, watch: Watch) -> Self {
        Self { network, watch, pace: Pace::default(), reporter: Reporter::default() }
    }

    /// Begins with a repair, and goes on until notifications cannot be read. `tell` is called
    /// whenever there may be something to say, or [`Network::capacity`] may have changed.
    pub fn run(mut self, mut tell: impl FnMut(Report)) -> Result<(), Error> {
        let network = self.network.clone();
        let Some(keeper) = network.keeper.get() else { return Ok(()) };
        let (mut swept, mut timeout, mut is_idle) = (Instant::now(), Duration::ZERO, true);
        loop {
            let waiting = Instant::now();
            let signs = self.watch.wait(timeout, !is_idle)?;
            self.pace.waited(waiting.elapsed());

            let mut state = keeper.lock();
            let began = Instant::now();
            let is_alarm = state.claims.may_be_harmed(&signs).unwrap_or(true);
            state.alarms += u64::from(is_alarm);
            state.needs_repair |= self.watch.guard_tunnel(state.claims.has_tunnel())?;
            let is_due = swept.elapsed() >= SWEEP;
            let tidies = take(&mut state.needs_tidying) || is_due;
            if tidies {
                state.retire_subnets(&network);
            }
            let repairs = take(&mut state.needs_repair) || is_alarm || is_due;
            let findings = repairs.then(|| network.host.repair(&state.claims));
            let has_failed = findings.as_ref().is_some_and(|it| !it.failed.is_empty());
            state.needs_repair = has_failed;
            is_idle = state.claims.is_empty() && !state.claims.has_tunnel();
            drop(state);

            if let Some(findings) = findings {
                let has_mended = !findings.mended.is_empty();
                let rest = self.pace.rest(began.elapsed(), has_mended || has_failed);
                swept = Instant::now();
                tell(self.reporter.report(findings, has_mended && self.pace.is_fighting(), swept));
                sleep(rest);
            } else if tidies {
                tell(Report::default());
            }
            timeout =
                if has_failed { Duration::ZERO } else { SWEEP.saturating_sub(swept.elapsed()) };
        }
    }
}
