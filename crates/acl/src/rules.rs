//! What one or several policies permit.

use std::collections::{BTreeMap, BTreeSet};

use crate::pattern::Fit;
use crate::vocabulary::Operating;
use crate::{Capability, Level, PoolCapability, VariableCapability};

/// What the rules with one label say together.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grant<C> {
    pub is_denied: bool,
    pub granted: BTreeSet<C>,
}

impl<C> Default for Grant<C> {
    fn default() -> Self {
        Self { is_denied: false, granted: BTreeSet::new() }
    }
}

impl<C: Ord + Copy> Grant<C> {
    pub(crate) fn add(&mut self, other: &Self) {
        self.is_denied |= other.is_denied;
        self.granted.extend(&other.granted);
    }

    fn allows(&self, wanted: C) -> bool {
        !self.is_denied && self.granted.contains(&wanted)
    }
}

pub(crate) type Labelled<C> = BTreeMap<String, Grant<C>>;

/// The default permits nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub(crate) namespaces: Labelled<Capability>,
    /// By the namespace's label, and then the path's.
    pub(crate) variables: BTreeMap<String, Labelled<VariableCapability>>,
    pub(crate) node_pools: Labelled<PoolCapability>,
    pub(crate) host_volumes: Labelled<Level>,
    pub(crate) keys: Labelled<Level>,
    pub(crate) key_prefixes: Labelled<Level>,
    pub(crate) node: Grant<Level>,
    pub(crate) agent: Grant<Level>,
    pub(crate) operator: Grant<Operating>,
}

impl Rules {
    pub fn add(&mut self, other: &Self) {
        let Self {
            namespaces,
            variables,
            node_pools,
            host_volumes,
            keys,
            key_prefixes,
            node,
            agent,
            operator,
        } = other;
        add_all(&mut self.namespaces, namespaces);
        for (label, paths) in variables {
            add_all(self.variables.entry(label.clone()).or_default(), paths);
        }
        add_all(&mut self.node_pools, node_pools);
        add_all(&mut self.host_volumes, host_volumes);
        add_all(&mut self.keys, keys);
        add_all(&mut self.key_prefixes, key_prefixes);
        self.node.add(node);
        self.agent.add(agent);
        self.operator.add(operator);
    }

    pub fn namespace(&self, name: &str, wanted: Capability) -> bool {
        closest_pass(fitting(&self.namespaces, name), |grant| grant.allows(wanted))
    }

    pub fn some_namespace(&self, wanted: Capability) -> bool {
        self.namespaces.values().any(|grant| grant.allows(wanted))
    }

    /// Whether it has any capability there.
    pub fn knows_namespace(&self, name: &str) -> bool {
        let has_any = |grant: &Grant<_>| !grant.is_denied && !grant.granted.is_empty();
        closest_pass(fitting(&self.namespaces, name), has_any)
    }

    pub fn variable(&self, namespace: &str, path: &str, wanted: VariableCapability) -> bool {
        let all = fitting(&self.variables, namespace).flat_map(|(outer, paths)| {
            fitting(paths, path).map(move |(inner, grant)| (outer.and(inner), grant))
        });
        closest_pass(fitting(&self.namespaces, namespace), |grant| !grant.is_denied)
            && closest_pass(all, |grant| grant.allows(wanted))
    }

    pub fn node_pool(&self, name: &str, wanted: PoolCapability) -> bool {
        closest_pass(fitting(&self.node_pools, name), |grant| grant.allows(wanted))
    }

    pub fn some_node_pool(&self, wanted: PoolCapability) -> bool {
        self.node_pools.values().any(|grant| grant.allows(wanted))
    }

    pub fn host_volume(&self, name: &str, wanted: Level) -> bool {
        closest_pass(fitting(&self.host_volumes, name), |grant| grant.allows(wanted))
    }

    pub fn key(&self, key: &str, wanted: Level) -> bool {
        self.keys.get(key).or_else(|| self.longest_prefix(key)).is_some_and(|it| it.allows(wanted))
    }

    /// For every key that could start with `prefix`.
    pub fn every_key(&self, prefix: &str, wanted: Level) -> bool {
        self.longest_prefix(prefix).is_some_and(|grant| grant.allows(wanted))
            && self.key_rules_under(prefix).all(|grant| grant.allows(wanted))
    }

    pub fn some_key(&self, prefix: &str, wanted: Level) -> bool {
        let mut all = self.key_rules_under(prefix).chain(self.longest_prefix(prefix));
        all.any(|grant| grant.allows(wanted))
    }

    pub fn node(&self, wanted: Level) -> bool {
        self.node.allows(wanted)
    }

    pub fn agent(&self, wanted: Level) -> bool {
        self.agent.allows(wanted)
    }

    pub fn operator(&self, wanted: Level) -> bool {
        self.operator.allows(Operating::Level(wanted))
    }

    pub fn snapshot(&self) -> bool {
        self.operator.allows(Operating::SaveSnapshot)
    }

    fn longest_prefix(&self, key: &str) -> Option<&Grant<Level>> {
        // Of the prefixes of one key, the longer sorts later.
        self.key_prefixes.iter().rfind(|(prefix, _)| key.starts_with(*prefix)).map(|it| it.1)
    }

    fn key_rules_under(&self, prefix: &str) -> impl Iterator<Item = &Grant<Level>> {
        let all = self.keys.iter().chain(&self.key_prefixes);
        all.filter(move |(label, _)| label.starts_with(prefix)).map(|(_, grant)| grant)
    }
}

fn add_all<C: Ord + Copy>(ours: &mut Labelled<C>, theirs: &Labelled<C>) {
    for (label, grant) in theirs {
        ours.entry(label.clone()).or_default().add(grant);
    }
}

fn fitting<'a, T>(all: &'a BTreeMap<String, T>, name: &str) -> impl Iterator<Item = (Fit, &'a T)> {
    all.iter().filter_map(move |(pattern, value)| Some((Fit::of(pattern, name)?, value)))
}

/// Only the labels that fit best count, and all of those must agree.
fn closest_pass<T>(all: impl Iterator<Item = (Fit, T)>, passes: impl Fn(T) -> bool) -> bool {
    let verdicts = all.map(|(fit, grant)| (fit, !passes(grant)));
    verdicts.max().is_some_and(|(_, fails)| !fails)
}
