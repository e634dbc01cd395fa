//! Times and sizes.

use api::view::{UnixNanos, unix_nanos};
use jiff::Timestamp;
use jiff::tz::TimeZone;

const SECOND: i64 = 1_000_000_000;

pub(crate) fn now() -> UnixNanos {
    unix_nanos(Timestamp::now())
}

/// In the local time zone, to the second.
pub(crate) fn date(time: UnixNanos) -> String {
    let time = Timestamp::from_nanosecond(time.into()).unwrap_or_default();
    let local = time.to_zoned_datetime(TimeZone::system());
    local.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string().replace("+00:00", "Z")
}

/// Nomad writes the year 1 for a time that has not come.
pub(crate) fn optional_date(time: Option<Timestamp>) -> String {
    let time = time.filter(|time| time.as_second() > 0);
    time.map_or_else(|| "N/A".to_owned(), |time| date(unix_nanos(time)))
}

/// In its two largest units, such as `3m20s ago`.
pub(crate) fn ago(time: UnixNanos, now: UnixNanos) -> String {
    let seconds = now.saturating_sub(time).max(0) / SECOND;
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    let parts = [(days, "d"), (hours % 24, "h"), (minutes % 60, "m"), (seconds % 60, "s")];
    let shown = parts.iter().skip_while(|(count, _)| *count == 0).take(2);
    let text: String =
        shown.filter(|part| part.0 > 0).map(|(n, unit)| format!("{n}{unit}")).collect();
    format!("{} ago", if text.is_empty() { "0s" } else { &text })
}

pub(crate) fn size(mebibytes: u64) -> String {
    match mebibytes {
        1..1024 => format!("{mebibytes} MiB"),
        _ => bytes(mebibytes.saturating_mul(1 << 20)),
    }
}

pub(crate) fn bytes(count: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    let Some((shift, name)) = units.into_iter().find(|(shift, _)| count >> shift > 0) else {
        return format!("{count} B");
    };
    let amount = count as f64 / (1_u64 << shift) as f64;
    format!("{amount:.*} {name}", usize::from(amount < 10.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_has_at_most_two_units() {
        let ages = [-5, 9, 60, 200, 90_061].map(|seconds| ago(0, seconds * SECOND));
        assert_eq!(ages, ["0s ago", "9s ago", "1m ago", "3m20s ago", "1d1h ago"]);
    }

    #[test]
    fn a_size_takes_the_largest_unit_that_fits() {
        assert_eq!([0, 300, 1229, 24_102].map(size), ["0 B", "300 MiB", "1.2 GiB", "24 GiB"]);
    }
}
