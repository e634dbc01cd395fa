//! The parameters of a source's address, from which ours are taken out.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// Each parameter's name, and the parameter as written: a signature may depend on its spelling.
pub(super) struct Query(Vec<(String, String)>);

impl Query {
    pub(super) fn new(text: &str, options: &BTreeMap<String, String>) -> Self {
        let name = |pair: &str| pair.split('=').next().unwrap_or_default().to_owned();
        let written =
            text.split('&').filter(|it| !it.is_empty()).map(|it| (name(it), it.to_owned()));
        let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let added = options
            .iter()
            .map(|(key, it)| (key.clone(), format!("{}={}", encode(key), encode(it))));
        Self(written.filter(|(name, _)| !options.contains_key(name)).chain(added).collect())
    }

    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        let (_, pair) = self.0.extract_if(.., |(key, _)| key == name).last()?;
        let value = percent_decode_str(pair.split_once('=')?.1).decode_utf8_lossy();
        Some(value.into_owned()).filter(|value| !value.is_empty())
    }

    /// The name of one that has not been taken.
    pub(super) fn first_left(&self) -> Option<&str> {
        self.0.first().map(|(name, _)| name.as_str())
    }

    pub(super) fn rest(&self) -> String {
        let pairs: Vec<_> = self.0.iter().map(|(_, pair)| pair.as_str()).collect();
        if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&")) }
    }
}
