//! The server's `overlay` block.

use crate::harness::{assert_one, config, errors, load};

fn block(body: &str) -> String {
    format!("server {{\n  overlay {{\n{body}\n  }}\n}}\n")
}

#[test]
fn it_is_off_unless_it_has_a_range() {
    assert_eq!(config("").overlay, None);
    for (more, prefix) in [("", 24), ("node_prefix = 26", 26)] {
        let found = config(&block(&format!("cidr = \"10.208.0.0/16\"\n{more}"))).overlay.unwrap();
        assert_eq!((found.range.to_string(), found.node_prefix), ("10.208.0.0/16".into(), prefix));
    }
}

#[test]
fn a_block_that_cannot_work_is_refused_at_its_line() {
    for (body, line, why) in [
        ("", 2, "it has no cidr"),
        ("node_prefix = 25", 2, "it has no cidr"),
        ("cidr = \"10.208.0.1/16\"", 3, "write \"10.208.0.0/16\""),
        ("cidr = \"fd00::/48\"", 3, "the overlay has only IPv4"),
        ("cidr = \"8.0.0.0/6\"", 3, "wider than a /8"),
        ("cidr = \"169.254.0.0/16\"", 3, "cannot be given to allocations"),
        ("cidr = \"10.208.0.0/24\"", 3, "no room for two nodes with a /24 each"),
        ("cidr = \"10.208.0.0/16\"\nnode_prefix = 0", 4, "0 is not from 22 to 28"),
        ("cidr = \"10.208.0.0/16\"\nnode_prefix = 280", 4, "280 is not from 22 to 28"),
    ] {
        assert_one(&errors(load(&block(body))), &[&format!("agent.hcl:{line}:"), why]);
    }
}
