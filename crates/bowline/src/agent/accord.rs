//! The settings in which servers must agree, since whichever leads applies its own.

use std::collections::{BTreeMap, BTreeSet};

use api::view::Peer;
use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::Secret;
use config::Config;
use model::Verdict;

const SECRET: &str = "cluster_secret";

/// As the other servers are shown them.
pub(super) fn settings(config: &Config, secret: Option<&Secret>) -> BTreeMap<String, String> {
    let mark = secret.map(|secret| BASE64_STANDARD.encode(secret.derive(&[b"accord"])));
    let overlay = config.overlay.map(|it| format!("{} /{}", it.range, it.node_prefix));
    let allows = config.mesh.default_verdict == Verdict::Allow;
    let all = [
        (SECRET, mark.unwrap_or_default()),
        ("acl.enabled", config.access_control.map(|on| on.to_string()).unwrap_or_default()),
        ("server.overlay", overlay.unwrap_or_default()),
        ("server.default_intention_policy", if allows { "allow" } else { "deny" }.to_owned()),
    ];
    all.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

pub(super) fn warnings(me: &Peer, servers: &[Peer]) -> BTreeSet<String> {
    let warning = |(other, key): (&Peer, &str)| {
        let consequence = match key {
            SECRET => "a new one takes effect once every server has it",
            _ => "that of whichever leads applies, so give them the same",
        };
        format!("server {} has another {key} than this one; {consequence}", other.name)
    };
    differences(me, servers).map(warning).collect()
}

pub(super) fn share_a_secret(me: &Peer, servers: &[Peer]) -> bool {
    differences(me, servers).all(|(_, key)| key != SECRET)
}

/// A key that only one has is of another release, and no difference.
fn differences<'a>(me: &'a Peer, servers: &'a [Peer]) -> impl Iterator<Item = (&'a Peer, &'a str)> {
    servers.iter().flat_map(|other| {
        let differing = other
            .settings
            .iter()
            .filter(|(key, theirs)| me.settings.get(*key).is_some_and(|ours| ours != *theirs));
        differing.map(move |(key, _)| (other, key.as_str()))
    })
}
