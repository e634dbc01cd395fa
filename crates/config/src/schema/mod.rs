//! Every key that Nomad 1.11 accepts, and what becomes of it here.

mod agent;
mod client;
mod plugins;
mod server;

pub(crate) use agent::AGENT;
pub(crate) use plugins::plugin;

/// The longest label, and the longest key of a map with the names of the blocks around it.
pub(crate) const MAX_KEY_BYTES: usize = 512;

const NO_GOSSIP: &str = "Bowline's servers find each other, and choose a leader, through etcd";
const NO_VOLUMES: &str = "Bowline has no dynamic volumes; use host_volume blocks";
const ENTERPRISE: &str = "it belongs to Nomad Enterprise";

/// Keys of one block that are treated alike.
pub(crate) struct Rule {
    /// Separated by white space.
    names: &'static str,
    pub shape: Shape,
    /// Why they have no effect. Each gives one warning.
    pub unused: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Text,
    Bool,
    /// A boolean that is on by default, so that `false` overrides.
    Toggle,
    Number,
    List,
    /// Free keys, with text values.
    Map,
    /// Not looked at.
    Any,
    Block(&'static [Rule]),
    /// A block that is stored as `true`, since what counts is that it is there.
    Noted(&'static [Rule]),
    /// Labelled blocks, of which only the keys are checked.
    Named(&'static [Rule]),
    HostNetworks(&'static [Rule]),
    HostVolumes(&'static [Rule]),
    Plugins,
}

impl Shape {
    pub(crate) fn is_value(self) -> bool {
        matches!(self, Self::Text | Self::Bool | Self::Toggle | Self::Number | Self::List)
    }
}

const fn keys(names: &'static str, shape: Shape) -> Rule {
    Rule { names, shape, unused: None }
}

const fn block(names: &'static str, rules: &'static [Rule]) -> Rule {
    keys(names, Shape::Block(rules))
}

/// Keys that need no warning of their own: their block has one, or Bowline does as they say anyway.
const fn known(names: &'static str) -> Rule {
    keys(names, Shape::Any)
}

impl Rule {
    const fn unused(self, why: &'static str) -> Self {
        Self { unused: Some(why), ..self }
    }
}

/// In any letter case, as in Nomad.
pub(crate) fn find(rules: &'static [Rule], key: &str) -> Option<(&'static str, &'static Rule)> {
    rules.iter().find_map(|rule| {
        let name = rule.names.split_whitespace().find(|name| name.eq_ignore_ascii_case(key))?;
        Some((name, rule))
    })
}

pub(crate) fn names(rules: &'static [Rule]) -> impl Iterator<Item = &'static str> {
    rules.iter().flat_map(|rule| rule.names.split_whitespace())
}

/// Where a key that is spelt well but put in the wrong block belongs.
pub(crate) fn home_of(key: &str) -> Option<String> {
    [("at the top level", AGENT), ("in client", client::CLIENT), ("in server", server::SERVER)]
        .into_iter()
        .find(|(_, rules)| find(rules, key).is_some())
        .map(|(home, _)| format!("There is a key of that name {home}."))
}
