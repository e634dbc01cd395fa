//! Examining allocations, their logs and their node.

use testkit::{HOST_IP, isolated, require};

use crate::harness::{Agent, BRIDGE, Background, NO_RETRY, batch_job, command, shell_job};

#[test]
fn status_shows_addresses_and_which_ports_lead_nowhere() {
    isolated(|host| {
        require("perl", "perl-base");
        let agent = Agent::start(host, "");
        let ports = "network {\n mode = \"bridge\"\n port \"http\" { static = 9002 }
            port \"admin\" { to = 81 }\n port \"typo\" { to = 82 }\n}";
        let listen = "exec perl -MIO::Socket::INET -e '$| = 1; @open = map { \
            IO::Socket::INET->new(LocalAddr => $_, Listen => 1) } qw(0.0.0.0:9002 127.0.0.1:81); \
            print qq(ready); sleep'";
        agent.submit(&shell_job("web", ports, listen));
        let [alloc] = agent.wait_for("web", "running");
        agent.wait_for_log(&alloc, "t", "ready");

        agent
            .cli(&["alloc", "status", &alloc.id[..5]])
            .succeeds()
            .prints(&format!("Allocation Address = {}\n", alloc.address()))
            .prints(&format!("*http yes {HOST_IP}:9002 -> 9002\n"))
            .prints(&format!("*admin yes {} -> 81\n", alloc.port("admin")))
            .prints("Port \"admin\": port 81 is open only on the allocation's loopback")
            .prints("Port \"typo\": nothing listens on port 82")
            .prints("tcp 0.0.0.0:9002")
            .never_says("Port \"http\"")
            .prints("Task \"t\" is \"running\"")
            .prints(" Started ");
        agent.cli(&["alloc", "status", "-short", &alloc.id]).prints("\nt running Started 20");
        assert_eq!(agent.cli(&["alloc", "status", "-json", &alloc.id]).json()["JobID"], "web");
    });
}

#[test]
fn logs_can_be_cut_by_stream_line_and_byte() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.submit(&batch_job("count", "", "seq 20000; echo oops >&2"));
        let [alloc] = agent.wait_for("count", "complete");
        let logs = |flags: &[&str]| {
            agent.cli(&[&["alloc", "logs"], flags, &[&alloc.id[..8]]].concat()).succeeds().stdout
        };
        assert_eq!(logs(&[]), host.sh("seq 20000"));
        assert_eq!(logs(&["-stderr"]), "oops\n");
        assert_eq!(logs(&["-tail"]), host.sh("seq 19991 20000"));
        assert_eq!(logs(&["-tail", "-n", "9000"]), host.sh("seq 11001 20000"));
        assert_eq!(logs(&["-tail", "-c=4"]), "000\n");
        assert_eq!(logs(&["-f", "-stdout", "-n=1"]), "20000\n");
        assert_eq!(agent.cli(&["logs", "-job", "-n=1", "count", "t"]).stdout, "20000\n");
        agent.cli(&["logs", "-task=nope", &alloc.id]).exits(1).complains("no task \"nope\"");
    });
}

#[test]
fn following_prints_both_streams_until_the_task_ends() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        host.sh("mkfifo gate");
        let script = format!("echo first; cat {}/gate >&2; printf last", host.dir().display());
        agent.submit(&batch_job("talk", NO_RETRY, &script));
        let [alloc] = agent.wait_for("talk", "running");

        let mut logs = Background::start(host, &mut command(host, &["logs", "-f", &alloc.id]));
        logs.wait_for_line("first");
        host.sh("echo second > gate");
        let logs = logs.wait().succeeds();
        assert_eq!((logs.stdout.as_str(), logs.stderr.as_str()), ("first\nlast", "second\n"));
    });
}

#[test]
fn node_status_shows_what_is_taken_and_keeps_control_characters_out() {
    isolated(|host| {
        let agent = Agent::start(host, "client {\n meta {\n motd = \"\\u001b[2J\"\n }\n}");
        agent.submit(&shell_job("web", &format!("count = 2\n{BRIDGE}"), "exec sleep 600"));
        let [alloc, _] = agent.wait_for("web", "running");

        let line =
            format!("\n{} default dc1 node1 <none> false eligible ready", &alloc.node_id[..8]);
        agent.cli(&["node", "status"]).succeeds().prints(&line);
        agent.cli(&["status", &alloc.node_id[..8]]).prints("40/100000 MHz 128 MiB/");
        agent
            .cli(&["node", "status", "-self", "-verbose"])
            .prints(&format!("\ndefault {HOST_IP} "))
            .prints(r"motd = \u{1b}[2J")
            .never_says("\x1b");
    });
}

#[test]
fn following_the_tail_of_a_task_that_never_started_is_no_error() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = batch_job("work", NO_RETRY, "").replace("/bin/sh", "/bin/absent");
        let alloc = agent.run_until(&job, "failed");
        agent.cli(&["alloc", "logs", "-f", "-tail", &alloc.id]).succeeds();
        agent.cli(&["alloc", "logs", "-tail", &alloc.id]).exits(1).complains("not started yet");
    });
}
