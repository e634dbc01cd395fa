//! Prints a job byte for byte as Go's JSON encoder does.

use std::fmt::Write as _;
use std::io::{self, Write};

use api::job::Job;
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

use crate::tree::{Content, Node};

/// What `job inspect` prints, without the last newline.
pub fn output(job: &Job) -> String {
    as_written(job, None)
}

/// A [`Job`] does not tell an empty list or map from none, as Go does; the `tree` that it came from does.
pub(crate) fn as_written(job: &Job, tree: Option<&Node>) -> String {
    let mut bytes = Vec::new();
    let pretty = PrettyFormatter::with_indent(b"    ");
    let formatter = GoFormatter { pretty, tree, path: Vec::new(), in_key: false };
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

struct GoFormatter<'a> {
    pretty: PrettyFormatter<'static>,
    tree: Option<&'a Node>,
    /// To the value that is being written, from the outer "Job".
    path: Vec<Step>,
    in_key: bool,
}

enum Step {
    Key(String),
    Item(usize),
}

impl GoFormatter<'_> {
    fn written(&self) -> Option<&Content> {
        let found = self.path.iter().skip(1).try_fold(self.tree?, |node, step| {
            match (&node.content, step) {
                (Content::List(items), Step::Item(position)) => items.get(*position),
                (Content::Object(entries), Step::Key(key)) => entries.get(key),
                _ => None,
            }
        });
        Some(&found?.content)
    }
}

impl Formatter for GoFormatter<'_> {
    fn write_null<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(match self.written() {
            Some(Content::List(items)) if items.is_empty() => b"[]",
            Some(Content::Object(entries)) if entries.is_empty() => b"{}",
            _ => b"null",
        })
    }

    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.path.push(Step::Item(0));
        self.pretty.begin_array(out)
    }

    fn end_array_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        if let Some(Step::Item(position)) = self.path.last_mut() {
            *position += 1;
        }
        self.pretty.end_array_value(out)
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.path.pop();
        self.pretty.end_array(out)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.path.push(Step::Key(String::new()));
        self.in_key = true;
        self.pretty.begin_object_key(out, first)
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if let Some(Step::Key(key)) = self.path.last_mut().filter(|_| self.in_key) {
            key.push_str(text);
        }
        out.write_all(text.as_bytes())
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.in_key = false;
        self.pretty.begin_object_value(out)
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.path.pop();
        self.pretty.end_object_value(out)
    }

    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, number: f64) -> io::Result<()> {
        match number.abs() {
            1e21.. => out.write_all(format!("{number:e}").replace('e', "e+").as_bytes()),
            0.0 | 1e-6.. => write!(out, "{number}"),
            _ => write!(out, "{number:e}"),
        }
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.pretty.begin_array_value(out, first)
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.pretty.begin_object(out)
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.pretty.end_object(out)
    }
}
