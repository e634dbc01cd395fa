//! What to say of a repair, and to whom.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use plugins::repair::{Findings, Notes};

/// The same repair is reported no more often than this.
const QUIET: Duration = Duration::from_secs(60);
const FIGHT: &str = "another program keeps undoing the network's repair, which is now tried only \
                     every few seconds; make that program leave Bowline's bridge and rules alone";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// For the agent's log, and the node's events.
    pub lines: Vec<String>,
    /// What was put right, by allocation.
    pub repairs: BTreeMap<String, String>,
    /// What was not, by allocation. An earlier agent, or the allocation's start, may have said it.
    pub problems: Vec<(String, String)>,
    /// Whether anything was put right, and whether a try failed, even if it was said too lately.
    pub has_mended: bool,
    pub has_failed: bool,
}

#[derive(Default)]
pub(super) struct Reporter {
    /// By the allocation's id, which is empty for the log, and the text.
    said: HashMap<(String, String), Instant>,
    problems: Notes,
    failures: Notes,
}

impl Reporter {
    pub(super) fn report(&mut self, findings: Findings, is_fighting: bool, now: Instant) -> Report {
        let Findings { mended, lasting: mut problems, failed } = findings;
        let (has_mended, has_failed) = (!mended.is_empty(), !failed.is_empty());
        let mut report = Report { has_mended, has_failed, ..Report::default() };
        self.said.retain(|_, time| now.duration_since(*time) < QUIET);
        let mut is_new = |id: &str, text: &str| {
            let known = self.said.len();
            self.said.entry((id.to_owned(), text.to_owned())).or_insert(now);
            self.said.len() > known
        };
        let mut faults = BTreeMap::<_, Vec<&str>>::new();
        for (text, ids) in &mended {
            for id in ids.iter().map(String::as_str).chain([""]).filter(|id| is_new(id, text)) {
                faults.entry(id).or_default().push(text);
            }
        }
        for (id, texts) in faults {
            match id {
                "" => report.lines.push(format!("repaired the network: {}", texts.join("; "))),
                _ => drop(
                    report
                        .repairs
                        .insert(id.into(), format!("Repaired the network: {}", texts.join("; "))),
                ),
            }
        }
        if is_fighting && is_new("", FIGHT) {
            report.lines.push(FIGHT.into());
        }

        // One failure may only mean that the damage was still being done.
        let repeated = failed.iter().filter(|(text, _)| self.failures.contains_key(*text));
        problems.extend(
            repeated.map(|(text, ids)| (format!("cannot repair the network: {text}"), ids.clone())),
        );
        for (text, ids) in &problems {
            let told = self.problems.get(text);
            report.lines.extend(told.is_none().then(|| concerning(ids, text)));
            let untold = ids.iter().filter(|id| told.is_none_or(|told| !told.contains(*id)));
            report.problems.extend(untold.map(|id| (id.clone(), text.clone())));
        }
        (self.problems, self.failures) = (problems, failed);
        report
    }
}

/// A problem is worded for its allocations' own events, so elsewhere it must say whose it is.
fn concerning(ids: &BTreeSet<String>, text: &str) -> String {
    let Some(first) = ids.first().map(|id| id.get(..8).unwrap_or(id)) else { return text.into() };
    match ids.len() - 1 {
        0 => format!("allocation {first}: {text}"),
        others => format!("allocation {first} and {others} more: {text}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notes(text: &str) -> Notes {
        Notes::from([(text.into(), ["web".into()].into())])
    }

    #[test]
    fn the_same_repair_is_reported_once_a_minute() {
        let (mut reporter, start) = (Reporter::default(), Instant::now());
        let mut told_at = |second| {
            let findings = Findings { mended: notes("it broke"), ..Findings::default() };
            let report = reporter.report(findings, false, start + Duration::from_secs(second));
            assert_eq!(report.lines.len(), report.repairs.len());
            report.repairs.contains_key("web")
        };
        assert_eq!([0, 1, 59, 61, 62].map(&mut told_at), [true, false, false, true, false]);
    }

    #[test]
    fn a_failure_is_reported_when_it_repeats_and_then_no_more() {
        let mut reporter = Reporter::default();
        let told = [(); 3].map(|()| {
            let findings = Findings { failed: notes("no"), ..Findings::default() };
            reporter.report(findings, false, Instant::now()).problems.len()
        });
        assert_eq!(told, [0, 1, 0]);
    }
}
