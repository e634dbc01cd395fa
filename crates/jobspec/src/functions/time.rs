//! Dates and times, written as in RFC 3339.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::strtime;

use super::{Arguments, Function, function};
use crate::duration::nanoseconds;
use crate::problem::{Problem, Result, quoted};
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] =
    &[function("formatdate", 2..=2, formatdate), function("timeadd", 2..=2, timeadd)];

struct Time {
    local: DateTime,
    /// Such as `-08:00`.
    offset: String,
}

const UTC: &str = "+00:00";

/// Whether `text` is `pattern` with any digit in place of each 0.
fn has_shape(text: &str, pattern: &str) -> bool {
    let shape = text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    shape.eq(pattern.bytes())
}

impl Time {
    fn parse(text: &str) -> Option<Self> {
        let (local, offset) = match text.strip_suffix('Z') {
            Some(local) => (local, UTC),
            None => text.split_at_checked(text.len().checked_sub(UTC.len())?)?,
        };
        let (whole, fraction) = local.split_once('.').unwrap_or((local, "0"));
        let valid = has_shape(whole, "0000-00-00T00:00:00")
            && fraction.bytes().all(|byte| byte.is_ascii_digit())
            && has_shape(offset.strip_prefix(['+', '-'])?, "00:00");
        let offset = if offset == "-00:00" { UTC } else { offset };
        Some(Self { local: local.parse().ok().filter(|_| valid)?, offset: offset.to_owned() })
    }

    fn argument(arguments: &Arguments, index: usize) -> Result<Self> {
        arguments.get(index, |value| {
            Self::parse(&value.to_text()?)
                .ok_or_else(|| value.is_not("a time such as \"2026-01-31T12:00:00Z\""))
        })
    }

    fn zone(&self) -> &str {
        if self.offset == UTC { "Z" } else { &self.offset }
    }

    fn rfc3339(&self) -> Value {
        format!("{:.0}{}", self.local, self.zone()).into()
    }

    fn field(&self, token: &str) -> Option<String> {
        let directive = match token {
            "Z" => return Some(self.zone().to_owned()),
            "ZZZ" if self.offset == UTC => return Some("UTC".to_owned()),
            "ZZZ" | "ZZZZ" => return Some(self.offset.replace(':', "")),
            "ZZZZZ" => return Some(self.offset.clone()),
            "YY" => return Some(format!("{:02}", self.local.year() % 100)),
            "YYYY" => "%Y",
            "MMMM" => "%B",
            "MMM" => "%b",
            "MM" => "%m",
            "M" => "%-m",
            "DD" => "%d",
            "D" => "%-d",
            "EEEE" => "%A",
            "EEE" => "%a",
            "hh" => "%H",
            "h" => "%-H",
            "HH" => "%I",
            "H" => "%-I",
            "AA" => "%p",
            "aa" => "%P",
            "mm" => "%M",
            "m" => "%-M",
            "ss" => "%S",
            "s" => "%-S",
            _ => return None,
        };
        strtime::format(directive, self.local).ok()
    }
}

/// A bare date or time in YAML. Without a zone it is in UTC.
pub(super) fn yaml_timestamp(text: &str) -> Option<Value> {
    let complete = match text.split_at_checked(10)? {
        (date, "") => format!("{date}T00:00:00Z"),
        (date, rest) if rest.starts_with(' ') => format!("{date}T{}Z", &rest[1..]),
        _ => text.replace('t', "T"),
    };
    Time::parse(&complete).map(|time| time.rfc3339())
}

fn timeadd(arguments: &Arguments) -> Result<Value> {
    let mut time = Time::argument(arguments, 0)?;
    let duration = SignedDuration::from_nanos(nanoseconds(&arguments.text(1)?)?);
    time.local =
        time.local.checked_add(duration).map_err(|error| Problem::new(error.to_string()))?;
    Ok(time.rfc3339())
}

fn formatdate(arguments: &Arguments) -> Result<Value> {
    let (pattern, time) = (arguments.text(0)?, Time::argument(arguments, 1)?);
    arguments.budget.spend(pattern.len() * crate::limits::ITEM_BYTES)?;
    let (mut text, mut rest, mut in_quotes) = (String::new(), &*pattern, false);
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        if rest.starts_with("''") {
            text.push('\'');
            length = 2;
        } else if c == '\'' {
            in_quotes = !in_quotes;
        } else if in_quotes || !c.is_ascii_alphabetic() {
            text.push(c);
        } else {
            length = rest.len() - rest.trim_start_matches(c).len();
            text += &time.field(&rest[..length]).ok_or_else(|| {
                Problem::new(format!("{} is not a part of a date", quoted(&rest[..length])))
                    .help("Put literal letters in single quotes.")
            })?;
        }
        rest = &rest[length..];
    }
    if in_quotes {
        Err(Problem::new("a quote in the pattern is not closed"))
    } else {
        Ok(text.into())
    }
}
