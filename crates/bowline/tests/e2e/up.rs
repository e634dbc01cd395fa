//! `bowline up`.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use testkit::{HOST_IP, Host, eventually, isolated, require, wait_until};

use crate::harness::{
    BRIDGE, Background, NO_RETRY, Outcome, Snapshot, batch_job, bowline, command, shell_job,
};

const HELLO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/hello.nomad.hcl");
const BATCH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/batch.nomad.hcl");
const GREETING: &str = "Hello from Bowline!\n";

fn up(host: &Host, file: &str) -> Background {
    Background::start(host, &mut command(host, &["up", file]))
}

fn up_to_the_end(host: &Host, job: &str) -> Outcome {
    host.write("job.hcl", job);
    bowline(host, &["up", "job.hcl"])
}

fn url(up: &mut Background) -> String {
    let line = up.wait_for_line("http://");
    line[line.find("http://").expect("a URL")..].to_owned()
}

/// `from` is put before the command, to choose a namespace.
fn fetch(host: &Host, from: &str, url: &str) -> String {
    require("curl", "curl");
    let curl = format!("{from} curl --silent --noproxy '*' --max-time 5 {url} || true");
    eventually("an answer", || Some(host.sh(&curl)).filter(|page| !page.is_empty()))
}

fn interrupt(mut up: Background) -> Outcome {
    up.signal(Signal::INT);
    up.wait()
}

#[test]
fn hello_answers_from_outside_and_from_the_host_and_ctrl_c_removes_it_all() {
    isolated(|host| {
        let before = Snapshot::take(host);
        let mut up = up(host, HELLO);
        let url = url(&mut up);
        assert!(url.starts_with(&format!("http://{HOST_IP}:")), "{url}");
        assert_eq!(fetch(host, "ip netns exec peer", &format!("{url}/far")), GREETING);
        assert_eq!(fetch(host, "", &url), GREETING);
        up.wait_for_line("hello.web[0] server | 192.0.2.20 GET /far");

        assert_eq!(interrupt(up).succeeds().prints("hello has stopped").stderr, "");
        before.assert_restored(host);
    });
}

#[test]
fn a_cni_network_leaves_nothing_either() {
    use crate::cni_networks::{FOLDERS, bridge, define, job};
    isolated(|host| {
        define(host, "1.0.0", serde_json::json!([bridge("10.5.0.0/24")]));
        host.write("agent.hcl", crate::harness::story::client(FOLDERS));
        host.write("job.hcl", job("web", ""));
        let before = Snapshot::take(host);
        let mut up =
            Background::start(host, &mut command(host, &["up", "-config", "agent.hcl", "job.hcl"]));
        up.wait_for_line("is running");
        interrupt(up).succeeds();
        assert_eq!(host.sh("ls -A /var/lib | grep cni || true"), "");
        before.assert_restored(host);
    });
}

#[test]
fn the_job_that_init_writes_runs() {
    isolated(|host| {
        bowline(host, &["job", "init"]).succeeds();
        let mut up = up(host, "example.nomad.hcl");
        assert_eq!(fetch(host, "", &url(&mut up)), "Hello from example.web[0]\n");
        interrupt(up).succeeds();
    });
}

#[test]
fn it_works_with_no_default_route() {
    isolated(|host| {
        host.sh("ip route del default; ip -6 route del default");
        let mut up = up(host, HELLO);
        assert_eq!(fetch(host, "ip netns exec peer", &url(&mut up)), GREETING);
        interrupt(up).succeeds();
    });
}

#[test]
fn it_works_with_no_address_but_loopback() {
    isolated(|host| {
        host.sh("ip link del eth0; ip link del eth1");
        let mut up = up(host, HELLO);
        assert_eq!(fetch(host, "", &url(&mut up)), GREETING);
        interrupt(up).succeeds();
    });
}

#[test]
fn batch_jobs_end_it_after_their_last_line() {
    isolated(|host| {
        let before = Snapshot::take(host);
        host.write("count.hcl", batch_job("count", "", "seq 50000; printf end >&2"));
        let up = bowline(host, &["up", "count.hcl", BATCH]).succeeds();
        let lines = |prefix| {
            let lines = up.stdout.split_inclusive('\n');
            lines.filter_map(|line| line.strip_prefix(prefix)).collect::<String>()
        };
        assert_eq!(lines("primes.search[0] factor | "), "2\n3\n5\n7\n11\n13\n17\n19\n23\n29\n");
        assert!(lines("count.g[0] t | ") == host.sh("seq 50000"), "lines were lost");
        assert_eq!(up.stderr, "count.g[0] t | end\n");
        before.assert_restored(host);
    });
}

#[test]
fn a_failed_batch_job_gives_its_exit_code_after_its_last_try() {
    isolated(|host| {
        let retries = "restart {\n attempts = 1\n delay = \"10ms\"\n}
            reschedule {\n attempts = 1\n delay = \"5s\"\n}";
        let up = up_to_the_end(host, &batch_job("bad", retries, "echo trying; exit 7")).exits(7);
        assert_eq!(up.stdout.matches("| trying\n").count(), 4, "{up:?}");
        up.complains("bad.g[0] t: Restarting").complains("bad has failed, with exit code 7");
    });
}

#[test]
fn a_task_that_cannot_start_ends_it_with_the_cause() {
    isolated(|host| {
        let job = shell_job("web", NO_RETRY, "").replace("/bin/sh", "/bin/absent");
        up_to_the_end(host, &job).exits(1).complains("/bin/absent");
    });
}

#[test]
fn it_ends_with_2_when_nothing_can_be_placed() {
    isolated(|host| {
        let before = Snapshot::take(host);
        let huge = shell_job("huge", BRIDGE, "true").replace("memory = 64", "memory = 99000000");
        up_to_the_end(host, &huge).exits(2).complains("Dimension \"memory\" exhausted on 1 nodes");
        before.assert_restored(host);
    });
}

#[test]
fn batch_work_that_must_take_turns_is_all_done() {
    isolated(|host| {
        let group = "count = 3\n network {\n port \"only\" { static = 80 }\n}";
        let up = up_to_the_end(host, &batch_job("turns", group, "echo done")).succeeds();
        assert_eq!(up.stdout.matches("| done\n").count(), 3, "{up:?}");
    });
}

#[test]
fn more_signals_skip_neither_the_last_lines_nor_the_clean_up() {
    isolated(|host| {
        host.sh("mkfifo gate");
        let before = Snapshot::take(host);
        let on_term = format!("echo leaving; cat {}/gate; exit", host.dir().display());
        let script = format!("trap '{on_term}' TERM; echo ready; sleep 600 & wait");
        let job = shell_job("slow", BRIDGE, &script);
        host.write("job.hcl", job.replace("kill_signal", "kill_timeout = \"30s\"\n kill_signal"));
        let mut up = up(host, "job.hcl");
        up.wait_for_line("| ready");

        up.signal(Signal::HUP);
        up.wait_for_line("| leaving");
        up.signal(Signal::INT);
        up.wait_for_line("Still cleaning up");
        host.sh("echo goodbye > gate");
        up.wait().succeeds().prints("| goodbye");
        before.assert_restored(host);
    });
}

#[test]
fn a_signal_during_start_up_leaves_nothing() {
    isolated(|host| {
        let before = Snapshot::take(host);
        let mut up = up(host, HELLO);
        up.wait_for_line("Starting");
        up.signal(Signal::TERM);
        up.wait().succeeds();
        before.assert_restored(host);
    });
}

#[test]
fn a_closed_output_stops_it_although_nothing_is_printed() {
    isolated(|host| {
        let before = Snapshot::take(host);
        host.write("job.hcl", shell_job("quiet", BRIDGE, "exec sleep 600"));
        let mut up = command(host, &["up", "job.hcl"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(up.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("is running")));
        drop(lines);
        assert!(up.wait().unwrap().success());
        before.assert_restored(host);
    });
}

#[test]
fn a_reader_that_has_stalled_does_not_hold_up_the_clean_up() {
    isolated(|host| {
        let before = Snapshot::take(host);
        let script = format!("seq 200000; touch {}/written; exec sleep 600", host.dir().display());
        host.write("job.hcl", shell_job("loud", BRIDGE, &script));
        let mut up = command(host, &["up", "job.hcl"]).stdout(Stdio::piped()).spawn().unwrap();
        wait_until("the task to write", || host.dir().join("written").exists());
        kill_process(Pid::from_child(&up), Signal::TERM).unwrap();
        assert!(up.wait().unwrap().success());
        before.assert_restored(host);
    });
}

#[test]
fn a_replacement_is_announced_with_its_own_url() {
    isolated(|host| {
        let group =
            format!("{BRIDGE}\n restart {{ attempts = 0 }}\n reschedule {{ delay = \"5s\" }}");
        let once = format!("mkdir {}/tried && exit 1", host.dir().display());
        let script = format!("{once}; echo on $NOMAD_HOST_PORT_http; exec sleep 600");
        host.write("job.hcl", shell_job("web", &group, &script));
        let mut up = up(host, "job.hcl");
        let line = up.wait_for_line("| on ");
        up.wait_for_line(&format!("http://{HOST_IP}:{}", line.rsplit(' ').next().unwrap()));
        interrupt(up).succeeds().complains("Exit Code: 1").complains("what failed is replaced at");
    });
}

#[test]
fn without_root_it_says_sudo() {
    isolated(|host| {
        // The build folder may be closed to other users.
        host.sh(&format!("cp {} {HELLO} .", env!("CARGO_BIN_EXE_bowline")));
        let mut up = Command::new(host.dir().join("bowline"));
        up.args(["up", "hello.nomad.hcl"]).current_dir(host.dir()).uid(65534).gid(65534);
        Outcome::of(host, &mut up, "").exits(1).complains("needs root").complains("sudo");
    });
}

#[test]
fn a_variable_needs_only_one_of_the_files_to_declare_it() {
    isolated(|host| {
        host.write("a.hcl", batch_job("a", "", "true"));
        host.write("b.hcl", batch_job("b", "", "echo ${var.word}") + "variable \"word\" {}");
        host.write("values.hcl", "word = \"filed\"");
        let up = |values| bowline(host, &["up", values, "a.hcl", "b.hcl"]);
        up("-var=word=ahoy").succeeds().prints("| ahoy").never_says("Warning");
        up("-var-file=values.hcl").succeeds().prints("| filed");
        up("-var=wrod=ahoy").exits(1).complains("Did you mean \"word\"?");
    });
}
