//! A job's JSON as the fields and nested blocks that a diff shows.
//!
//! It walks whatever the JSON holds, so a new job field is in the diff without being named here.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::job::Object;
use crate::view::{DiffType, FieldDiff, ObjectDiff};

/// Maps whose keys are the user's, shown as `Env[KEY]`.
const USER_MAPS: [&str; 3] = ["Meta", "Env", "Args"];

/// Lists of blocks, and what one of their items is called.
const ITEM_NAMES: [(&str, &str); 11] = [
    ("Constraints", "Constraint"),
    ("Affinities", "Affinity"),
    ("Spreads", "Spread"),
    ("Networks", "Network"),
    ("ReservedPorts", "Static Port"),
    ("DynamicPorts", "Dynamic Port"),
    ("Services", "Service"),
    ("Checks", "Check"),
    ("Templates", "Template"),
    ("Artifacts", "Artifact"),
    ("VolumeMounts", "VolumeMount"),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Block {
    name: String,
    /// Tells it from others of its kind: a label, or else all that it holds.
    identity: String,
    /// Name, identity and value. The items of a set share a name.
    fields: Vec<(String, String, String)>,
    blocks: Vec<Block>,
}

impl Block {
    /// All of `object` but the keys in `except`.
    pub(super) fn of(name: &str, object: &Object, except: &[&str]) -> Self {
        let mut block = Self { name: name.to_owned(), ..Self::default() };
        for (key, value) in object.iter().filter(|(key, _)| !except.contains(&key.as_str())) {
            block.add(key, value);
        }
        block
    }

    fn add(&mut self, key: &str, value: &Value) {
        match value {
            Value::Object(_) if USER_MAPS.contains(&key) => self.flatten(key, value),
            Value::Object(config) if key == "Config" => {
                let mut block = Self { name: key.to_owned(), ..Self::default() };
                config.iter().for_each(|(key, value)| block.flatten(key, value));
                self.blocks.push(block);
            }
            Value::Object(object) => self.blocks.push(Self::of(key, object, &[])),
            Value::Array(items) if items.iter().all(Value::is_object) => {
                self.blocks.extend(items.iter().filter_map(|item| Self::item(key, item)));
            }
            // The order of arguments and of resolvers matters, which a set would hide.
            Value::Array(_) if key == "Args" => self.flatten(key, value),
            Value::Array(items) if self.name == "DNS" => {
                let joined = items.iter().map(text).collect::<Vec<_>>().join(",");
                self.flatten(key, &joined.into());
            }
            Value::Array(items) => {
                let fields = items.iter().map(|item| (key.to_owned(), text(item), text(item)));
                self.blocks.push(Self {
                    name: key.to_owned(),
                    fields: fields.collect(),
                    ..Self::default()
                });
            }
            Value::String(unset) if unset.is_empty() => {}
            scalar => self.flatten(key, scalar),
        }
    }

    fn item(list: &str, item: &Value) -> Option<Self> {
        let name = ITEM_NAMES.iter().find(|(key, _)| *key == list).map_or(list, |(_, name)| name);
        let identity = match ["Label", "Name", "DestPath"].iter().find_map(|key| item.get(key)) {
            Some(label) => text(label),
            None if name == "Network" => String::new(),
            None => item.to_string(),
        };
        let unused: &[_] = if name == "Dynamic Port" { &["Value", "IgnoreCollision"] } else { &[] };
        Some(Self { identity, ..Self::of(name, item.as_object()?, unused) })
    }

    fn flatten(&mut self, name: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::Array(items) => {
                for (position, item) in items.iter().enumerate() {
                    self.flatten(&format!("{name}[{position}]"), item);
                }
            }
            Value::Object(map) => {
                map.iter().for_each(|(key, item)| self.flatten(&format!("{name}[{key}]"), item));
            }
            scalar => self.fields.push((name.to_owned(), String::new(), text(scalar))),
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn kind_of<T: PartialEq>(old: Option<&T>, new: Option<&T>) -> DiffType {
    match (old, new) {
        _ if old == new => DiffType::None,
        (None, _) => DiffType::Added,
        (_, None) => DiffType::Deleted,
        _ => DiffType::Edited,
    }
}

/// The items of both lists, matched by key and in its order. Those that share a key, as checks with
/// no name do, are matched in turn.
pub(super) fn pair_up<'a, T, K: Ord + Copy>(
    old: &'a [T],
    new: &'a [T],
    key: impl Fn(&'a T) -> K,
) -> Vec<(K, Option<&'a T>, Option<&'a T>)> {
    let mut by_key = BTreeMap::<K, (Vec<_>, Vec<_>)>::new();
    old.iter().for_each(|item| by_key.entry(key(item)).or_default().0.push(item));
    new.iter().for_each(|item| by_key.entry(key(item)).or_default().1.push(item));
    let mut pairs = Vec::new();
    for (key, (old, new)) in by_key {
        let turns = 0..old.len().max(new.len());
        pairs.extend(turns.map(|turn| (key, old.get(turn).copied(), new.get(turn).copied())));
    }
    pairs
}

/// Every field, changed or not, and the nested blocks that changed.
pub(super) fn compare(old: Option<&Block>, new: Option<&Block>) -> ObjectDiff {
    let empty = Block::default();
    let (before, after) = (old.unwrap_or(&empty), new.unwrap_or(&empty));
    let value = |field: Option<&(_, _, String)>| field.map(|(_, _, value)| value.clone());
    let fields = pair_up(&before.fields, &after.fields, |(name, identity, _)| (name, identity));
    let fields = fields.into_iter().map(|((name, _), old, new)| FieldDiff {
        r#type: kind_of(old, new),
        name: name.clone(),
        old: value(old).unwrap_or_default(),
        new: value(new).unwrap_or_default(),
        annotations: Vec::new(),
    });
    let blocks = pair_up(&before.blocks, &after.blocks, |block| (&block.name, &block.identity));
    let objects = blocks.into_iter().map(|(_, old, new)| compare(old, new));
    let mut diff = ObjectDiff {
        r#type: kind_of(old, new),
        name: new.unwrap_or(before).name.clone(),
        fields: fields.collect(),
        objects: objects.filter(|object| object.r#type != DiffType::None).collect(),
    };
    // Items that only changed places are no change.
    let is_same =
        diff.objects.is_empty() && diff.fields.iter().all(|it| it.r#type == DiffType::None);
    if diff.r#type == DiffType::Edited && is_same {
        diff.r#type = DiffType::None;
    }
    diff
}
