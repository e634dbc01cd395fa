//! An allocation's files, its logs as they grow, and what it uses.

use std::fs;

use testkit::{eventually, isolated, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, Background, Outcome, batch_job, command, nomad_command, shell_job};

#[test]
fn files_are_listed_printed_and_followed_by_both_command_lines() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script =
            "seq 30000 > local/numbers; ln -s numbers local/link; echo made; exec sleep 600";
        let web = agent.run_until(&shell_job("web", "", script), "running");
        agent.wait_for_log(&web, "t", "made");
        for cli in [command, nomad_command] {
            let fs = |args: &[&str]| {
                Outcome::of(host, &mut cli(host, &[&["alloc", "fs"][..], args].concat()), "")
            };
            fs(&[&web.id]).succeeds().prints("alloc/").prints("t/");
            fs(&["-stat", &web.id, "t/local/numbers"]).succeeds().prints("-rw-r--r-- 165 KiB");
            assert_eq!(fs(&[&web.id, "/t/local/link"]).succeeds().stdout.lines().count(), 30_000);
            assert_eq!(fs(&["-tail", "-n=2", &web.id, "t/local/numbers"]).stdout, "29999\n30000\n");
        }
        let many = agent.cli(&["fs", "-n=20000", &web.id, "t/local/numbers"]).succeeds().stdout;
        assert!(many.starts_with("10001\n"));

        let mut follow = command(host, &["fs", "-f", "-c=6", &web.id, "t/local/numbers"]);
        let mut follower = Background::start(host, &mut follow);
        follower.wait_for_line("30000");
        host.sh("cd data/alloc/*/t; echo more >> local/numbers");
        follower.wait_for_line("more");
        host.sh("cd data/alloc/*/t; echo anew > local/numbers");
        follower.wait_for_line("anew");
        host.sh("rm data/alloc/*/t/local/numbers");
        assert_eq!(
            follower.wait().succeeds().complains("file deleted").stdout,
            "30000\nmore\nanew\n"
        );
    });
}

#[test]
fn no_route_serves_a_secret_or_anything_outside() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let outside = host.write("outside", "hidden");
        let script = format!(
            "echo hidden > secrets/key; cd local; ln -s ../secrets/key key; ln -s ../secrets dir; \
             ln -s {0} absolute; ln -s ../../../../../outside relative; touch twin; ln twin hard; \
             mkfifo pipe; echo made; exec sleep 600",
            outside.display()
        );
        let web = agent.run_until(&shell_job("web", "", &script), "running");
        agent.wait_for_log(&web, "t", "made");
        let ask = |verb: &str, path: &str| {
            agent.request("GET", &format!("/v1/client/fs/{verb}/{}?path={path}", web.id), &[], "")
        };
        let barred = "t/secrets t/secrets/key t/secrets/none t//./secrets/ alloc/../t/secrets/key \
                      t/local/key t/local/dir t/local/dir/none t/local/absolute t/local/relative \
                      .. ../../../outside /../../../outside t/%2e%2e/%2e%2e";
        for path in barred.split(' ') {
            for verb in ["ls", "stat", "cat", "readat", "stream"] {
                assert_eq!(ask(verb, path).status, 403, "{verb} {path}");
            }
        }
        let statuses =
            ["t/local/hard", "t/local/pipe", "t/none", "t%00"].map(|it| ask("cat", it).status);
        assert_eq!(statuses, [403, 400, 404, 400]);
        assert_eq!(ask("ls", "t/local").json()[0]["FileMode"], "Lrwxrwxrwx");
    });
}

#[test]
fn following_starts_at_the_exact_line_and_goes_through_rotations_and_restarts() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = "seq 200000; echo end; exec sleep 600";
        let job = with_task(&shell_job("web", "", script), "logs { max_file_size = 1 }");
        let web = agent.run_until(&job, "running");
        let once = agent.wait_for_log(&web, "t", "end\n");
        let mut logs = command(host, &["alloc", "logs", "-f", "-stdout", "-n=100001", &web.id]);
        let mut follower = Background::start(host, &mut logs);
        follower.wait_for_line("end");
        agent.cli(&["alloc", "restart", &web.id]).succeeds();
        wait_until("the second run", || follower.stdout().matches("end").count() == 2);
        agent.cli(&["job", "stop", "web"]).succeeds();
        let from = once.find("\n100001\n").unwrap() + 1;
        assert!(follower.wait().succeeds().stdout == format!("{}{once}", &once[from..]));
    });
}

#[test]
fn following_100_mb_leaves_the_agents_memory_flat() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let script =
            "echo ready; until [ -e go ]; do sleep 0.02; done; head -c 100000000 /dev/zero";
        let job = with_task(&batch_job("talker", "", script), "logs { max_files = 12 }");
        let talker = agent.run_until(&job, "running");
        let status = format!("/proc/{}/status", agent.process().id());
        let peak_kib = || -> u64 {
            let status = fs::read_to_string(&status).unwrap();
            status
                .split("VmHWM:")
                .nth(1)
                .unwrap()
                .split_whitespace()
                .next()
                .unwrap()
                .parse()
                .unwrap()
        };
        let mut follower = Background::start(host, &mut command(host, &["logs", "-f", &talker.id]));
        follower.wait_for_line("ready");
        let before = peak_kib();
        // A reader that falls behind is the hard case.
        follower.signal(rustix::process::Signal::STOP);
        host.sh("cd data/alloc/*/t; touch go");
        agent.wait_for::<1>("talker", "complete");
        follower.signal(rustix::process::Signal::CONT);
        assert_eq!(follower.wait().stdout.len(), 100_000_006);
        let grown = peak_kib() - before;
        assert!(grown < 10_000, "it grew by {grown} KiB");
    });
}

#[test]
fn cpu_and_memory_are_those_of_the_whole_task() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = "dd if=/dev/zero of=/dev/null bs=20M & wait";
        let web = agent.run_until(&under_exec(&shell_job("web", "", script)), "running");
        eventually("20 MiB and some CPU", || {
            let stats = agent.get(&format!("/v1/client/allocation/{}/stats", web.id));
            let used = &stats["Tasks"]["t"]["ResourceUsage"];
            assert_eq!(*used, stats["ResourceUsage"]);
            let is_busy = used["CpuStats"]["TotalTicks"].as_f64()? > 0.0;
            (is_busy && (20..25).contains(&(used["MemoryStats"]["RSS"].as_u64()? >> 20)))
                .then_some(())
        });
        for cli in [command, nomad_command] {
            let status =
                Outcome::of(host, &mut cli(host, &["alloc", "status", "-stats", &web.id]), "");
            status.succeeds().prints("/20 MHz 2").prints(" MiB/64 MiB").prints("CPU Stats");
        }
    });
}

#[test]
fn a_log_with_a_hard_link_is_refused_and_not_shown_as_empty() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let web = agent.run_until(&shell_job("web", "", WAITS), "running");
        agent.pid(&web);
        host.sh(&format!("cd data/alloc/{}/alloc; ln logs/t.stdout.0 data/twin", web.id));
        agent.cli(&["alloc", "logs", &web.id]).exits(1).complains("has a hard link");
    });
}
