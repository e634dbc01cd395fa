//! `bowline cni install`.

use std::process::Command;

use testkit::isolated;

use super::chain::{Chain, Container, published};
use crate::harness::{Outcome, bowline};

#[test]
fn installed_plugins_outlive_their_source_and_run_no_other_program() {
    isolated(|host| {
        let source = env!("CARGO_BIN_EXE_bowline");
        host.sh(&format!("cp {source} bowline; ./bowline cni install opt/bin; rm bowline"));
        assert_eq!(host.sh("ls -A opt/bin").lines().collect::<Vec<_>>(), plugins::kinds());
        // As a careless step back to one reference plugin would.
        host.sh("cp /bin/false opt/bin/firewall; cp opt/bin/portmap opt/bin/firewall");

        let mut chain = Chain::new(host);
        chain.folder = host.dir().join("opt/bin");
        Outcome::of(host, &mut Command::new(chain.folder.join("bridge")), "")
            .succeeds()
            .complains("CNI bridge plugin v1.9.1 (Bowline v")
            .complains("0.4.0, 1.0.0, 1.1.0");
        let mut web = Container::new(host, "web", &[8080]);
        let run = |command, kind, web: &Container| {
            let outcome = chain.traced(&["-e", "trace=execve"], command, kind, web).succeeds();
            assert_eq!(host.sh("grep -c execve trace").trim(), "1", "{command} of {kind}");
            outcome
        };
        let kinds = ["loopback", "bridge", "firewall", "portmap"];
        for kind in kinds {
            web.result = run("ADD", kind, &web).json();
        }
        assert_eq!(published(8080), "web");
        for kind in kinds.into_iter().rev() {
            run("DEL", kind, &web);
        }
    });
}

#[test]
fn nothing_is_replaced_or_added_without_force() {
    isolated(|host| {
        host.write("bin/bridge", "theirs");
        host.write("bin/dhcp", "theirs");
        bowline(host, &["cni", "install", "bin"]).exits(1).complains("bridge").complains("--force");
        assert_eq!(host.sh("ls -A bin; cat bin/bridge"), "bridge\ndhcp\ntheirs");

        bowline(host, &["cni", "install", "--force", "bin"]).succeeds().prints("host-local");
        assert!(host.sh("bin/bridge 2>&1").contains("Bowline"));
        assert_eq!(host.sh("cat bin/dhcp"), "theirs");
    });
}

#[test]
fn a_full_disk_leaves_the_old_plugins() {
    isolated(|host| {
        host.sh("mkdir bin; mount -t tmpfs -o size=1m tmpfs bin; printf theirs > bin/bridge");
        bowline(host, &["cni", "install", "--force", "bin"]).exits(1).complains("No space left");
        assert_eq!(host.sh("ls -A bin; cat bin/bridge"), "bridge\ntheirs");
    });
}
