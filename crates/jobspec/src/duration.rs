//! Durations, which a job file may give with a sign.

use crate::problem::{Problem, Result, quoted};

pub(crate) fn nanoseconds(text: &str) -> Result<i64> {
    let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let parsed = model::parse_duration(unsigned).ok();
    parsed
        .and_then(|duration| i64::try_from(duration.as_nanos()).ok())
        .map(|length| sign * length)
        .ok_or_else(|| {
            Problem::new(format!("{} is not a duration", quoted(text)))
                .help("Write a number and a unit (ms, s, m or h), such as \"30s\" or \"1h30m\".")
        })
}
