//! The time, in UTC and in a layout of Go's.

use jiff::Timestamp;

use super::{Call, Result};
use crate::value::text;

/// Go writes a layout as one fixed moment. Each part comes before those that it starts with.
const PARTS: [(&str, &str); 30] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "UTC"),
    ("2006", "%Y"),
    ("Z07:00", "Z"),
    ("Z0700", "Z"),
    ("-07:00", "+00:00"),
    ("-0700", "+0000"),
    ("-07", "+00"),
    (".000000000", "%.9f"),
    (".000000", "%.6f"),
    (".000", "%.3f"),
    (".999999999", "%.f"),
    ("002", "%j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("_2", "%e"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
];

pub(super) fn now(call: &Call) -> Result {
    let mut layout = if call.arguments.is_empty() { "2006-01-02T15:04:05Z" } else { call.text(0)? };
    let now = Timestamp::now();
    if layout == "unix" {
        return Ok(text(now.as_second().to_string()));
    }
    let mut written = String::new();
    while let Some(c) = layout.chars().next() {
        let part = PARTS.iter().find(|(part, _)| layout.starts_with(part));
        match part {
            Some((_, format)) => written += &now.strftime(format).to_string(),
            None => written.push(c),
        }
        layout = &layout[part.map_or(c.len_utf8(), |(part, _)| part.len())..];
    }
    Ok(text(written))
}
