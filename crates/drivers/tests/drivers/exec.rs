//! The isolation of `exec`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use model::{Capability, NamespaceMode, Signal};
use testkit::require;

use crate::harness::{Kind::Exec, Node, code, exec_config, proc_file, status_field};
use crate::lifecycle::FOREVER;

fn show(node: &mut Node, view: &[(&str, &str)]) {
    let entry = |(host, inside): &(&str, &str)| (node.host.dir().join(host), PathBuf::from(inside));
    node.settings.isolation.chroot_env = Some(view.iter().map(entry).collect());
}

fn install_busybox(node: &Node) {
    let busybox = require("busybox", "busybox-static");
    node.host.sh(&format!(
        "mkdir -p root/usr/bin; cp {} root/usr/bin; ln -s busybox root/usr/bin/sh",
        busybox.display()
    ));
}

fn a_task_is_nobody_and_alone_in_its_own_root(node: &mut Node) {
    for no_pivot_root in [false, true] {
        node.settings.isolation.no_pivot_root = no_pivot_root;
        let script = "echo $(id -un) /proc/[0-9]* /alloc/*; test ! -e /var; test ! -e /../var; touch /tmp/a /dev/shm/a";
        let task = node.task(Exec, script);
        assert_eq!(node.output(&task), "nobody /proc/1 /alloc/data /alloc/logs /alloc/tmp\n");
        assert!(node.task_dir(&task).join("tmp/a").exists());
    }
}

fn nothing_but_secrets_is_mounted_or_copied_on_the_host(node: &mut Node) {
    let mounts = node.host.sh("grep -v '/secrets ' /proc/self/mountinfo");
    let task = node.program(Exec, "sleep", &["999"]);
    node.try_start(&task).unwrap();
    assert_eq!(node.host.sh("grep -v '/secrets ' /proc/self/mountinfo"), mounts);
    assert_eq!(
        node.host.sh(&format!("find {} -type f -size +0", node.task_dir(&task).display())),
        ""
    );
}

fn the_view_is_read_only_down_to_its_submounts(node: &mut Node) {
    node.host.sh("mkdir /etc/inner; mount -t tmpfs -o mode=777 tmpfs /etc/inner; echo seen > /etc/inner/file");
    let mut task = node.task(
        Exec,
        "cat /etc/inner/file; for d in /etc /etc/inner /dev; do touch $d/new || echo refused; done",
    );
    task.user = Some("root".into());
    assert_eq!(node.output(&task), "seen\nrefused\nrefused\nrefused\n");
}

fn the_kernels_files_are_read_only_or_hidden(node: &mut Node) {
    let run = node.try_start(&node.program(Exec, "sleep", &["999"])).unwrap();
    let mounts = proc_file(run.pid(), "mounts");
    let read_only =
        |path| mounts.lines().any(|it| it.contains(&format!(" {path} ")) && it.contains(" ro,"));
    assert!(read_only("/sys") && read_only("/proc/sys"), "{mounts}");
    let task =
        node.task(Exec, "cat /proc/keys /proc/timer_list 2> /dev/null || true; ls /sys/firmware");
    assert_eq!(node.output(&task), "");
}

fn a_device_that_a_task_makes_does_not_work(node: &mut Node) {
    let script = "for d in /local /alloc/data /dev/shm; do mknod $d/null c 1 3; (: > $d/null) || echo inert; done";
    assert_eq!(node.output(&node.task(Exec, script)), "inert\n".repeat(3));
}

fn capabilities_are_nomads_and_follow_the_job(node: &mut Node) {
    let sets = |node: &Node, task| {
        let pid = node.try_start(&task).unwrap().pid();
        ["CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"].map(|set| status_field(pid, set))
    };
    assert_eq!(sets(node, node.program(Exec, "sleep", &["999"])), ["00000000a80405fb"; 5]);

    let mut task = node.program(Exec, "sleep", &["999"]);
    exec_config(&mut task).cap_drop = vec![Capability::All];
    exec_config(&mut task).cap_add = vec![Capability::from_name("net_raw").unwrap()];
    assert!(node.try_start(&task).unwrap_err().to_string().contains("add it to allow_caps"));
    node.settings.isolation.allow_caps = Some(vec![Capability::All]);
    assert_eq!(sets(node, task), ["0000000000002000"; 5]);
}

fn pid_and_ipc_namespaces_can_be_the_hosts(node: &mut Node) {
    let script = "readlink /proc/self/ns/pid /proc/self/ns/ipc";
    let hosts = node.host.sh(script);
    assert!(node.output(&node.task(Exec, script)).lines().all(|line| !hosts.contains(line)));

    node.settings.isolation.default_ipc_mode = NamespaceMode::Host;
    let mut task = node.task(Exec, &format!("sleep 999 & {script}"));
    exec_config(&mut task).pid_mode = Some(NamespaceMode::Host);
    assert_eq!(node.output(&task), hosts);
    node.assert_nothing_left();
}

fn chroot_env_takes_folders_files_and_nested_or_missing_entries(node: &mut Node) {
    install_busybox(node);
    node.host.write("motd", "hello\n");
    node.host.write("site/index", "page\n");
    let view = [
        ("root/usr/bin", "/bin"),
        ("motd", "/etc/deep/motd"),
        ("site", "/bin/new/site"),
        ("absent", "/opt"),
    ];
    show(node, &view);
    let task = node.task(
        Exec,
        "busybox cat /etc/deep/motd /bin/new/site/index; test ! -e /opt; test ! -e /usr",
    );
    assert_eq!(node.output(&task), "hello\npage\n");
    assert_eq!(node.host.sh("ls root/usr/bin"), "busybox\nsh\n");
}

fn chroot_env_takes_a_whole_root_file_system(node: &mut Node) {
    install_busybox(node);
    node.host.sh("ln -s usr/bin root/bin; mkdir root/tmp");
    show(node, &[("root", "/")]);
    assert_eq!(node.output(&node.task(Exec, ": > /tmp/a; busybox readlink /bin")), "usr/bin\n");
}

fn the_hosts_resolv_conf_works_wherever_it_links_to(node: &mut Node) {
    symlink(node.host.write("elsewhere", "nameserver 192.0.2.20\n"), "/etc/linked").unwrap();
    fs::rename("/etc/linked", "/etc/resolv.conf").unwrap();
    assert_eq!(node.output(&node.task(Exec, "cat /etc/resolv.conf")), "nameserver 192.0.2.20\n");
}

fn links_left_in_the_task_directory_lead_no_mount_astray(node: &mut Node) {
    node.host.sh("mkdir outside");
    let mut task = node
        .task(Exec, "cat /etc/hosts; test -d /proc/1 -a -d /alloc/logs; touch /local/a /secrets/a");
    task.hosts_file = Some(node.host.write("hosts", "ran\n"));
    node.output(&task);
    let (dir, outside) = (node.task_dir(&task), node.host.dir().join("outside"));
    let before = node.host.sh("ls -lRa outside");
    node.host.sh(&format!(
        "cd {}; umount secrets; for name in *; do rm -r $name; ln -s {} $name; done",
        dir.display(),
        outside.display()
    ));
    assert_eq!(node.output(&task), "ran\nran\n");
    assert_eq!(node.host.sh("ls -lRa outside"), before);
}

fn no_folder_of_the_shim_is_open_to_work_dir(node: &mut Node) {
    for fd in 3..16 {
        let mut task = node.program(Exec, "true", &[]);
        exec_config(&mut task).work_dir = Some(format!("/proc/self/fd/{fd}"));
        assert!(node.try_start(&task).unwrap_err().to_string().contains("cannot enter work_dir"));
    }
}

/// Inits such as tini take signals this way, which looks like having no handler.
fn a_pid_one_that_waits_for_its_stop_signal_is_not_cut_short(node: &mut Node) {
    require("cc", "gcc");
    let task = node.program(Exec, "init", &[]);
    let source = "#include <signal.h>\n#include <stdio.h>\nint main(void) {
        sigset_t set; int got; sigemptyset(&set); sigaddset(&set, SIGINT);
        sigprocmask(SIG_BLOCK, &set, 0); puts(\"ready\"); fflush(stdout);
        sigwait(&set, &got); return 40 + got; }";
    node.host.write("init.c", source);
    node.host.sh(&format!(
        "mkdir -p {0}/local; cc init.c -o {0}/local/init",
        node.task_dir(&task).display()
    ));
    let run = node.start_until_ready(&task);
    run.stop(Signal::INT, FOREVER);
    assert_eq!(node.wait(&run).status, code(42));
}

crate::stories![
    a_task_is_nobody_and_alone_in_its_own_root,
    nothing_but_secrets_is_mounted_or_copied_on_the_host,
    the_view_is_read_only_down_to_its_submounts,
    the_kernels_files_are_read_only_or_hidden,
    a_device_that_a_task_makes_does_not_work,
    capabilities_are_nomads_and_follow_the_job,
    pid_and_ipc_namespaces_can_be_the_hosts,
    chroot_env_takes_folders_files_and_nested_or_missing_entries,
    chroot_env_takes_a_whole_root_file_system,
    the_hosts_resolv_conf_works_wherever_it_links_to,
    links_left_in_the_task_directory_lead_no_mount_astray,
    no_folder_of_the_shim_is_open_to_work_dir,
    a_pid_one_that_waits_for_its_stop_signal_is_not_cut_short,
];
