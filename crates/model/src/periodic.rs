//! When a periodic job is launched.

use croner::Cron;
use croner::parser::CronParser;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::Timestamp;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Periodic {
    pub enabled: bool,
    /// As written.
    pub crons: Vec<String>,
    pub time_zone: String,
    pub prohibit_overlap: bool,
}

impl Periodic {
    /// The first launch that is later than `after`.
    pub fn next(&self, after: Timestamp) -> Option<Timestamp> {
        let zone = time_zone(&self.time_zone).filter(|_| self.enabled)?;
        let after = Timestamp::from_second(after.as_second()).ok()?.to_zoned_datetime(zone);
        let crons = self.crons.iter().filter_map(|line| parse(line).ok());
        let times = crons.filter_map(|cron| cron.find_next_occurrence(&after, false).ok());
        times.map(|time| time.timestamp()).min()
    }

    /// What is wrong with a cron line, if anything.
    pub fn fault_in(line: &str) -> Option<String> {
        parse(line).err()
    }

    pub fn is_time_zone(name: &str) -> bool {
        time_zone(name).is_some()
    }
}

fn time_zone(name: &str) -> Option<TimeZone> {
    match name {
        "UTC" => Some(TimeZone::UTC),
        "Local" => Some(TimeZone::system()),
        name => TimeZone::get(name).ok(),
    }
}

fn parse(line: &str) -> Result<Cron, String> {
    let line = match line.split_whitespace().count() {
        _ if !line.is_ascii() => return Err("it holds a character that is not ASCII".to_owned()),
        1 if line.trim().starts_with('@') => line.to_owned(),
        5 | 7 => line.to_owned(),
        // In Nomad a sixth field is the year, where most others take the first for seconds.
        6 => format!("0 {line}"),
        fields => return Err(format!("it has {fields} fields")),
    };
    let parsed = CronParser::builder().sloppy_ranges(true).build().parse(&line);
    parsed.map_err(|error| {
        let text = error.to_string();
        let cause = text.split_once(": ").map_or(text.as_str(), |(_, cause)| cause);
        cause.trim_end_matches('.').to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(crons: &[&str], zone: &str, after: &str) -> Option<String> {
        let crons = crons.iter().map(ToString::to_string).collect();
        let periodic =
            Periodic { enabled: true, crons, time_zone: zone.into(), prohibit_overlap: false };
        periodic.next(after.parse().unwrap()).map(|time| time.to_string())
    }

    #[test]
    fn a_line_means_what_it_does_in_nomad() {
        for (line, expected) in [
            ("0 3 * * * 2030", "2030-01-01T03:00:00Z"),
            ("*/7 * * * * * *", "2026-12-25T09:38:14Z"),
            ("0 3 1 * MON", "2026-12-28T03:00:00Z"),
            ("5/15 * * * *", "2026-12-25T09:50:00Z"),
            ("0 0 L * ?", "2026-12-31T00:00:00Z"),
            ("0 0 LW * *", "2026-12-31T00:00:00Z"),
            ("0 0 * * 5L", "2027-01-29T00:00:00Z"),
            ("0 0 * * 7", "2026-12-27T00:00:00Z"),
            ("0 0 * * 1#2", "2027-01-11T00:00:00Z"),
            ("@daily", "2026-12-26T00:00:00Z"),
        ] {
            let found = next(&[line], "UTC", "2026-12-25T09:38:12.5Z");
            assert_eq!(found.as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn the_earliest_of_several_lines_is_next() {
        let found = next(&["0 0 30 2 *", "0 12 * * *", "0 11 * * *"], "UTC", "2027-01-01T11:00Z");
        assert_eq!(found.unwrap(), "2027-01-01T12:00:00Z");
    }

    #[test]
    fn a_nightly_job_runs_once_on_the_nights_that_the_clocks_change() {
        let after = |time| next(&["30 2 * * *"], "Europe/Paris", time).unwrap();
        assert_eq!(after("2027-03-27T12:00Z"), "2027-03-28T01:00:00Z");
        assert_eq!(after("2027-03-28T01:00Z"), "2027-03-29T00:30:00Z");
        assert_eq!(after("2027-10-30T12:00Z"), "2027-10-31T00:30:00Z");
        assert_eq!(after("2027-10-31T00:30Z"), "2027-11-01T01:30:00Z");
    }

    #[test]
    fn what_is_no_schedule_has_a_fault() {
        for line in ["", "* * * *", "61 * * * *", "*/0 * * * *", "@every 5m", "@x", "é * * * *"] {
            assert!(Periodic::fault_in(line).is_some(), "{line}");
        }
    }
}
