//! Reads the keys of a `config` block, which has no schema until its driver is known.

use std::collections::BTreeMap;

use model::{Capability, Text};
use serde_json::Value;

use crate::convert::field::Field;
use crate::job::Object;

/// Remembers which keys were asked for, so that any other is reported.
pub(super) struct Keys<'a> {
    object: &'a Object,
    pub at: Field<'a>,
    asked: Vec<&'static str>,
    required: Vec<&'static str>,
}

impl<'a> Keys<'a> {
    pub(super) fn new(object: &'a Object, at: Field<'a>) -> Self {
        Self { object, at, asked: Vec::new(), required: Vec::new() }
    }

    fn take(&mut self, key: &'static str) -> Option<(&'a Value, Field<'a>)> {
        self.asked.push(key);
        self.object.get(key).filter(|value| !value.is_null()).map(|value| (value, self.at.key(key)))
    }

    pub(super) fn refuse(&mut self, key: &'static str, cure: &str) {
        if let Some((_, at)) = self.take(key) {
            at.refuse(&format!("`{key}`"), cure);
        }
    }

    pub(super) fn scalar(&mut self, key: &'static str) -> Option<(String, Field<'a>)> {
        let (value, at) = self.take(key)?;
        Some((as_text(key, value, &at)?, at)).filter(|(text, _)| !text.is_empty())
    }

    pub(super) fn text(&mut self, key: &'static str) -> Option<Text> {
        self.scalar(key).map(|(text, at)| at.text(&text))
    }

    pub(super) fn required(&mut self, key: &'static str) -> Text {
        self.required.push(key);
        self.text(key).unwrap_or_default()
    }

    pub(super) fn switch(&mut self, key: &'static str) -> bool {
        self.scalar(key).is_some_and(|(text, at)| {
            let wrong = |_| at.error(format!("`{key}` must be true or false, not {text:?}"), None);
            text.parse().map_err(wrong).unwrap_or(false)
        })
    }

    /// 0 if it is not given.
    pub(super) fn number<N>(&mut self, key: &'static str, most: N) -> N
    where
        N: TryFrom<i64> + PartialOrd + std::fmt::Display + Copy + Default,
    {
        let Some((text, at)) = self.scalar(key) else { return N::default() };
        let wrong = |_| at.error(format!("`{key}` must be a whole number, not {text:?}"), None);
        at.number(key, text.parse().map_err(wrong).unwrap_or(0), N::default()..=most)
    }

    pub(super) fn texts(&mut self, key: &'static str) -> Vec<Text> {
        self.list(key, |text, at| Some(at.text(text)))
    }

    pub(super) fn capabilities(&mut self, key: &'static str) -> Vec<Capability> {
        self.list(key, |name, at| {
            Capability::from_name(name).or_else(|| {
                let bare = name.to_lowercase();
                at.unknown("capability", bare.trim_start_matches("cap_"), Capability::names());
                None
            })
        })
    }

    pub(super) fn list<T>(
        &mut self,
        key: &'static str,
        read: impl Fn(&str, &Field) -> Option<T>,
    ) -> Vec<T> {
        let Some((value, at)) = self.take(key) else { return Vec::new() };
        let Some(items) = value.as_array() else {
            at.error(format!("`{key}` must be a list"), format!("Write `{key} = [...]`."));
            return Vec::new();
        };
        let item = |(position, value)| {
            let at = at.item(position);
            read(&as_text(key, value, &at)?, &at)
        };
        items.iter().enumerate().filter_map(item).collect()
    }

    /// Blocks of free keys, merged.
    pub(super) fn map(&mut self, key: &'static str) -> BTreeMap<String, Text> {
        let mut map = BTreeMap::new();
        for (object, at) in self.objects(key) {
            for (name, value) in object.iter().filter(|(_, value)| !value.is_null()) {
                let at = at.key(name);
                map.extend(as_text(name, value, &at).map(|text| (name.clone(), at.text(&text))));
            }
        }
        map
    }

    pub(super) fn blocks<T>(&mut self, key: &'static str, read: impl Fn(&mut Self) -> T) -> Vec<T> {
        let block = |(object, at)| {
            let mut keys = Self::new(object, at);
            let found = read(&mut keys);
            keys.finish(&format!("`{key}`"), |missing| format!("`{key}` needs `{missing}`"));
            found
        };
        self.objects(key).into_iter().map(block).collect()
    }

    pub(super) fn block<T>(
        &mut self,
        key: &'static str,
        read: impl Fn(&mut Self) -> T,
    ) -> Option<T> {
        let all = self.blocks(key, read);
        if all.len() > 1 {
            let help = "Merge the blocks.".to_owned();
            self.at.key(key).item(1).error(format!("there can be only one `{key}`"), help);
        }
        all.into_iter().next()
    }

    fn objects(&mut self, key: &'static str) -> Vec<(&'a Object, Field<'a>)> {
        self.take(key).map(|(value, at)| objects(key, value, at)).unwrap_or_default()
    }

    /// Reports the keys that nobody asked for, and those that are missing and not just misspelt.
    pub(super) fn finish(self, block: &str, lack: impl Fn(&str) -> String) {
        let unknown = || self.object.keys().filter(|key| !self.asked.contains(&key.as_str()));
        for key in unknown() {
            self.at.key(key).unknown(&format!("{block} key"), key, self.asked.iter().copied());
        }
        for key in &self.required {
            let is_misspelt = unknown().any(|it| diagnostic::did_you_mean(it, [*key]).is_some());
            if !is_misspelt && self.object.get(*key).is_none_or(|it| it.is_null() || it == "") {
                self.at.error(lack(key), None);
            }
        }
    }
}

/// A block is an object in a list, or, from a program, the object alone.
pub(in crate::convert) fn objects<'v, 'a>(
    key: &str,
    value: &'v Value,
    at: Field<'a>,
) -> Vec<(&'v Object, Field<'a>)> {
    let all = match value.as_array() {
        Some(items) => items.iter().enumerate().map(|(n, item)| (item, at.item(n))).collect(),
        None => vec![(value, at)],
    };
    let object = |(value, at): (&'v Value, Field<'a>)| {
        if !value.is_object() {
            at.error(format!("`{key}` must be a block"), format!("Write `{key} {{ ... }}`."));
        }
        Some((value.as_object()?, at))
    };
    all.into_iter().filter_map(object).collect()
}

/// Numbers and booleans stand for their text, as in HCL.
pub(in crate::convert) fn as_text(key: &str, value: &Value, at: &Field) -> Option<String> {
    let found = match value {
        Value::String(text) => return Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => return Some(value.to_string()),
        Value::Null => "null",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    };
    at.error(format!("`{key}` takes text here, not {found}"), None);
    None
}
