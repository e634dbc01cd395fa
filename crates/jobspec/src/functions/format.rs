//! `format` and `formatlist`, whose verbs follow Go's.

use unicode_segmentation::UnicodeSegmentation;

use super::{Arguments, Function, MANY, function};
use crate::limits::{Budget, check_size};
use crate::problem::{Problem, Result};
use crate::value::{Number, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("format", 1..=MANY, |a| format(&a.text(0)?, &a.values[1..], a.budget)),
    function("formatlist", 1..=MANY, formatlist),
];

/// `%[flags][width][.precision][[argument]]letter`.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    argument: Option<usize>,
    letter: char,
}

fn formatlist(arguments: &Arguments) -> Result<Value> {
    let (pattern, values) = (arguments.text(0)?, &arguments.values[1..]);
    let column = |value: &Value| matches!(value, Value::Sequence(..));
    let mut lengths: Vec<usize> =
        values.iter().filter(|v| column(v)).flat_map(Value::items).map(<[_]>::len).collect();
    lengths.dedup();
    if lengths.len() > 1 {
        return Err(Problem::new("the lists differ in length"));
    }
    let lines = (0..lengths.pop().unwrap_or(1)).map(|index| {
        let cell = |value: &Value| {
            if column(value) { Ok(value.items()?[index].clone()) } else { Ok(value.clone()) }
        };
        format(&pattern, &values.iter().map(cell).collect::<Result<Vec<_>>>()?, arguments.budget)
    });
    Ok(Value::list(lines.collect::<Result<Vec<_>>>()?))
}

fn format(pattern: &str, values: &[Value], budget: &Budget) -> Result<Value> {
    budget.spend(pattern.len() + size_of_val(values))?;
    let (mut text, mut rest) = (String::new(), pattern);
    let (mut position, mut used) = (0, 0);
    while let Some((literal, after)) = rest.split_once('%') {
        text.push_str(literal);
        if let Some(after) = after.strip_prefix('%') {
            text.push('%');
            rest = after;
            continue;
        }
        let verb;
        (verb, rest) = Verb::parse(after).ok_or_else(|| {
            Problem::new("a % starts no verb").help("Write %% for a percent sign.")
        })?;
        position = verb.argument.unwrap_or(position + 1);
        used = used.max(position);
        let value = position.checked_sub(1).and_then(|index| values.get(index));
        let value = value
            .ok_or_else(|| Problem::new(format!("the pattern needs a value number {position}")))?;
        let room =
            verb.width.saturating_add(verb.precision.unwrap_or(0)).saturating_add(value.size());
        check_size(room.saturating_add(text.len()))?;
        budget.spend(room)?;
        text.push_str(
            &verb.apply(value).map_err(|problem| problem.within(format!("%{}", verb.letter)))?,
        );
    }
    if used < values.len() {
        return Err(Problem::new(format!(
            "the pattern uses {used} of the {} values",
            values.len()
        )));
    }
    Ok((text + rest).into())
}

fn leading_number(text: &str) -> Option<(usize, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = &text[..text.len() - rest.len()];
    Some((if digits.is_empty() { 0 } else { digits.parse().ok()? }, rest))
}

impl<'a> Verb<'a> {
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let after_flags = text.trim_start_matches(['0', '#', '-', '+', ' ']);
        let flags = &text[..text.len() - after_flags.len()];
        let (width, mut rest) = leading_number(after_flags)?;
        let (mut precision, mut argument) = (None, None);
        if let Some(after) = rest.strip_prefix('.') {
            let (digits, after) = leading_number(after)?;
            (precision, rest) = (Some(digits), after);
        }
        if let Some(after) = rest.strip_prefix('[') {
            let (position, after) = leading_number(after)?;
            (argument, rest) = (Some(position), after.strip_prefix(']')?);
        }
        let letter = rest.chars().next().filter(char::is_ascii_alphabetic)?;
        Some((Self { flags, width, precision, argument, letter }, &rest[1..]))
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn apply(&self, value: &Value) -> Result<String> {
        let text = match (self.letter, value) {
            ('v', Value::String(text)) if !self.has('#') => text.to_string(),
            ('v', Value::Number(number)) if !self.has('#') => {
                let sign = if number.is_negative() { "-" } else { "" };
                sign.to_owned() + &number.shortest().general(6)
            }
            ('v', _) => value.to_json(),
            ('t', _) => return Ok(value.to_bool()?.to_string()),
            ('s', _) => self.shortened(value)?,
            ('q', _) => Value::from(self.shortened(value)?).to_json(),
            ('b' | 'd' | 'o' | 'x' | 'X', _) => return self.integer(value),
            ('e' | 'E' | 'f' | 'g' | 'G', _) => return Ok(self.float(&*value.to_number()?)),
            _ => return Err(Problem::new("there is no such verb")),
        };
        let fill = if self.has('0') { "0" } else { " " };
        let padding = fill.repeat(self.width.saturating_sub(text.graphemes(true).count()));
        Ok(if self.has('-') { text + &padding } else { padding + &text })
    }

    fn shortened(&self, value: &Value) -> Result<String> {
        let length = self.precision.filter(|length| *length > 0).unwrap_or(usize::MAX);
        Ok(value.to_text()?.graphemes(true).take(length).collect())
    }

    fn integer(&self, value: &Value) -> Result<String> {
        let number = value.to_number()?;
        let integer = number.to_integer().ok_or_else(|| value.is_not("a whole number"))?;
        let (radix, prefix) = match self.letter {
            'b' => (2, "0b"),
            'o' => (8, "0"),
            'x' | 'X' => (16, "0x"),
            _ => (10, ""),
        };
        let digits = integer.magnitude().to_str_radix(radix);
        let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
        let prefix = if self.has('#') { prefix } else { "" };
        Ok(self.signed(&number, prefix, &(zeros + &digits), self.precision.is_none()))
    }

    fn float(&self, number: &Number) -> String {
        let precision = self.precision.and_then(|precision| i64::try_from(precision).ok());
        let digits = match (self.letter, precision) {
            ('f', _) => number.exact().fixed(precision.or(Some(6))),
            ('e' | 'E', _) => number.exact().scientific(precision.unwrap_or(6)),
            (_, Some(length)) => number.exact().rounded(length.max(1)).general(length.max(1)),
            (_, None) => number.shortest().general(6),
        };
        self.signed(number, "", &digits, true)
    }

    fn signed(&self, number: &Number, prefix: &str, digits: &str, may_zero_fill: bool) -> String {
        let sign = if number.is_negative() {
            Some('-')
        } else {
            ['+', ' '].into_iter().find(|flag| self.has(*flag))
        };
        let lead: String = sign.into_iter().chain(prefix.chars()).collect();
        let room = self.width.saturating_sub(lead.len() + digits.len());
        let text = if self.has('-') {
            lead + digits + &" ".repeat(room)
        } else if self.has('0') && may_zero_fill {
            lead + &"0".repeat(room) + digits
        } else {
            " ".repeat(room) + &lead + digits
        };
        if self.letter.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text }
    }
}
