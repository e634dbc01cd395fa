//! `memory_max`, `cores`, the sticky disk, preferences and priority, on a real node.

use rustix::process::Signal;
use testkit::{Host, isolated, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, NO_RETRY, batch_job, shell_job};

/// The process's soft limit is as if `bytes` had been written there. The newest kernels take one on
/// cgroup v1 and discard it, so a cgroup of our own shows what to expect.
#[track_caller]
fn assert_soft_limit(host: &Host, pid: u32, bytes: u32) {
    let groups = host.sh(&format!("cat /proc/{pid}/cgroup"));
    let under = |mark| groups.lines().find_map(|line| Some(line.split_once(mark)?.1));
    let (dir, file) = match under(":memory:") {
        Some(group) => (format!("/sys/fs/cgroup/memory{group}"), "memory.soft_limit_in_bytes"),
        None => (format!("/sys/fs/cgroup{}", under("0::").expect("a cgroup")), "memory.low"),
    };
    let probe = format!("cd {dir}/..; mkdir p; echo {bytes} >p/{file}; cat p/{file}; rmdir p");
    assert_eq!(host.sh(&format!("cat {dir}/{file}")), host.sh(&probe));
}

#[test]
fn memory_max_is_the_limit_and_memory_the_soft_one() {
    isolated(|host| {
        let agent = Agent::start(host, &client("memory_total_mb = 100"));
        let with_max = |job: String, max: i32| {
            under_exec(&job).replace("memory = 64", &format!("memory = 16\nmemory_max = {max}"))
        };
        let eats = "echo $NOMAD_MEMORY_MAX_LIMIT; exec dd if=/dev/zero of=/dev/null bs=80M count=1";
        for (id, max) in [("roomy", 128), ("boundless", -1)] {
            let done = agent.run_until(&with_max(batch_job(id, NO_RETRY, eats), max), "complete");
            assert_eq!(agent.logs(&done, "t", "stdout"), format!("{max}\n"));
        }
        let tight = agent.run_until(&with_max(batch_job("tight", NO_RETRY, eats), 32), "failed");
        tight.assert_event("t", "OOM Killed");

        let job =
            shell_job("web", "", WAITS).replace("memory = 64", "memory = 16\nmemory_max = 32");
        let web = agent.run_until(&job, "running");
        assert_soft_limit(host, agent.pid(&web), 16 << 20);
        assert_eq!(web.allocated_resources.tasks["t"].memory.memory_max_mb, 32);
    });
}

#[test]
fn a_task_is_pinned_to_a_core_that_no_other_is_given() {
    isolated(|host| {
        let cores = client("reservable_cores = \"0-1\"\nreserved { cores = \"0\" }");
        let mut agent = Agent::start(host, &cores);
        let script = "taskset -pc 0 $$ >/dev/null 2>&1
                      echo $NOMAD_CPU_CORES $(grep Cpus_allowed_list /proc/self/status); exec sleep 600";
        let pinned = |id| shell_job(id, "", script).replace("cpu    = 20", "cores = 1");
        let first = agent.run_until(&pinned("first"), "running");
        assert_eq!(agent.wait_for_log(&first, "t", "\n"), "1 Cpus_allowed_list: 1\n");
        assert_eq!(first.allocated_resources.tasks["t"].cpu.reserved_cores, [1]);

        agent.end(Signal::KILL);
        agent.start_again();
        agent.assert_blocked(&under_exec(&pinned("second")), "\"cores\" exhausted");
        agent.cli(&["job", "stop", "first"]).succeeds();
        let [second] = agent.wait_for("second", "running");
        assert_eq!(agent.wait_for_log(&second, "t", "\n"), "1 Cpus_allowed_list: 1\n");
        let [_] = agent.wait_for("first", "complete");
        assert_eq!(
            host.sh(&format!("find /sys/fs/cgroup -name '{}*' 2>/dev/null; true", first.id)),
            ""
        );
    });
}

#[test]
fn a_sticky_disk_passes_to_the_replacement_and_a_plain_one_does_not() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        for (disk, word, expected) in [
            ("", "a", "a a a"),
            ("sticky = true", "b", "a b a b b"),
            ("migrate = true", "c", "a b c a b c c"),
            ("", "d", "d d d"),
        ] {
            let script = format!(
                "echo {word} | tee -a /alloc/data/f /local/f >>/tmp/f
                 echo $(cat /alloc/data/f /local/f /tmp/f); exec sleep 600"
            );
            let job =
                under_exec(&shell_job("db", &format!("ephemeral_disk {{ {disk} }}"), &script));
            let job = job.replace("\"SIGTERM\"", "\"SIGKILL\"");
            agent.run(&job).succeeds();
            let [db] = agent.wait_for("db", "running");
            assert_eq!(agent.wait_for_log(&db, "t", "\n").trim(), expected);
            if !disk.is_empty() {
                db.assert_event("t", "Took over the ephemeral_disk");
            }
        }
    });
}

#[test]
fn a_failed_allocations_sticky_disk_outlasts_garbage_collection_until_it_is_taken_over() {
    isolated(|host| {
        let agent = Agent::start(host, &client("gc_max_allocs = 1\ngc_interval = \"100ms\""));
        let sticky = format!("{NO_RETRY}\nephemeral_disk {{ sticky = true }}");
        let fails = "echo kept >$NOMAD_ALLOC_DIR/data/f; exit 1";
        agent.run_until(&shell_job("db", &sticky, fails), "failed");
        let [older, ..] =
            ["a", "b", "c"].map(|id| agent.run_until(&batch_job(id, "", "true"), "complete"));
        wait_until("a collection", || !host.dir().join("data/alloc").join(&older.id).exists());

        let mended = shell_job("db", &sticky, "cat $NOMAD_ALLOC_DIR/data/f; exec sleep 600");
        agent.wait_for_log(&agent.run_until(&mended, "running"), "t", "kept");
    });
}

#[test]
fn preferences_that_no_node_meets_block_nothing_and_editing_them_restarts_nothing() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |weight: i8| {
            let wishes = format!(
                "affinity {{\n attribute = \"${{meta.disk}}\"\n value = \"ssd\"\n weight = {weight}\n}}
                 spread {{\n attribute = \"${{node.datacenter}}\"\n target \"far\" {{ percent = 100 }}\n}}"
            );
            shell_job("web", &wishes, WAITS)
        };
        let before = agent.run_until(&job(50), "running");
        agent.run(&job(-50)).succeeds();
        assert_eq!(agent.wait_for::<1>("web", "running")[0].id, before.id);
        let group = &agent.get("/v1/job/web")["TaskGroups"][0];
        assert_eq!(group["Affinities"][0]["Weight"], -50);
        assert_eq!(group["Spreads"][0]["SpreadTarget"][0]["Value"], "far");
    });
}

#[test]
fn freed_room_goes_to_the_highest_priority_which_evicts_nothing() {
    isolated(|host| {
        let agent = Agent::start(host, &client("memory_total_mb = 100"));
        let job = |id, priority: u8| {
            shell_job(id, "", WAITS).replacen('{', &format!("{{\n priority = {priority}"), 1)
        };
        agent.run_until(&job("holder", 1), "running");
        for (id, priority) in [("low", 20), ("high", 90), ("middle", 50)] {
            agent.assert_blocked(&job(id, priority), "\"memory\" exhausted");
        }
        for (leaving, next) in [("holder", "high"), ("high", "middle"), ("middle", "low")] {
            assert!(agent.allocs(next).is_empty());
            agent.cli(&["job", "stop", leaving]).succeeds();
            let [_] = agent.wait_for(next, "running");
        }
    });
}
