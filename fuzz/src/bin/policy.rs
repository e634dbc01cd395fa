//! An access control policy, and so the syntax of agent files too.

#![no_main]

use acl::{Capability, Level, PoolCapability, VariableCapability};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match acl::read("policy", text) {
        Ok(acl::Policy { rules, warnings }) => {
            warnings.iter().for_each(|warning| drop(warning.to_string()));
            let name = text.lines().last().unwrap_or_default();
            let reads = rules.namespace(name, Capability::ReadJob);
            assert!(!reads || rules.some_namespace(Capability::ReadJob));
            assert!(!rules.every_key(name, Level::Read) || rules.key(name, Level::Read));
            rules.variable(name, name, VariableCapability::Read);
            rules.node_pool(name, PoolCapability::Read);
            rules.host_volume(name, Level::Write);
        }
        Err(error) => drop(error.to_string()),
    }
});
