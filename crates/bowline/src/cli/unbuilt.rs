//! Nomad's commands and flags that Bowline lacks, so that they are not taken for slips.

/// By parent command.
const COMMANDS: &[(&str, &str)] = &[
    (
        "",
        "fmt license login monitor \
         plugin quota recommendation scaling sentinel setup tls \
         ui volume",
    ),
    ("job", "scaling-events tag"),
    ("acl", "auth-method binding-rule role"),
    ("alloc", "pause"),
    ("server", "force-leave join"),
    ("operator", "api autopilot client-state debug gossip metrics raft root scheduler utilization"),
    ("operator snapshot", "inspect redact state"),
    ("node", "config identity intro meta"),
    ("node pool", "init"),
    ("service", "delete"),
    ("var", "init lock"),
    ("eval", "delete"),
    ("system", "reconcile"),
    ("deployment", "unblock"),
];

/// By command, without a leading `job`.
const FLAGS: &[(&str, &str)] = &[
    (
        "run",
        "consul-namespace eval-priority policy-override preserve-counts preserve-resources ui \
         vault-namespace",
    ),
    ("plan", "policy-override vault-namespace"),
    ("stop", "eval-priority global"),
    ("status", "t ui"),
    ("dispatch", "ui"),
    ("allocs", "t"),
    ("deployments", "all t"),
    ("history", "diff-tag t"),
    ("deployment list", "t"),
    ("deployment status", "t ui wait"),
    ("validate", "vault-namespace"),
    ("inspect", "t with-vars"),
    ("init", "connect list-templates template"),
    ("alloc status", "t ui"),
    ("node status", "allocs os t ui"),
    ("acl bootstrap", "t"),
    ("acl policy apply", "group job task"),
    ("acl policy list", "t"),
    ("acl policy self", "t"),
    ("acl token create", "role-id role-name t"),
    ("acl token update", "role-id role-name"),
    ("acl token list", "t"),
    ("alloc checks", "t"),
    ("service list", "t"),
    ("service info", "t"),
    ("var put", "template ui verbose"),
    ("var get", "template ui"),
    ("var list", "template ui"),
    ("eval status", "t ui"),
    ("eval list", "t ui"),
    (
        "agent",
        "acl-replication-token alloc-dir alloc-mounts-dir authoritative-region \
         bootstrap-expect consul-address dev-connect dev-consul dev-vault encrypt join \
         network-speed plugin-dir rejoin retry-interval retry-max state-dir \
         vault-address vault-enabled",
    ),
];

fn listed(table: &[(&str, &str)], key: &str, word: &str) -> bool {
    table.iter().any(|(each, words)| *each == key && words.split(' ').any(|known| known == word))
}

pub(super) fn is_command(parent: &str, name: &str) -> bool {
    listed(COMMANDS, parent, name)
}

pub(super) fn is_flag(command: &str, name: &str) -> bool {
    listed(FLAGS, command.trim_start_matches("job "), name)
}
