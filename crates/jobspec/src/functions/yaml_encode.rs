//! Writes YAML byte for byte as Nomad does, since a template's text decides whether a job changed.

use crate::limits::check_size;
use crate::problem::Result;
use crate::value::Value;

/// A quoted string is folded at the first space beyond this column.
const WIDTH: usize = 80;

/// A longer key is written in the `? key` form.
const MAX_PLAIN_KEY: usize = 128;

#[derive(Default)]
struct Writer {
    text: String,
    column: usize,
}

pub(super) fn encode(value: &Value) -> Result<String> {
    let mut writer = Writer::default();
    let is_collection = matches!(value, Value::Sequence(..) | Value::Mapping(..));
    writer.value(value, if is_collection { 0 } else { 2 })?;
    writer.line(0)?;
    if matches!(value, Value::Null | Value::Bool(_) | Value::Number(_)) {
        writer.write("...\n");
    }
    Ok(writer.text)
}

fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}')
        && !matches!(c, '\u{feff}' | '\u{2028}' | '\u{2029}')
}

impl Writer {
    fn write(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += text.chars().count();
    }

    fn newline(&mut self) {
        self.text.push('\n');
        self.column = 0;
    }

    /// Moves to column `indent`, on a new line if this one has text.
    fn line(&mut self, indent: usize) -> Result<()> {
        if self.column > 0 {
            self.newline();
        }
        self.write(&" ".repeat(indent));
        check_size(self.text.len())
    }

    /// Starts where the text ends; further lines are indented by `indent`.
    fn value(&mut self, value: &Value, indent: usize) -> Result<()> {
        match value {
            Value::String(text) => self.string(text, indent)?,
            Value::Sequence(_, items) if !items.content.is_empty() => {
                for (index, item) in items.content.iter().enumerate() {
                    if index > 0 {
                        self.line(indent)?;
                    }
                    self.write("- ");
                    self.value(item, indent + 2)?;
                }
            }
            Value::Mapping(_, entries) if !entries.content.is_empty() => {
                for (index, (key, value)) in entries.content.iter().enumerate() {
                    if index > 0 {
                        self.line(indent)?;
                    }
                    self.entry(key, value, indent)?;
                }
            }
            _ => self.write(&value.to_json()),
        }
        Ok(())
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) -> Result<()> {
        if key.len() > MAX_PLAIN_KEY || key.contains(['\n', '\r']) {
            self.write("? ");
            self.string(key, indent + 2)?;
            self.line(indent)?;
            self.write(": ");
            return self.value(value, indent + 2);
        }
        self.quoted(key, None)?;
        self.write(":");
        match value {
            Value::Sequence(_, items) if !items.content.is_empty() => {
                self.line(indent)?;
                return self.value(value, indent);
            }
            Value::Mapping(_, entries) if !entries.content.is_empty() => self.line(indent + 2)?,
            _ => self.write(" "),
        }
        self.value(value, indent + 2)
    }

    fn string(&mut self, text: &str, indent: usize) -> Result<()> {
        let fits_a_block = text.contains('\n')
            && text.split('\n').all(|line| !line.ends_with(' ') && line.chars().all(is_printable));
        if !fits_a_block {
            return self.quoted(text, Some(indent));
        }
        self.write(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        self.write(match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        });
        for line in text.split('\n') {
            self.newline();
            if !line.is_empty() {
                self.line(indent)?;
                self.write(line);
            }
        }
        Ok(())
    }

    fn quoted(&mut self, text: &str, fold_to: Option<usize>) -> Result<()> {
        self.write("\"");
        for (at, c) in text.char_indices() {
            let inside = at > 0 && at + 1 < text.len();
            match fold_to {
                Some(indent)
                    if c == ' ' && self.column > WIDTH && inside && !text[..at].ends_with(' ') =>
                {
                    self.line(indent)?;
                    self.write(if text[at + 1..].starts_with(' ') { "\\" } else { "" });
                }
                _ if is_printable(c) && c != '"' && c != '\\' => {
                    self.write(c.encode_utf8(&mut [0; 4]))
                }
                _ => self.write(&escaped(c)),
            }
        }
        self.write("\"");
        Ok(())
    }
}

fn escaped(c: char) -> String {
    let named = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}"
        .chars()
        .zip("0abtnvfre\"\\NLP".chars());
    match (named.into_iter().find(|(raw, _)| *raw == c), u32::from(c)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        (None, code @ ..0x100) => format!("\\x{code:02X}"),
        (None, code @ ..0x10000) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}
