//! The settings of all files together, by dotted key.

use std::collections::BTreeMap;

use crate::origin::Origin;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Text(String),
    Bool(bool),
    Number(u64),
    List(Vec<String>),
}

impl Value {
    /// Nomad cannot tell these from a key that was left out.
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) => text.is_empty(),
            Self::Bool(on) => !on,
            Self::Number(number) => *number == 0,
            Self::List(_) => false,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Setting {
    pub value: Value,
    pub origin: Origin,
}

#[derive(Default)]
pub(crate) struct Merged {
    pub values: BTreeMap<String, Setting>,
    /// Each `host_network` block, by its label. They add up rather than merge.
    pub host_networks: Vec<(String, Merged)>,
    /// The label of each `host_volume` block. Its settings are under `client.host_volume "LABEL"`.
    pub host_volumes: BTreeMap<String, Origin>,
    /// Where each plain block was last opened, even an empty one.
    pub blocks: BTreeMap<String, Origin>,
}

impl Merged {
    /// The settings below `block`, without that prefix.
    pub(crate) fn under(&self, block: &str) -> impl Iterator<Item = (&str, &Setting)> {
        let prefix = format!("{block}.");
        let from = self.values.range(prefix.clone()..);
        from.map_while(move |(key, setting)| Some((key.strip_prefix(&prefix)?, setting)))
    }

    pub(crate) fn switch(&self, key: &str) -> Option<bool> {
        match self.values.get(key)?.value {
            Value::Bool(on) => Some(on),
            _ => None,
        }
    }

    pub(crate) fn is_on(&self, key: &str) -> bool {
        self.switch(key) == Some(true)
    }

    /// Zero counts as not given.
    pub(crate) fn number(&self, key: &str) -> Option<u64> {
        self.limit(key).filter(|number| *number > 0)
    }

    /// For a key whose default is not zero, and whose zero has a meaning.
    pub(crate) fn limit(&self, key: &str) -> Option<u64> {
        match self.values.get(key)?.value {
            Value::Number(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.values.get(key)?.text()
    }

    pub(crate) fn list(&self, key: &str) -> &[String] {
        self.given_list(key).unwrap_or_default()
    }

    /// For a key whose default is not the empty list.
    pub(crate) fn given_list(&self, key: &str) -> Option<&[String]> {
        match &self.values.get(key)?.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub(crate) fn origin(&self, key: &str) -> Option<&Origin> {
        self.values.get(key).map(|setting| &setting.origin).or_else(|| self.blocks.get(key))
    }
}

impl Setting {
    pub(crate) fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }
}

pub(crate) fn parse_bool(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Some(true),
        "false" | "f" | "0" => Some(false),
        _ => None,
    }
}

/// With Go's prefixes: `0x` for hexadecimal, and `0` for octal.
pub(crate) fn parse_number(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x', ..] => (&text[2..], 16),
        [b'0', _, ..] => (&text[1..], 8),
        _ => (&text[..], 10),
    };
    u64::from_str_radix(digits, radix).ok()
}
