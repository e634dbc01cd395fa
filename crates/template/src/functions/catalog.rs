//! The functions that read services and nodes.

use std::collections::{BTreeMap, BTreeSet};

use gotmpl::Value;
use model::{Answer, CheckStatus, Listing, NodeListing, Outlook, Query, Word};

use super::{Call, Function, Result};
use crate::value::{self, list, map, text};

pub(super) static ALL: &[Function] = &[
    ("service", 1..=2, service),
    ("services", 0..=1, services),
    ("nomadService", 1..=3, nomad_service),
    ("nomadServices", 0..=1, |call| Ok(outlines(call, &names(call, own_namespace(call))?))),
    ("node", 0..=1, node),
    ("nodes", 0..=1, |call| {
        let datacenter = Search::of(call, 0)?.datacenter;
        let there =
            nodes(call)?.iter().filter(|it| datacenter.is_none_or(|dc| dc == it.datacenter));
        Ok(list(there.map(|node| node_value(call, node))))
    }),
    ("datacenters", 0..=1, |call| {
        let names: BTreeSet<_> = nodes(call)?.iter().map(|node| &node.datacenter).collect();
        Ok(list(names.into_iter().map(text)))
    }),
    ("byTag", 1..=1, |call| {
        group(call, call.list(0)?, |service| match service.field("Tags") {
            Some(Value::List(tags)) => {
                tags.iter().filter_map(Value::as_str).map(Into::into).collect()
            }
            _ => Vec::new(),
        })
    }),
    ("byMeta", 2..=2, by_meta),
];

/// `TAG.NAME@DATACENTER~NEAR|STATUS,STATUS`, of which every part may be left out.
struct Search<'a> {
    name: &'a str,
    datacenter: Option<&'a str>,
    statuses: Option<&'a str>,
}

impl<'a> Search<'a> {
    fn of(call: &Call<'a>, position: usize) -> Result<Self> {
        let written = if call.arguments.is_empty() { "" } else { call.text(position)?.trim() };
        let split = |text: &'a str, mark: char| {
            text.split_once(mark).map_or((text, None), |(rest, part)| (rest, Some(part)))
        };
        let (rest, statuses) = split(written, '|');
        let (rest, _no_node_is_nearer) = split(rest, '~');
        let (name, datacenter) = split(rest, '@');
        if name.contains('?') {
            return Err("the catalog has no peers or partitions; remove the `?` part".to_owned());
        }
        Ok(Self { name, datacenter, statuses })
    }

    fn instances(&self, call: &Call<'a>, outlook: Outlook) -> Result<Vec<&'a Listing>> {
        let tagged = self.name.rsplit_once('.');
        let (tag, name) = tagged.map_or((None, self.name), |(tag, name)| (Some(tag), name));
        let has_tag = |it: &&Listing| tag.is_none_or(|tag| it.tags.iter().any(|own| own == tag));
        Ok(listings(call, &Query::Instances(outlook, name.to_owned()))?.filter(has_tag).collect())
    }
}

fn own_namespace(call: &Call) -> Outlook {
    Outlook::Namespace(call.run.inputs.namespace.clone())
}

fn ask<'a>(call: &Call<'a>, query: &Query) -> Result<Option<&'a Answer>> {
    // The node keeps asking for as long as the task runs.
    call.reserve(16 << 10)?;
    call.run.ask(query)
}

fn listings<'a>(call: &Call<'a>, query: &Query) -> Result<std::slice::Iter<'a, Listing>> {
    let Some(Answer::Instances(found)) = ask(call, query)? else { return Ok([].iter()) };
    call.run.spend(found.len() * 64 * value::OVERHEAD)?;
    Ok(found.iter())
}

fn nodes<'a>(call: &Call<'a>) -> Result<&'a [NodeListing]> {
    let Some(Answer::Nodes(found)) = ask(call, &Query::Nodes)? else { return Ok(&[]) };
    call.run.spend(found.len() * 16 * value::OVERHEAD)?;
    Ok(found)
}

fn service(call: &Call) -> Result {
    let search = Search::of(call, 0)?;
    let statuses = if call.arguments.len() > 1 { Some(call.text(1)?) } else { search.statuses };
    let statuses: Vec<_> = statuses.unwrap_or("passing").split(',').map(str::trim).collect();
    let is_known =
        |word: &&str| CheckStatus::words().chain(["any", "maintenance"]).any(|it| it == *word);
    if !statuses.iter().all(is_known) {
        return Err("a status must be any, passing, warning or critical".to_owned());
    }
    let mut found = search.instances(call, Outlook::Global)?;
    found.retain(|it| {
        statuses.iter().any(|word| ["any", it.health.word()].contains(word))
            && search.datacenter.is_none_or(|name| name == it.node.datacenter)
    });
    let endpoint = |(tag, (address, port)): (&String, &(String, u16))| {
        let fields = [("Address", text(address)), ("Port", Value::Int((*port).into()))];
        (tag.clone(), call.record(fields))
    };
    let describe = |it: &Listing| {
        let weights = [("Passing", it.weights.passing), ("Warning", it.weights.warning)];
        let own = [
            ("Node", text(&it.node.name)),
            ("NodeID", text(it.node.id.to_string())),
            ("NodeAddress", text(&it.node.address)),
            ("NodeTaggedAddresses", tagged_addresses(&it.node)),
            ("NodeMeta", texts(&it.node.meta)),
            ("ServiceMeta", texts(&it.meta)),
            ("ServiceTaggedAddresses", map(it.tagged_endpoints.iter().map(endpoint))),
            ("Status", text(it.health.word())),
            ("Weights", call.record(weights.map(|(key, n)| (key, Value::Int(n.into()))))),
        ];
        call.record(common(it).into_iter().chain(own))
    };
    Ok(list(found.into_iter().map(describe)))
}

/// `nomadService COUNT KEY NAME` picks a few, and the same few for the same key.
fn nomad_service(call: &Call) -> Result {
    let mut found = match call.arguments.len() {
        2 => return Err("it takes a name, or a number, a key and a name".to_owned()),
        count => Search::of(call, count - 1)?.instances(call, own_namespace(call))?,
    };
    if call.arguments.len() == 3 {
        found = model::choose(found, |it| &it.id, call.count(0)?, call.text(1)?);
    }
    let describe = |it: &Listing| {
        let own = [
            ("Node", text(it.node.id.to_string())),
            ("Datacenter", text(&it.node.datacenter)),
            ("JobID", text(it.job.as_str())),
            ("AllocID", text(it.alloc.to_string())),
        ];
        call.record(common(it).into_iter().chain(own))
    };
    Ok(list(found.into_iter().map(describe)))
}

type TagsByName<'a> = BTreeMap<&'a String, BTreeSet<&'a String>>;

fn services(call: &Call) -> Result {
    let Some(datacenter) = Search::of(call, 0)?.datacenter else {
        return Ok(outlines(call, &names(call, Outlook::Global)?));
    };
    let mut found = TagsByName::new();
    for node in nodes(call)?.iter().filter(|node| node.datacenter == datacenter) {
        for instance in listings(call, &Query::InstancesOn(node.id))? {
            found.entry(&instance.name).or_default().extend(&instance.tags);
        }
    }
    Ok(outlines(call, &found))
}

fn names<'a>(call: &Call<'a>, outlook: Outlook) -> Result<TagsByName<'a>> {
    let Some(Answer::Services(found)) = ask(call, &Query::Services(outlook))? else {
        return Ok(TagsByName::new());
    };
    call.run.spend(found.len() * 16 * value::OVERHEAD)?;
    Ok(found.iter().map(|(name, tags)| (name, tags.iter().collect())).collect())
}

fn outlines(call: &Call, services: &TagsByName) -> Value {
    list(services.iter().map(|(name, tags)| {
        call.record([("Name", text(name)), ("Tags", list(tags.iter().map(text)))])
    }))
}

/// With no name, the one that the task runs on.
fn node(call: &Call) -> Result {
    let own = (call.run.inputs.env)("node.unique.id").unwrap_or_default();
    let Search { name, datacenter, .. } = Search::of(call, 0)?;
    let name = if name.is_empty() { &own } else { name };
    let is_it = |node: &&NodeListing| {
        (node.name == name || node.id.to_string() == name)
            && datacenter.is_none_or(|wanted| wanted == node.datacenter)
    };
    let Some(node) = nodes(call)?.iter().find(is_it) else { return Ok(Value::Nil) };
    let describe = |it: &Listing| {
        let own = [
            ("Service", text(&it.name)),
            ("Meta", texts(&it.meta)),
            ("EnableTagOverride", Value::Bool(false)),
        ];
        call.record(common(it).into_iter().chain(own))
    };
    let services = list(listings(call, &Query::InstancesOn(node.id))?.map(describe));
    Ok(call.record([("Node", node_value(call, node)), ("Services", services)]))
}

fn common(it: &Listing) -> [(&'static str, Value); 5] {
    let tags: BTreeSet<_> = it.tags.iter().collect();
    [
        ("ID", text(&it.id)),
        ("Name", text(&it.name)),
        ("Address", text(&it.address)),
        ("Port", Value::Int(it.port.into())),
        ("Tags", list(tags.into_iter().map(text))),
    ]
}

fn node_value(call: &Call, node: &NodeListing) -> Value {
    call.record([
        ("ID", text(node.id.to_string())),
        ("Node", text(&node.name)),
        ("Address", text(&node.address)),
        ("Datacenter", text(&node.datacenter)),
        ("TaggedAddresses", tagged_addresses(node)),
        ("Meta", texts(&node.meta)),
    ])
}

fn tagged_addresses(node: &NodeListing) -> Value {
    map(["lan", "wan"].map(|kind| (kind, text(&node.address))))
}

fn texts(entries: &BTreeMap<String, String>) -> Value {
    map(entries.iter().map(|(key, value)| (key.as_str(), text(value))))
}

/// Groups by several keys, joined by `_`. One that ends in `|int` is padded, so that it sorts.
fn by_meta(call: &Call) -> Result {
    let keys = call.text(0)?;
    group(call, call.list(1)?, |service| {
        let part = |key: &str| {
            let (key, is_number) = key.strip_suffix("|int").map_or((key, false), |it| (it, true));
            let found = service.field("ServiceMeta").and_then(|meta| meta.field(key)?.as_str());
            match found.filter(|found| !found.is_empty()) {
                found if is_number => format!("{:0>5}", found.unwrap_or("0")),
                found => found.map_or_else(|| format!("_no_{key}_"), str::to_owned),
            }
        };
        vec![keys.split(',').map(part).collect::<Vec<_>>().join("_")]
    })
}

fn group(call: &Call, items: &[Value], names: impl Fn(&Value) -> Vec<String>) -> Result {
    let mut groups: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for item in items {
        for name in names(item) {
            call.run.spend(name.len() + value::OVERHEAD)?;
            groups.entry(name).or_default().push(item.clone());
        }
    }
    Ok(map(groups.into_iter().map(|(name, items)| (name, list(items)))))
}
