//! Functions of strings. A character is what a reader sees as one, as in Nomad.

use std::collections::BTreeSet;
use std::time::Instant;

use unicode_segmentation::UnicodeSegmentation;

use super::{Arguments, Function, MANY, function};
use crate::limits::{ITEM_BYTES, STEP, check_size};
use crate::problem::{Problem, Result};
use crate::value::Value;

const WORK_PER_MICROSECOND: u128 = 32;

pub(super) const FUNCTIONS: &[Function] = &[
    function("chomp", 1..=1, |a| Ok(a.text(0)?.trim_end_matches(['\r', '\n']).into())),
    function("indent", 2..=2, indent),
    function("join", 2..=MANY, join),
    function("lower", 1..=1, |a| Ok(a.text(0)?.chars().map(lower).collect::<String>().into())),
    function("regex_replace", 3..=3, regex_replace),
    function("replace", 3..=3, |a| replace(&a.text(0)?, &a.text(1)?, &a.text(2)?)),
    function("split", 2..=2, split),
    function("strlen", 1..=1, strlen),
    function("strrev", 1..=1, strrev),
    function("substr", 3..=3, substr),
    function("title", 1..=1, title),
    function("trim", 2..=2, trim),
    function("trimprefix", 2..=2, |a| trim_once(a, |text, prefix| text.strip_prefix(prefix))),
    function("trimspace", 1..=1, |a| Ok(a.text(0)?.trim().into())),
    function("trimsuffix", 2..=2, |a| trim_once(a, |text, suffix| text.strip_suffix(suffix))),
    function("upper", 1..=1, |a| Ok(a.text(0)?.chars().map(upper).collect::<String>().into())),
];

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// One character stays one, so `ß` is left alone.
fn upper(c: char) -> char {
    let mut capitals = c.to_uppercase();
    if capitals.len() == 1 { capitals.next().unwrap_or(c) } else { c }
}

fn title(arguments: &Arguments) -> Result<Value> {
    let separates =
        |c: char| c.is_whitespace() || (c.is_ascii() && !c.is_alphanumeric() && c != '_');
    let text = arguments.text(0)?;
    let pairs = std::iter::once(' ').chain(text.chars()).zip(text.chars());
    Ok(pairs
        .map(|(before, c)| if separates(before) { upper(c) } else { c })
        .collect::<String>()
        .into())
}

fn indent(arguments: &Arguments) -> Result<Value> {
    let width = arguments.count(0)?;
    check_size(width)?;
    arguments.budget.spend(width)?;
    replace(&arguments.text(1)?, "\n", &format!("\n{}", " ".repeat(width)))
}

fn replace(text: &str, from: &str, to: &str) -> Result<Value> {
    check_size(text.matches(from).count().saturating_mul(to.len()))?;
    Ok(text.replace(from, to).into())
}

fn regex_replace(arguments: &Arguments) -> Result<Value> {
    let (text, pattern, to) = (arguments.text(0)?, arguments.text(1)?, arguments.text(2)?);
    let regex = regexp::Regexp::new(&pattern)
        .map_err(|error| Problem::new(format!("the pattern is not valid: {error}")))?;
    arguments.budget.spend((text.len() + STEP).saturating_mul(regex.weight()))?;
    let groups_used = to.matches('$').count();
    let mut searching_since = Instant::now();
    let (mut result, mut copied) = (String::new(), 0);
    for captures in regex.captures_iter(&text) {
        let Some(found) = captures.get(0) else { continue };
        check_size(result.len() + groups_used.saturating_mul(found.len()))?;
        // A search may read on to the end before it settles on a match, which only a clock shows.
        let took = std::mem::replace(&mut searching_since, Instant::now()).elapsed();
        let searched =
            usize::try_from(took.as_micros() * WORK_PER_MICROSECOND).unwrap_or(usize::MAX);
        arguments.budget.spend(searched.max(STEP + to.len()))?;
        result.push_str(&text[copied..found.start()]);
        captures.expand(&to, &mut result);
        copied = found.end();
    }
    Ok((result + &text[copied..]).into())
}

fn join(arguments: &Arguments) -> Result<Value> {
    let (separator, items) = (arguments.text(0)?, arguments.each(1, Arguments::texts)?.concat());
    check_size(items.len().saturating_mul(separator.len()))?;
    Ok(items.join(&separator).into())
}

fn split(arguments: &Arguments) -> Result<Value> {
    let (separator, text) = (arguments.text(0)?, arguments.text(1)?);
    check_size(text.matches(&*separator).count() * ITEM_BYTES)?;
    let parts = text.split(&*separator).filter(|part| !part.is_empty() || !separator.is_empty());
    Ok(Value::list(parts))
}

pub(super) fn strlen(arguments: &Arguments) -> Result<Value> {
    Ok(arguments.text(0)?.graphemes(true).count().into())
}

pub(super) fn strrev(arguments: &Arguments) -> Result<Value> {
    let text = arguments.text(0)?;
    arguments.budget.spend(text.len() * size_of::<&str>())?;
    let characters: Vec<&str> = text.graphemes(true).collect();
    Ok(characters.into_iter().rev().collect::<String>().into())
}

/// A negative offset counts from the end; a negative length takes the rest.
fn substr(arguments: &Arguments) -> Result<Value> {
    let (text, offset) = (arguments.text(0)?, arguments.whole(1)?);
    let distance = usize::try_from(offset.unsigned_abs()).unwrap_or(usize::MAX);
    let skipped =
        if offset < 0 { text.graphemes(true).count().saturating_sub(distance) } else { distance };
    let length = usize::try_from(arguments.whole(2)?).unwrap_or(usize::MAX);
    Ok(text.graphemes(true).skip(skipped).take(length).collect::<String>().into())
}

fn trim(arguments: &Arguments) -> Result<Value> {
    let unwanted: BTreeSet<char> = arguments.text(1)?.chars().collect();
    Ok(arguments.text(0)?.trim_matches(|c| unwanted.contains(&c)).into())
}

fn trim_once(
    arguments: &Arguments,
    strip: for<'t> fn(&'t str, &str) -> Option<&'t str>,
) -> Result<Value> {
    let text = arguments.text(0)?;
    Ok(strip(&text, &arguments.text(1)?).unwrap_or(&text).into())
}
