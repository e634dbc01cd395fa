//! Functions of strings. What is worked on comes last, so that it can be piped in.

use std::collections::BTreeSet;
use std::time::Instant;

use gotmpl::Value;
use regexp::Regexp;

use super::{ANY, Call, Function, Result};
use crate::value::{OVERHEAD, list, map, size, text};

const MAX_FORMAT_VERBS: usize = 256;
const WORK_PER_MICROSECOND: u128 = 16;

pub(super) static ALL: &[Function] = &[
    ("printf", 1..=ANY, printf),
    ("toLower", 1..=1, lower),
    ("toUpper", 1..=1, upper),
    ("toTitle", 1..=1, title),
    ("trimSpace", 1..=1, trim_space),
    ("trim", 2..=2, trim),
    ("trimPrefix", 2..=2, trim_prefix),
    ("trimSuffix", 2..=2, trim_suffix),
    ("replaceAll", 3..=3, replace),
    ("join", 2..=2, join),
    ("indent", 2..=2, |call| indent(call, "", |line| !line.is_empty())),
    ("split", 2..=2, |call| {
        let whole = call.text(1)?.trim();
        Ok(list(if whole.is_empty() { Vec::new() } else { split(call, whole)? }))
    }),
    ("splitToMap", 3..=3, |call| {
        let (parts, joint) = (split(call, call.text(2)?.trim())?, call.text(1)?);
        let pairs = parts.iter().filter_map(|part| part.as_str()?.split_once(joint));
        Ok(map(pairs.map(|(key, value)| (key, text(value)))))
    }),
    ("regexMatch", 2..=2, regex_match),
    ("regexReplaceAll", 3..=3, |call| regex_replace(call, call.text(2)?, call.text(1)?)),
    ("sprig_lower", 1..=1, lower),
    ("sprig_upper", 1..=1, upper),
    ("sprig_title", 1..=1, title),
    ("sprig_trim", 1..=1, trim_space),
    ("sprig_trimAll", 2..=2, trim),
    ("sprig_trimPrefix", 2..=2, trim_prefix),
    ("sprig_trimSuffix", 2..=2, trim_suffix),
    ("sprig_replace", 3..=3, replace),
    ("sprig_join", 2..=2, join),
    ("sprig_indent", 2..=2, |call| indent(call, "", |_| true)),
    ("sprig_nindent", 2..=2, |call| indent(call, "\n", |_| true)),
    ("sprig_splitList", 2..=2, |call| split(call, call.text(1)?).map(list)),
    ("sprig_split", 2..=2, |call| {
        let parts = split(call, call.text(1)?)?.into_iter().enumerate();
        Ok(map(parts.map(|(position, part)| (format!("_{position}"), part))))
    }),
    ("sprig_contains", 2..=2, |call| Ok(Value::Bool(call.text(1)?.contains(call.text(0)?)))),
    ("sprig_hasPrefix", 2..=2, |call| Ok(Value::Bool(call.text(1)?.starts_with(call.text(0)?)))),
    ("sprig_hasSuffix", 2..=2, |call| Ok(Value::Bool(call.text(1)?.ends_with(call.text(0)?)))),
    ("sprig_nospace", 1..=1, |call| Ok(text(call.text(0)?.replace(char::is_whitespace, "")))),
    ("sprig_toString", 1..=1, |call| Ok(text(call.value(0).to_string()))),
    ("sprig_cat", 0..=ANY, |call| words(call, |word| word)),
    ("sprig_squote", 0..=ANY, |call| words(call, |word| format!("'{word}'"))),
    ("sprig_quote", 0..=ANY, |call| words(call, |it| serde_json::Value::from(it).to_string())),
    ("sprig_repeat", 2..=2, |call| {
        let (times, piece) = (call.count(0)?, call.text(1)?);
        call.reserve(times.saturating_mul(piece.len().max(1)))?;
        Ok(text(piece.repeat(times)))
    }),
    ("sprig_trunc", 2..=2, |call| {
        let whole = call.text(1)?;
        Ok(match (call.count(0), call.integer(0)?.unsigned_abs().try_into()) {
            (Ok(kept), _) => bytes(whole, 0, kept),
            (_, kept) => bytes(whole, whole.len().saturating_sub(kept.unwrap_or(ANY)), ANY),
        })
    }),
    ("sprig_substr", 3..=3, |call| {
        let (start, end) = (call.integer(0)?.try_into(), call.integer(1)?.try_into());
        Ok(bytes(call.text(2)?, start.unwrap_or(0), end.unwrap_or(ANY)))
    }),
    ("sprig_regexMatch", 2..=2, regex_match),
    ("sprig_regexReplaceAll", 3..=3, |call| regex_replace(call, call.text(1)?, call.text(2)?)),
    ("sprig_regexFind", 2..=2, |call| {
        let whole = call.text(1)?;
        Ok(text(regex(call, whole)?.find(whole).map_or("", |found| found.as_str())))
    }),
    ("sprig_regexFindAll", 3..=3, |call| {
        let (whole, most) = (call.text(1)?, call.integer(2)?.try_into().unwrap_or(ANY));
        let mut found = Vec::new();
        search(call, &regex(call, whole)?, whole, most, |it| found.push(text(it)))?;
        Ok(list(found))
    }),
];

fn lower(call: &Call) -> Result {
    Ok(text(call.text(0)?.to_lowercase()))
}

fn upper(call: &Call) -> Result {
    Ok(text(call.text(0)?.to_uppercase()))
}

fn title(call: &Call) -> Result {
    let is_break = |c: char| !c.is_alphanumeric() && !"_'".contains(c);
    let capitalise = |word: &str| {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        first.to_uppercase() + rest
    };
    Ok(text(call.text(0)?.split_inclusive(is_break).map(capitalise).collect::<String>()))
}

fn trim_space(call: &Call) -> Result {
    Ok(text(call.text(0)?.trim()))
}

fn trim(call: &Call) -> Result {
    let mut cut = BTreeSet::new();
    cut.extend(call.text(0)?.chars());
    Ok(text(call.text(1)?.trim_matches(|c| cut.contains(&c))))
}

fn trim_prefix(call: &Call) -> Result {
    let whole = call.text(1)?;
    Ok(text(whole.strip_prefix(call.text(0)?).unwrap_or(whole)))
}

fn trim_suffix(call: &Call) -> Result {
    let whole = call.text(1)?;
    Ok(text(whole.strip_suffix(call.text(0)?).unwrap_or(whole)))
}

fn replace(call: &Call) -> Result {
    let (old, new, whole) = (call.text(0)?, call.text(1)?, call.text(2)?);
    call.reserve(whole.matches(old).count().saturating_mul(new.len()))?;
    Ok(text(whole.replace(old, new)))
}

fn join(call: &Call) -> Result {
    let (joint, items) = (call.text(0)?, call.list(1)?);
    call.reserve(items.len().saturating_mul(joint.len()))?;
    Ok(text(items.iter().map(Value::to_string).collect::<Vec<_>>().join(joint)))
}

fn split(call: &Call, whole: &str) -> Result<Vec<Value>> {
    let joint = call.text(0)?;
    call.reserve(whole.matches(joint).count() * OVERHEAD)?;
    Ok(whole.split(joint).filter(|part| !(joint.is_empty() && part.is_empty())).map(text).collect())
}

fn indent(call: &Call, lead: &str, applies: fn(&str) -> bool) -> Result {
    let (width, lines) = (call.count(0)?, call.text(1)?.split('\n'));
    call.reserve(lines.clone().count().saturating_mul(width))?;
    let shift = |line| " ".repeat(if applies(line) { width } else { 0 }) + line;
    Ok(text(lead.to_owned() + &lines.map(shift).collect::<Vec<_>>().join("\n")))
}

fn words(call: &Call, write: fn(String) -> String) -> Result {
    let present = call.arguments.iter().filter(|value| !matches!(value, Value::Nil));
    Ok(text(present.map(|value| write(value.to_string())).collect::<Vec<_>>().join(" ")))
}

/// Go counts in bytes. A character that would be cut is left out.
fn bytes(whole: &str, start: usize, end: usize) -> Value {
    text(whole.get(whole.ceil_char_boundary(start)..whole.floor_char_boundary(end)).unwrap_or(""))
}

/// The engine's own, once the size of its result is known to be bounded.
fn printf(call: &Call) -> Result {
    let format = call.text(0)?;
    if format.matches('%').count() > MAX_FORMAT_VERBS {
        return Err(format!("the format has more than {MAX_FORMAT_VERBS} verbs"));
    }
    // After each index, as in `%[1]s`, the arguments may be printed again.
    let indexes = format.split('[').skip(1).filter(|it| it.starts_with(char::is_numeric)).count();
    let sizes: Result<usize> = call.after(1).arguments.iter().map(size).sum();
    call.reserve(sizes?.saturating_mul(indexes))?;
    let arguments = (0..call.arguments.len()).map(|at| format!(" (index . {at})"));
    let action = format!("{{{{printf{}}}}}", arguments.collect::<String>());
    let printed = gotmpl::execute(&action, &list(call.arguments.iter().cloned()));
    let printed = printed.map_err(|_| "the format cannot be used")?;
    call.reserve(printed.len()).map(|()| text(printed))
}

fn regex(call: &Call, searched: &str) -> Result<Regexp> {
    let regex = Regexp::new(call.text(0)?)
        .map_err(|why| format!("the regular expression is invalid: {why}"))?;
    call.run.spend(regex.weight().saturating_mul(searched.len() + OVERHEAD))?;
    Ok(regex)
}

/// Each search may read on to the end before it settles on a match, which only a clock shows.
fn search(
    call: &Call,
    regex: &Regexp,
    whole: &str,
    most: usize,
    mut each: impl FnMut(&str),
) -> Result<()> {
    let mut since = Instant::now();
    regex.find_iter(whole).take(most).try_for_each(|found| {
        each(found.as_str());
        let took = std::mem::replace(&mut since, Instant::now()).elapsed();
        call.run.spend(usize::try_from(took.as_micros() * WORK_PER_MICROSECOND).unwrap_or(ANY))
    })
}

fn regex_match(call: &Call) -> Result {
    let whole = call.text(1)?;
    Ok(Value::Bool(regex(call, whole)?.is_match(whole)))
}

fn regex_replace(call: &Call, whole: &str, new: &str) -> Result {
    let regex = regex(call, whole)?;
    let groups = new.matches('$').count();
    let mut most = 0_usize;
    let add = |found: &str| most = most.saturating_add(new.len() + groups * found.len());
    search(call, &regex, whole, ANY, add)?;
    call.reserve(most)?;
    Ok(text(regex.replace_all(whole, new)))
}
