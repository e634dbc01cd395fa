//! The functions that a template can call.

use gotmpl::Value;

use super::entry::{self, Entry, list_value};
use super::{attributes, ranges, select, unknown};
use crate::Interface;

type Outcome = Result<Value, String>;
type Function = fn(&Call) -> Outcome;

pub(super) const ALL: [(&str, Function); 20] = [
    ("GetAllInterfaces", |call| call.all().map(list_value)),
    ("GetDefaultInterfaces", |call| {
        Ok(list_value(call.all()?.into_iter().filter(|it| it.interface.is_default).collect()))
    }),
    ("GetPrivateInterfaces", |call| best_first(call, is_private).map(list_value)),
    ("GetPublicInterfaces", |call| best_first(call, is_public).map(list_value)),
    ("GetPrivateIP", |call| Ok(addresses(best_first(call, is_private)?, 1))),
    ("GetPublicIP", |call| Ok(addresses(best_first(call, is_public)?, 1))),
    ("GetPrivateIPs", |call| every_address(call, is_private)),
    ("GetPublicIPs", |call| every_address(call, is_public)),
    ("GetInterfaceIP", interface_ip),
    ("GetInterfaceIPs", |call| Ok(addresses(by_name(call)?, usize::MAX))),
    ("include", |call| {
        let ([selector, wanted], entries) = call.piped()?;
        select::include(&selector, &wanted, &entries).map(list_value)
    }),
    ("exclude", |call| {
        let ([selector, unwanted], mut entries) = call.piped()?;
        let matching = select::include(&selector, &unwanted, &entries)?;
        entries.retain(|entry| !matching.contains(entry));
        Ok(list_value(entries))
    }),
    ("sort", |call| {
        let ([keys], entries) = call.piped()?;
        select::sort(&keys, entries).map(list_value)
    }),
    ("unique", unique),
    ("limit", |call| {
        let ([count], mut entries) = call.piped()?;
        entries.truncate(count.parse().map_err(|_| format!("{count:?} is not a count"))?);
        Ok(list_value(entries))
    }),
    ("offset", offset),
    ("math", |call| {
        let ([operation, amount], entries) = call.piped()?;
        attributes::math(&operation, &amount, entries).map(list_value)
    }),
    ("attr", attr),
    ("Attr", attr),
    ("join", |call| {
        let ([name, separator], entries) = call.piped()?;
        let texts: Vec<_> = entries.iter().map(attributes::find(&name)?).collect();
        Ok(Value::String(texts.join(&separator).into()))
    }),
];

pub(super) struct Call<'a> {
    pub interfaces: &'a [Interface],
    pub arguments: &'a [Value],
}

impl<'a> Call<'a> {
    /// Every address, for a function that takes no argument.
    fn all(&self) -> Result<Vec<Entry<'a>>, String> {
        words::<0>(self.arguments).map(|[]| entry::all(self.interfaces))
    }

    /// `N` words, and then the list that was piped in.
    fn piped<const N: usize>(&self) -> Result<([String; N], Vec<Entry<'a>>), String> {
        let no_list = || "pipe a list of interfaces into it, such as GetAllInterfaces".to_owned();
        let (last, before) = self.arguments.split_last().ok_or_else(no_list)?;
        let values =
            if let Value::List(values) = last { values } else { std::slice::from_ref(last) };
        let entries = values.iter().map(|value| Entry::from_value(value, self.interfaces));
        let entries = entries.collect::<Option<_>>().ok_or_else(no_list)?;
        Ok((words(before)?, entries))
    }
}

fn words<const N: usize>(arguments: &[Value]) -> Result<[String; N], String> {
    let texts: Vec<_> = arguments.iter().map(Value::to_string).collect();
    texts.try_into().map_err(|_| format!("wrong number of arguments: {} for {N}", arguments.len()))
}

fn is_private(entry: &Entry) -> bool {
    ranges::is_forwardable(entry.net) && ranges::is_special(entry.net)
}

fn is_public(entry: &Entry) -> bool {
    !ranges::is_special(entry.net)
}

fn best_first<'a>(call: &Call<'a>, wanted: fn(&Entry) -> bool) -> Result<Vec<Entry<'a>>, String> {
    let entries = call.all()?.into_iter().filter(|entry| entry.interface.flags.up && wanted(entry));
    select::sort("default,type,size", entries.collect())
}

/// Nomad counts interfaces that are down here, and so do we.
fn every_address(call: &Call, wanted: fn(&Entry) -> bool) -> Outcome {
    let entries = call.all()?.into_iter().filter(wanted).collect();
    Ok(addresses(select::sort("type,size", entries)?, usize::MAX))
}

fn by_name<'a>(call: &Call<'a>) -> Result<Vec<Entry<'a>>, String> {
    let [pattern] = words(call.arguments)?;
    select::sort("type,size", select::include("name", &pattern, &entry::all(call.interfaces))?)
}

/// Where Nomad yields nothing for want of a forwardable address, as on `lo`, we take another.
fn interface_ip(call: &Call) -> Outcome {
    let mut entries = by_name(call)?;
    entries.retain(|entry| !ranges::is_link_local(entry.ip()));
    entries.sort_by_key(|entry| !ranges::is_forwardable(entry.net));
    Ok(addresses(entries, 1))
}

fn addresses(entries: Vec<Entry>, most: usize) -> Value {
    let texts: Vec<_> = entries.iter().take(most).map(|entry| entry.ip().to_string()).collect();
    Value::String(texts.join(" ").into())
}

fn unique(call: &Call) -> Outcome {
    let ([key], mut entries) = call.piped()?;
    match key.to_lowercase().as_str() {
        "address" => entries.dedup_by_key(|entry| entry.net),
        "name" => entries.dedup_by_key(|entry| &entry.interface.name),
        _ => return Err(unknown("key", &key, &["address", "name"])),
    }
    Ok(list_value(entries))
}

/// A negative offset counts from the end. Beyond either end, nothing is left.
fn offset(call: &Call) -> Outcome {
    let ([text], entries) = call.piped()?;
    let offset: isize = text.parse().map_err(|_| format!("{text:?} is not a whole number"))?;
    let from = if offset < 0 { entries.len() } else { 0 }.checked_add_signed(offset);
    Ok(list_value(entries.into_iter().skip(from.unwrap_or(usize::MAX)).collect()))
}

fn attr(call: &Call) -> Outcome {
    let ([name], entries) = call.piped()?;
    Ok(Value::String(entries.first().map(attributes::find(&name)?).unwrap_or_default().into()))
}
