//! Prints a job byte for byte as Go's JSON encoder does.

use std::fmt::Write as _;
use std::io::{self, Write};

use api::job::Job;
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

/// What `job run -output` prints, without the last newline.
pub fn output(job: &Job) -> String {
    let mut bytes = Vec::new();
    let formatter = GoFormatter(PrettyFormatter::with_indent(b"    "));
    std::collections::BTreeMap::from([("Job", job)])
        .serialize(&mut Serializer::with_formatter(&mut bytes, formatter))
        .expect("a job has only string keys, and is written to memory");
    escape_html(&String::from_utf8_lossy(&bytes))
}

/// In JSON these characters can only be inside strings.
pub(crate) fn escape_html(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

struct GoFormatter(PrettyFormatter<'static>);

macro_rules! delegate {
    ($($method:ident($($first:ident)?);)*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, out: &mut W $(, $first: bool)?) -> io::Result<()> {
            self.0.$method(out $(, $first)?)
        }
    )*};
}

impl Formatter for GoFormatter {
    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, number: f64) -> io::Result<()> {
        match number.abs() {
            1e21.. => out.write_all(format!("{number:e}").replace('e', "e+").as_bytes()),
            0.0 | 1e-6.. => write!(out, "{number}"),
            _ => write!(out, "{number:e}"),
        }
    }

    delegate! {
        begin_array();
        end_array();
        begin_array_value(first);
        end_array_value();
        begin_object();
        end_object();
        begin_object_key(first);
        begin_object_value();
        end_object_value();
    }
}
