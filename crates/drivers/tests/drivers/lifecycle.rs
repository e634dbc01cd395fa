//! What holds for a task of either driver, from its start to its end.

use std::fs;
use std::time::Duration;

use drivers::CgroupVersion;
use model::{Signal, TaskExit};
use testkit::wait_until;

use crate::harness::{
    BOTH, Kind, Node, code, count, killed_by, proc_file, set_work_dir, shim_of, status_field,
};

pub(crate) const FOREVER: Duration = Duration::from_secs(3600);

fn the_exit_code_and_both_streams_are_kept(node: &mut Node) {
    for kind in BOTH {
        let task = node.task(kind, "echo out; echo err >&2; exit 7");
        assert_eq!(node.finish(&task).status, code(7));
        assert_eq!([node.log(&task, "stdout.0"), node.log(&task, "stderr.0")], ["out\n", "err\n"]);
    }
    node.assert_nothing_left();
}

fn a_task_has_its_own_environment_and_no_other(node: &mut Node) {
    for kind in BOTH {
        let mut task = node.program(kind, "env", &[]);
        task.user = Some("daemon".into());
        task.env.insert("GREETING".into(), "two words".into());
        let path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
        let expected =
            format!("GREETING=two words\nHOME=/usr/sbin\nLOGNAME=daemon\n{path}\nUSER=daemon\n");
        assert_eq!(node.output(&task), expected);
    }
}

fn a_user_has_its_groups_its_folders_and_dev_stdout(node: &mut Node) {
    node.host.sh(
        "echo web:x:900:901::/srv:/bin/sh >> /etc/passwd; echo extra:x:902:db,web >> /etc/group",
    );
    for kind in BOTH {
        let script = "touch here local/a secrets/a tmp/a $SHARED/data/$$; id -u > /dev/stdout; id -G > /dev/stderr";
        let mut task = node.task(kind, script);
        let shared = node.alloc_dir.task_paths(&task.task, &task.driver).alloc_dir;
        task.env.insert("SHARED".into(), shared.display().to_string());
        task.user = Some("web".into());
        assert_eq!([node.output(&task), node.log(&task, "stderr.0")], ["900\n", "901 902\n"]);

        let secrets = node.task_dir(&task).join("secrets");
        let mut other =
            node.task(Kind::RawExec, &format!("! ls {0} && ! mv {0} {0}2", secrets.display()));
        other.user = Some("daemon".into());
        assert_eq!(node.finish(&other).status, code(0));
    }
}

fn a_command_in_the_local_folder_comes_first_and_is_made_executable(node: &mut Node) {
    for kind in BOTH {
        let mut task = node.program(kind, "id", &[]);
        node.host.write(&format!("data/alloc/one/{}/local/id", task.task), "#!/bin/sh\npwd\n");
        set_work_dir(&mut task, "/usr/share");
        assert_eq!(node.output(&task), "/usr/share\n");
    }
}

fn what_the_main_process_leaves_behind_is_killed(node: &mut Node) {
    for kind in BOTH {
        let task = node.task(kind, "sleep 999 & (setsid sleep 999 &); echo done");
        assert_eq!(node.output(&task), "done\n");
        assert_eq!(count("sleep"), 0);
    }
    node.assert_nothing_left();
}

fn a_task_that_keeps_forking_is_killed_on_a_host_with_only_v1(node: &mut Node) {
    node.host.sh("! test -d /sys/fs/cgroup/unified || umount /sys/fs/cgroup/unified");
    let script = "setsid sh -c 'for i in $(seq 200); do sleep 999 & echo ready; done; wait' & wait";
    let run = node.start_until_ready(&node.task(Kind::RawExec, script));
    run.stop(Signal::KILL, FOREVER);
    node.wait(&run);
    node.assert_nothing_left();
}

fn a_task_that_handles_its_stop_signal_ends_as_it_chooses(node: &mut Node) {
    for kind in BOTH {
        let task = node.task(kind, "trap 'echo bye; exit 3' USR1; echo ready; sleep 999 & wait");
        let run = node.start_until_ready(&task);
        run.stop(Signal::from_name("SIGUSR1").unwrap(), FOREVER);
        assert_eq!(
            (node.wait(&run).status, node.log(&task, "stdout.0")),
            (code(3), "ready\nbye\n".into())
        );
    }
}

fn a_task_with_no_handler_dies_of_its_stop_signal_even_as_pid_one(node: &mut Node) {
    for kind in BOTH {
        let run = node.try_start(&node.program(kind, "sleep", &["999"])).unwrap();
        run.stop(Signal::INT, FOREVER);
        assert_eq!(node.wait(&run).status, killed_by(2));
    }
}

fn a_task_that_ignores_its_stop_signal_is_killed_after_the_timeout(node: &mut Node) {
    for kind in BOTH {
        let run =
            node.start_until_ready(&node.task(kind, "trap '' INT; echo ready; exec sleep 999"));
        run.stop(Signal::INT, Duration::from_millis(50));
        run.stop(Signal::INT, FOREVER);
        assert_eq!(node.wait(&run).status, killed_by(9));
    }
}

fn going_over_the_memory_limit_is_reported_as_such(node: &mut Node) {
    for kind in BOTH {
        let mut task =
            node.program(kind, "dd", &["if=/dev/zero", "of=/dev/null", "bs=64M", "count=1"]);
        task.resources.memory_mb = 16;
        let expected = TaskExit { code: 137, signal: Some(9), oom_killed: true };
        assert_eq!(node.finish(&task).status, Some(expected));
    }
    node.assert_nothing_left();
}

fn the_cpu_weight_follows_the_resources(node: &mut Node) {
    let mut task = node.program(Kind::Exec, "sleep", &["999"]);
    task.resources.cpu_mhz = 1500;
    node.try_start(&task).unwrap();
    let (file, expected) = match node.drivers().cgroup_version().unwrap() {
        CgroupVersion::V1 => ("*/nomad.slice/*.scope/cpu.shares", "1500\n"),
        CgroupVersion::V2 => ("nomad.slice/*.scope/cpu.weight", "150\n"),
    };
    assert_eq!(node.host.sh(&format!("cat /sys/fs/cgroup/{file}")), expected);
}

fn a_task_gets_its_network_hostname_and_name_files(node: &mut Node) {
    let changes =
        ["", "ln -sf /run/absent/resolv.conf /etc/resolv.conf", "rm /etc/resolv.conf /etc/hosts"];
    for (change, kind) in changes.iter().flat_map(|change| BOTH.map(|kind| (change, kind))) {
        node.host.sh(&format!(
            "touch /etc/hosts; rm -f /etc/resolv.conf; touch /etc/resolv.conf; {change}"
        ));
        let before = node.host.sh("uname -n; ls -l /etc; grep -v '/secrets ' /proc/self/mountinfo");
        let script =
            "uname -n; cat /etc/hosts /etc/resolv.conf; id -un 0; ip -o addr | grep -o 192.0.2.20";
        let mut task = node.task(kind, script);
        task.netns = Some("/run/netns/peer".into());
        task.hostname = Some("web-1".into());
        task.hosts_file = Some(node.host.write("hosts", "own hosts\n"));
        task.resolv_conf = Some(node.host.write("resolv.conf", "own resolver\n"));
        assert_eq!(
            node.output(&task),
            "web-1\nown hosts\nown resolver\nroot\n192.0.2.20\n",
            "{change}"
        );
        assert_eq!(
            node.host.sh("uname -n; ls -l /etc; grep -v '/secrets ' /proc/self/mountinfo"),
            before
        );
    }
}

fn neither_shim_nor_task_inherits_anything_from_the_agent(node: &mut Node) {
    let leaked = fs::File::open(node.host.write("leaked", "")).unwrap();
    rustix::io::fcntl_setfd(&leaked, rustix::io::FdFlags::empty()).unwrap();
    linux::signal::ignore_interruptions();
    let own_cgroups = fs::read_to_string("/proc/self/cgroup").unwrap();
    for kind in BOTH {
        let run = node.try_start(&node.program(kind, "sleep", &["999"])).unwrap();
        let (task, shim) = (run.pid(), shim_of(&run));
        wait_until("the program to load", || {
            node.host.sh(&format!("ls /proc/{task}/fd")) == "0\n1\n2\n"
        });
        assert!(!node.host.sh(&format!("ls -l /proc/{shim}/fd")).contains("leaked"));
        assert_eq!(
            [status_field(task, "SigIgn"), status_field(task, "SigBlk")],
            ["0".repeat(16), "0".repeat(16)]
        );
        assert_eq!([proc_file(shim, "environ"), status_field(shim, "Threads")], ["", "1"]);
        assert_eq!(status_field(shim, "NSsid"), shim.to_string());
        assert_eq!(fs::read_link(format!("/proc/{shim}/cwd")).unwrap().as_os_str(), "/");
        assert!(
            proc_file(shim, "cgroup")
                .lines()
                .all(|line| !own_cgroups.lines().any(|own| own == line))
        );
        assert!(
            !proc_file(shim, "cgroup").contains(".scope")
                && proc_file(task, "cgroup").contains(".scope")
        );
    }
    assert_eq!(count("bowline-shim"), 2);
}

fn shared_cgroups_go_only_when_no_task_uses_them(node: &mut Node) {
    node.settings.cgroup_parent = Some("outer.slice/inner.slice".into());
    let shared = || node.host.sh("find /sys/fs/cgroup/ -name '*.slice'");
    let run = node.try_start(&node.program(Kind::Exec, "sleep", &["999"])).unwrap();
    let in_use = shared();
    node.drivers().remove_shared();
    assert!(in_use.contains("inner.slice") && shared() == in_use);
    run.stop(Signal::KILL, FOREVER);
    node.wait(&run);
    node.drivers().remove_shared();
    assert_eq!(shared(), "");
}

fn many_tasks_start_and_stop_at_once(node: &mut Node) {
    let start = |kind| {
        let (drivers, task) = (node.drivers(), node.program(kind, "sleep", &["999"]));
        let dir = node.run_dir(&task);
        node.runtime.spawn(async move { drivers.start(&dir, task).await.unwrap() })
    };
    let starting: Vec<_> = BOTH.repeat(15).into_iter().map(start).collect();
    let runs: Vec<_> = starting.into_iter().map(|it| node.runtime.block_on(it).unwrap()).collect();
    assert_eq!(count("bowline-shim"), 30);
    runs.iter().for_each(|run| run.stop(Signal::KILL, FOREVER));
    assert!(runs.iter().all(|run| node.wait(run).status == killed_by(9)));
    node.assert_nothing_left();
}

fn removing_an_allocation_stops_at_a_mount(node: &mut Node) {
    let kept = node.host.write("volume/kept", "");
    let task = node
        .task(Kind::RawExec, &format!("mount --bind {}/volume local", node.host.dir().display()));
    node.output(&task);
    assert!(node.alloc_dir.remove().unwrap_err().to_string().contains("mounted on \"local\""));
    node.host.sh(&format!("umount {}/local", node.task_dir(&task).display()));
    node.alloc_dir.remove().unwrap();
    assert!(kept.exists() && !node.alloc_dir.path().exists());
}

crate::stories![
    the_exit_code_and_both_streams_are_kept,
    a_task_has_its_own_environment_and_no_other,
    a_user_has_its_groups_its_folders_and_dev_stdout,
    a_command_in_the_local_folder_comes_first_and_is_made_executable,
    what_the_main_process_leaves_behind_is_killed,
    a_task_that_keeps_forking_is_killed_on_a_host_with_only_v1,
    a_task_that_handles_its_stop_signal_ends_as_it_chooses,
    a_task_with_no_handler_dies_of_its_stop_signal_even_as_pid_one,
    a_task_that_ignores_its_stop_signal_is_killed_after_the_timeout,
    going_over_the_memory_limit_is_reported_as_such,
    the_cpu_weight_follows_the_resources,
    a_task_gets_its_network_hostname_and_name_files,
    neither_shim_nor_task_inherits_anything_from_the_agent,
    shared_cgroups_go_only_when_no_task_uses_them,
    many_tasks_start_and_stop_at_once,
    removing_an_allocation_stops_at_a_mount,
];
