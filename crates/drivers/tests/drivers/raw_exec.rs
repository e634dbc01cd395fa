//! What is particular to `raw_exec`.

use linux::isolation::Identity;
use model::{Driver, Support};
use tokio::runtime::Builder;

use crate::harness::{Kind, Node, count};

fn a_task_runs_in_its_directory_and_the_hosts_mount_namespace(node: &mut Node) {
    let task = node.task(Kind::RawExec, "pwd; readlink /proc/self/ns/mnt");
    let mounts = node.host.sh("readlink /proc/self/ns/mnt");
    assert_eq!(node.output(&task), format!("{}\n{mounts}", node.task_dir(&task).display()));
}

fn a_task_with_name_files_still_sees_the_hosts_new_mounts(node: &mut Node) {
    let mut task = node.program(Kind::RawExec, "sleep", &["999"]);
    task.hosts_file = Some(node.host.write("hosts", ""));
    let pid = node.try_start(&task).unwrap().pid();
    node.host.sh("mkdir /run/late; mount -t tmpfs tmpfs /run/late; echo seen > /run/late/file");
    assert_eq!(node.host.sh(&format!("cat /proc/{pid}/root/run/late/file")), "seen\n");
}

fn the_oom_score_is_the_jobs(node: &mut Node) {
    let mut task = node.task(Kind::RawExec, "cat /proc/self/oom_score_adj");
    if let Driver::RawExec(config) = &mut task.driver {
        config.oom_score_adj = 900;
    }
    assert_eq!(node.output(&task), "900\n");
}

fn an_unprivileged_agent_runs_tasks_and_cleans_up_without_cgroups(node: &mut Node) {
    node.host.sh("chown 900 .");
    // The kernel keeps credentials for each thread, and new threads take their maker's.
    Identity { uid: 900, gid: 900, groups: Vec::new() }.assume().unwrap();
    node.runtime = Builder::new_current_thread().enable_all().build().unwrap();

    assert_eq!(node.drivers().cgroup_version(), None);
    let health = node.drivers().health();
    assert_eq!(health["raw_exec"], Support::Available);
    assert!(
        matches!(&health["exec"], Support::Missing(why) if why.contains("run the agent as root"))
    );

    let script = "sleep 999 & (setsid sh -c 'sleep 999 & sleep 999' &); mkdir -p local/a/b; chmod 0 local/a; id -u";
    let mut task = node.task(Kind::RawExec, script);
    assert_eq!((node.output(&task).as_str(), count("sleep")), ("900\n", 0));
    task.user = Some("daemon".into());
    assert!(node.try_start(&task).unwrap_err().to_string().contains("only root can"));
    node.alloc_dir.remove().unwrap();
}

crate::stories![
    a_task_runs_in_its_directory_and_the_hosts_mount_namespace,
    a_task_with_name_files_still_sees_the_hosts_new_mounts,
    the_oom_score_is_the_jobs,
    an_unprivileged_agent_runs_tasks_and_cleans_up_without_cgroups,
];
