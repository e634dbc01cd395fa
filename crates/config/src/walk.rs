//! Checks one file against the schema, and merges it over the files before it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use diagnostic::did_you_mean;
use hcl1::{Data, Item, Node};

use crate::merged::{Merged, Setting, Value, parse_bool, parse_number};
use crate::origin::{Origin, Source};
use crate::report::Report;
use crate::schema::{self, Rule, Shape};

pub(crate) fn merge_file(
    source: &Arc<Source>,
    items: &[Item],
    merged: &mut Merged,
    report: &mut Report,
) {
    Walk { source, report }.block("", schema::AGENT, items, merged);
}

struct Walk<'a> {
    source: &'a Arc<Source>,
    report: &'a mut Report,
}

/// One block of a kind that has a label.
struct Named<'a> {
    label: &'a str,
    span: Range<usize>,
    bodies: Vec<&'a [Item]>,
}

impl Walk<'_> {
    fn origin(&self, span: &Range<usize>) -> Origin {
        Origin::File(self.source.clone(), span.clone())
    }

    fn error(&mut self, span: &Range<usize>, message: String) {
        let origin = self.origin(span);
        self.report.error(|| origin.error(message));
    }

    fn block(&mut self, path: &str, rules: &'static [Rule], items: &[Item], merged: &mut Merged) {
        let mut seen = BTreeMap::new();
        for item in items {
            let origin = self.origin(&item.key_span);
            let Some((name, rule)) = schema::find(rules, &item.key) else {
                self.report.error(|| {
                    let within = if path.is_empty() {
                        "at the top level".into()
                    } else {
                        format!("in {path}")
                    };
                    let help = (path.is_empty() && item.key == "job")
                        .then(|| {
                            "A job's file goes to \"bowline job validate\" and \"job run\".".into()
                        })
                        .or_else(|| did_you_mean(&item.key, schema::names(rules)))
                        .or_else(|| schema::home_of(&item.key));
                    origin.error(format!("unknown key {:?} {within}", item.key)).help(help)
                });
                continue;
            };
            let key = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
            if let Some(why) = rule.unused {
                self.report.unused(&key, why, &origin, None);
            }
            if rule.shape.is_value()
                && let Some(first) = seen.insert(name, origin.clone())
            {
                self.report.error(|| origin.error(format!("{key} is already set, at {first}")));
            } else if !matches!(item.value.data, Data::Null) {
                if matches!(rule.shape, Shape::Noted(_)) {
                    merged.values.insert(key.clone(), Setting { value: Value::Bool(true), origin });
                }
                self.entry(&key, rule.shape, &item.value, merged);
            }
        }
    }

    fn entry(&mut self, key: &str, shape: Shape, node: &Node, merged: &mut Merged) {
        match shape {
            Shape::Any => {}
            Shape::Text | Shape::Bool | Shape::Toggle | Shape::Number | Shape::List => {
                match value(shape, node) {
                    Ok(value) => self.set(key, shape, value, node, merged),
                    Err(wanted) => self.error(&node.span, format!("{key} must be {wanted}")),
                }
            }
            Shape::Map => self.map(key, node, merged),
            Shape::Block(rules) | Shape::Noted(rules) => {
                for items in self.bodies(key, node) {
                    merged.blocks.insert(key.to_owned(), self.origin(&node.span));
                    self.block(key, rules, items, merged);
                }
            }
            Shape::Named(rules) => {
                for named in self.named(key, node) {
                    self.section(key, rules, &named);
                }
            }
            Shape::HostNetworks(rules) => {
                for named in self.named(key, node) {
                    let section = self.section(key, rules, &named);
                    merged.host_networks.push((named.label.to_owned(), section));
                }
            }
            Shape::HostVolumes(rules) => {
                for named in self.named(key, node) {
                    let key = format!("{key} {:?}", named.label);
                    let section = self.section(&key, rules, &named);
                    self.replace_whole(&key, section, &named, merged);
                    merged.host_volumes.insert(named.label.to_owned(), self.origin(&named.span));
                }
            }
            Shape::Plugins => {
                for named in self.named(key, node) {
                    self.plugin(&named, merged);
                }
            }
        }
    }

    fn set(&mut self, key: &str, shape: Shape, value: Value, node: &Node, merged: &mut Merged) {
        let origin = self.origin(&node.span);
        let earlier = merged.values.get(key).filter(|earlier| !earlier.value.is_empty());
        match earlier {
            Some(earlier) if value.is_empty() && !matches!(shape, Shape::Toggle) => {
                self.report.warn(|| {
                    let message = format!("{key} keeps the value given at {}", earlier.origin);
                    origin.warning(message).help(
                        "As in Nomad, false, 0 and \"\" do not override. Remove the earlier setting."
                            .to_owned(),
                    )
                });
            }
            _ if value == Value::Text(String::new()) => {}
            _ => drop(merged.values.insert(key.to_owned(), Setting { value, origin })),
        }
    }

    /// Nested maps give dotted keys.
    fn map(&mut self, path: &str, node: &Node, merged: &mut Merged) {
        for item in self.bodies(path, node).into_iter().flatten() {
            let key = format!("{path}.{}", item.key);
            match &item.value.data {
                _ if item.key.is_empty() || key.len() > schema::MAX_KEY_BYTES => {
                    let most = schema::MAX_KEY_BYTES;
                    self.error(&item.key_span, format!("a key must have 1 to {most} bytes"));
                }
                Data::Null => {}
                Data::Scalar(text) => {
                    let (value, origin) = (Value::Text(text.clone()), self.origin(&item.key_span));
                    merged.values.insert(key, Setting { value, origin });
                }
                _ if bodies(&item.value).is_some() => self.map(&key, &item.value, merged),
                _ => self.error(&item.value.span, format!("{key:?} must be a string, not a list")),
            }
        }
    }

    fn section(&mut self, key: &str, rules: &'static [Rule], named: &Named) -> Merged {
        let mut section = Merged::default();
        for items in &named.bodies {
            self.block(key, rules, items, &mut section);
        }
        section
    }

    fn plugin(&mut self, named: &Named, merged: &mut Merged) {
        let (label, origin) = (named.label, self.origin(&named.span));
        let key = format!("plugin {label:?}");
        let (rules, unused) = schema::plugin(label);
        let slip =
            did_you_mean(label, ["raw_exec", "docker"].into_iter().filter(|it| *it != label));
        if slip.is_some() {
            return self.report.error(|| origin.error(format!("unknown {key}")).help(slip));
        }
        let section = self.section(&key, rules, named);
        if let Some(why) = unused {
            return self.report.unused(&key, why, &origin, did_you_mean(label, ["exec"]));
        }
        self.replace_whole(&key, section, named, merged);
    }

    /// As in Nomad, a plugin's or a volume's block replaces any earlier one of its name whole.
    fn replace_whole(&mut self, key: &str, section: Merged, named: &Named, merged: &mut Merged) {
        let origin = self.origin(&named.span);
        let earlier: Vec<_> = merged.under(key).map(|(name, _)| format!("{key}.{name}")).collect();
        for name in earlier.iter().filter(|name| !section.values.contains_key(*name)) {
            if let Some(lost) = merged.values.remove(name) {
                let why = format!("the block at {origin} replaces this one whole");
                self.report.unused(name, &why, &lost.origin, None);
            }
        }
        merged.values.extend(section.values);
    }

    fn bodies<'a>(&mut self, key: &str, node: &'a Node) -> Vec<&'a [Item]> {
        bodies(node).unwrap_or_else(|| {
            self.error(&node.span, format!("{key} must be a block, in braces"));
            Vec::new()
        })
    }

    /// Reads `kind "label" { }`, which JSON nests, or `kind { name = "label" }`.
    fn named<'a>(&mut self, key: &str, node: &'a Node) -> Vec<Named<'a>> {
        let mut all = Vec::new();
        for items in self.bodies(key, node) {
            let by_name = items.iter().find_map(|item| match &item.value.data {
                Data::Scalar(label) if item.key.eq_ignore_ascii_case("name") => {
                    Some(vec![Named { label, span: item.value.span.clone(), bodies: vec![items] }])
                }
                _ => None,
            });
            let labelled = |item: &'a Item| {
                let (label, span) = (&item.key, item.key_span.clone());
                Some(Named { label, span, bodies: bodies(&item.value)? })
            };
            match by_name.or_else(|| items.iter().map(labelled).collect()) {
                Some(found) if !found.is_empty() && found.iter().all(|it| !it.label.is_empty()) => {
                    all.extend(found);
                }
                _ => {
                    let kind = key.rsplit('.').next().unwrap_or(key);
                    self.error(
                        &node.span,
                        format!("{key} needs a name: {kind} \"NAME\" {{ ... }}"),
                    );
                }
            }
        }
        if let Some(long) = all.iter().find(|named| named.label.len() > schema::MAX_KEY_BYTES) {
            let most = schema::MAX_KEY_BYTES;
            self.error(&long.span, format!("this name is longer than the limit of {most} bytes"));
            all.clear();
        }
        all
    }
}

/// JSON may write a block as a list of objects.
fn bodies(node: &Node) -> Option<Vec<&[Item]>> {
    fn object(node: &Node) -> Option<&[Item]> {
        if let Data::Object(items) = &node.data { Some(items) } else { None }
    }
    match &node.data {
        Data::List(nodes) => nodes.iter().map(object).collect(),
        _ => object(node).map(|items| vec![items]),
    }
}

/// The value, or what it should have been.
fn value(shape: Shape, node: &Node) -> Result<Value, &'static str> {
    let scalar =
        |node: &Node| if let Data::Scalar(text) = &node.data { Some(text.clone()) } else { None };
    let text = scalar(node);
    match shape {
        Shape::Bool | Shape::Toggle => {
            text.as_deref().and_then(parse_bool).map(Value::Bool).ok_or("true or false")
        }
        Shape::Number => {
            let number = text.as_deref().and_then(parse_number);
            number.map(Value::Number).ok_or("a whole number, 0 or more")
        }
        Shape::List => {
            let Data::List(nodes) = &node.data else { return Err("a list, in square brackets") };
            nodes
                .iter()
                .map(scalar)
                .collect::<Option<_>>()
                .map(Value::List)
                .ok_or("a list of strings")
        }
        _ => text.map(Value::Text).ok_or("a string"),
    }
}
