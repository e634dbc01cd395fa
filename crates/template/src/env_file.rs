//! Reads what a template with `env = true` rendered, by Nomad's rules.

use std::collections::BTreeMap;
use std::str::Chars;

use crate::Fault;

pub fn read_env(text: &str) -> Result<BTreeMap<String, String>, Fault> {
    let lines = (1..).zip(text.lines().map(str::trim));
    let entries = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    entries.map(|(number, line)| entry(line).map_err(|why| Fault::new(number, why))).collect()
}

fn entry(line: &str) -> Result<(String, String), &'static str> {
    let (key, value) = line.split_once('=').ok_or("it is not of the form KEY=VALUE")?;
    let key = key.trim_end();
    let key = key.strip_prefix("export ").map_or(key, str::trim_start);
    let is_name = key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && key.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c));
    if !is_name {
        return Err("what stands before the = is not a variable's name");
    }
    let value = unquote(value.trim_start())?;
    if value.contains('\0') {
        return Err("a task cannot be given text that holds a NUL character");
    }
    Ok((key.to_owned(), value))
}

fn unquote(written: &str) -> Result<String, &'static str> {
    let (mut value, mut chars) = (String::new(), written.chars());
    // Where the value would end, were only spaces and a comment to follow.
    let mut end = 0;
    while let Some(c) = chars.next().filter(|c| *c != '#') {
        match c {
            '"' | '\'' => value += &quoted(&mut chars, c)?,
            _ => value.push(c),
        }
        end = if c == ' ' || c == '\t' { end } else { value.len() };
    }
    value.truncate(end);
    Ok(value)
}

/// Between double quotes, the escapes are JSON's.
fn quoted(chars: &mut Chars, quote: char) -> Result<String, &'static str> {
    let open = "a quote is not closed; to pass any text as it is, write KEY={{ .item | toJSON }}";
    let mut inside = String::new();
    loop {
        match chars.next().ok_or(open)? {
            c if c == quote => break,
            '\\' if quote == '"' => inside.extend(['\\', chars.next().ok_or(open)?]),
            '\t' if quote == '"' => inside += "\\t",
            c => inside.push(c),
        }
    }
    if quote == '\'' {
        return Ok(inside);
    }
    serde_json::from_str(&format!("\"{inside}\"")).map_err(|_| "an escape is not one of JSON's")
}
