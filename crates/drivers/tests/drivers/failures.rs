//! A task that cannot run says why, and leaves nothing behind.

use drivers::{Launch, Recovered};
use model::Support;

use crate::harness::{BOTH, Kind, Node, set_work_dir};

#[track_caller]
fn refused(node: &Node, task: &Launch, words: &[&str]) {
    let error = node.try_start(task).unwrap_err();
    assert!(
        error.is_permanent() && words.iter().all(|it| error.to_string().contains(it)),
        "{error}"
    );
    assert!(matches!(node.recover(task), Recovered::NotStarted));
    node.assert_nothing_left();
}

fn a_missing_command_is_named_with_where_it_was_sought(node: &mut Node) {
    refused(
        node,
        &node.program(Kind::RawExec, "absent", &[]),
        &["\"absent\" was not found", "/usr/bin/absent", "install it"],
    );
    refused(node, &node.program(Kind::Exec, "/opt/absent", &[]), &["not found", "chroot_env"]);
    refused(node, &node.program(Kind::Exec, "sleep 5", &[]), &["move its arguments to args"]);
}

fn a_file_that_cannot_be_executed_is_explained(node: &mut Node) {
    node.host.sh(r"cd /etc; printf '#!/bin/absent -x\n' > lost; printf '#!/bin/sh\r\n' > dos; echo text > plain
        sed 's/ld-linux/ld-other/' /bin/true > foreign; chmod +x lost dos plain foreign");
    for kind in BOTH {
        refused(node, &node.program(kind, "/etc/passwd", &[]), &["may not execute", "chmod +x"]);
        refused(node, &node.program(kind, "/etc/lost", &[]), &["interpreter \"/bin/absent\""]);
        refused(node, &node.program(kind, "/etc/dos", &[]), &["Windows line endings"]);
        refused(node, &node.program(kind, "/etc/plain", &[]), &["#!/bin/sh"]);
        refused(node, &node.program(kind, "/etc/foreign", &[]), &["dynamic loader"]);
    }
}

fn bad_users_folders_and_arguments_are_named(node: &mut Node) {
    for kind in BOTH {
        let mut task = node.program(kind, "true", &[]);
        set_work_dir(&mut task, "/absent");
        refused(node, &task, &["work_dir \"/absent\"", "No such file"]);
        set_work_dir(&mut task, "local");
        refused(node, &task, &["work_dir \"local\" is not an absolute path"]);
        task.user = Some("stranger".into());
        refused(node, &task, &["user \"stranger\" does not exist"]);
        refused(node, &node.program(kind, "true", &["a\0b"]), &["NUL"]);
        refused(
            node,
            &node.program(kind, "true", &[&"x".repeat(4 << 20)]),
            &["larger than the kernel allows"],
        );
    }
}

fn the_nodes_policy_is_enforced(node: &mut Node) {
    node.settings.raw_exec.disabled = Some("turn it on".into());
    node.settings.exec.denied_users = vec!["root".into()];
    assert_eq!(node.drivers().health()["raw_exec"], Support::Missing("turn it on".into()));
    refused(node, &node.program(Kind::RawExec, "true", &[]), &["turn it on"]);
    let mut task = node.program(Kind::Exec, "true", &[]);
    task.user = Some("0".into());
    refused(node, &task, &["\"root\"", "user.denylist"]);
}

fn without_cgroups_exec_says_what_it_needs_and_raw_exec_carries_on(node: &mut Node) {
    node.host.sh("mount -t tmpfs -o ro tmpfs /sys/fs/cgroup");
    refused(node, &node.program(Kind::Exec, "true", &[]), &["the memory cgroup controller"]);
    assert_eq!(node.output(&node.task(Kind::RawExec, "setsid sleep 999 & echo ran")), "ran\n");
    node.assert_nothing_left();
}

fn a_start_that_failed_for_a_passing_reason_can_be_repeated(node: &mut Node) {
    let mut task = node.task(Kind::Exec, "echo ran");
    task.netns = Some("/run/netns/late".into());
    let error = node.try_start(&task).unwrap_err();
    assert!(!error.is_permanent() && error.to_string().contains("/run/netns/late"), "{error}");
    node.host.sh("ip netns add late");
    assert_eq!(node.output(&task), "ran\n");
}

crate::stories![
    a_missing_command_is_named_with_where_it_was_sought,
    a_file_that_cannot_be_executed_is_explained,
    bad_users_folders_and_arguments_are_named,
    the_nodes_policy_is_enforced,
    without_cgroups_exec_says_what_it_needs_and_raw_exec_carries_on,
    a_start_that_failed_for_a_passing_reason_can_be_repeated,
];
