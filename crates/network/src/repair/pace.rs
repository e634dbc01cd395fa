//! How long to rest after a repair.

use std::time::Duration;

/// Damage that follows a rest this closely continues a fight.
const RIPOSTE: Duration = Duration::from_millis(300);
/// A firewall that reloads does its damage in several steps.
const FREE_ROUNDS: u32 = 10;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
const SHORTEST_REST: Duration = Duration::from_millis(10);
const LONGEST_REST: Duration = Duration::from_millis(400);

#[derive(Default)]
pub(super) struct Pace {
    rounds: u32,
    /// The time spent waiting for news since the last round.
    calm: Duration,
}

impl Pace {
    pub(super) fn waited(&mut self, time: Duration) {
        self.calm = self.calm.saturating_add(time);
        if self.calm > RIPOSTE {
            self.rounds = 0;
        }
    }

    /// After a look that `took` this long. On a busy host, looking gets a fifth of one processor.
    pub(super) fn rest(&mut self, took: Duration, found_damage: bool) -> Duration {
        let usual = took.saturating_mul(4).clamp(SHORTEST_REST, LONGEST_REST);
        if !found_damage {
            self.waited(usual);
            return usual;
        }
        (self.rounds, self.calm) = (self.rounds.saturating_add(1), Duration::ZERO);
        let backoff = |excess: u32| LONGEST_BACKOFF.min(FIRST_BACKOFF * (1 << excess.min(16)));
        self.rounds.checked_sub(FREE_ROUNDS).map_or(usual, |excess| usual.max(backoff(excess)))
    }

    pub(super) fn is_fighting(&self) -> bool {
        self.rounds >= FREE_ROUNDS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fight_slows_repairs_down_and_a_calm_spell_ends_it() {
        let mut pace = Pace::default();
        let rests: Vec<_> = (0..100).map(|_| pace.rest(Duration::ZERO, true)).collect();
        assert!(rests.is_sorted() && pace.is_fighting());
        assert_eq!((rests[8], rests[99]), (SHORTEST_REST, LONGEST_BACKOFF));
        pace.waited(Duration::from_secs(1));
        assert_eq!(pace.rest(Duration::ZERO, true), SHORTEST_REST);
    }

    #[test]
    fn damage_once_a_second_is_always_repaired_at_once() {
        let mut pace = Pace::default();
        for _ in 0..100 {
            pace.waited(Duration::from_secs(1));
            assert_eq!(pace.rest(Duration::ZERO, true), SHORTEST_REST);
        }
    }
}
