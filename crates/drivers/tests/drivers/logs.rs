//! Log files.

use std::fs;

use model::LogLimits;
use testkit::wait_until;

use crate::harness::{BOTH, Kind, Node, code};

fn logs_rotate_without_losing_or_splitting_a_line(node: &mut Node) {
    let mut task = node.program(Kind::Exec, "seq", &["1000000", "1500000"]);
    task.logs = Some(LogLimits { max_files: 3, max_file_size_mb: 1 });
    node.finish(&task);
    assert_eq!(node.log_names(), "t0.stderr.0 t0.stdout.1 t0.stdout.2 t0.stdout.3");
    let files = ["stdout.1", "stdout.2", "stdout.3"].map(|name| node.log(&task, name));
    assert!(files.iter().all(|file| file.len() <= 1 << 20 && file.ends_with('\n')));
    let numbers: Vec<u32> = files.concat().lines().map(|line| line.parse().unwrap()).collect();
    assert!(numbers.iter().copied().eq(numbers[0]..=1_500_000));
}

fn new_limits_apply_to_a_running_task(node: &mut Node) {
    let mut task = node.task(Kind::RawExec, "head -c 3000000 /dev/zero; exec sleep 999");
    task.logs = Some(LogLimits { max_files: 5, max_file_size_mb: 1 });
    let run = node.try_start(&task).unwrap();
    wait_until("three files", || {
        node.log_names() == "t0.stderr.0 t0.stdout.0 t0.stdout.1 t0.stdout.2"
    });
    run.set_log_limits(LogLimits { max_files: 1, max_file_size_mb: 1 });
    wait_until("one file", || node.log_names() == "t0.stderr.0 t0.stdout.2");
}

fn disabled_logs_make_no_files(node: &mut Node) {
    for kind in BOTH {
        let mut task = node.task(kind, "seq 100000; echo also > /dev/stderr");
        task.logs = None;
        assert_eq!((node.finish(&task).status, node.log_names().as_str()), (code(0), "*"));
    }
}

fn a_full_disk_costs_counted_output_but_not_the_task_or_its_status(node: &mut Node) {
    node.host.sh("mkdir data; mount -t tmpfs -o size=256k tmpfs data");
    node.runs = node.host.dir().join("data/runs");
    let task = node.task(Kind::Exec, "head -c 1000000 /dev/zero; exit 5");
    let exit = node.finish(&task);
    assert!(exit.status == code(5) && exit.dropped_log_bytes > 0, "{exit:?}");
    assert_eq!(node.log(&task, "stdout.0").len() as u64 + exit.dropped_log_bytes, 1_000_000);
}

fn a_log_folder_swapped_for_a_link_is_not_followed(node: &mut Node) {
    let outside = node.host.write("outside/t0.stdout.0", "private");
    let script =
        format!("rm -r /alloc/logs; ln -s {}/outside /alloc/logs", node.host.dir().display());
    let swapper = node.task(Kind::Exec, &script);
    assert_eq!(node.output(&swapper), "");
    let mut again = node.task(Kind::Exec, "echo again");
    again.task = swapper.task;
    assert_eq!(node.output(&again), "again\n");
    assert_eq!(fs::read_to_string(outside).unwrap(), "private");
}

crate::stories![
    logs_rotate_without_losing_or_splitting_a_line,
    new_limits_apply_to_a_running_task,
    disabled_logs_make_no_files,
    a_full_disk_costs_counted_output_but_not_the_task_or_its_status,
    a_log_folder_swapped_for_a_link_is_not_followed,
];
