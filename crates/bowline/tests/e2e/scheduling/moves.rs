//! Edits that other orchestrators have accepted and then not applied.

use testkit::{HOST_IP, HOST_IP2, endpoint, isolated, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, shell_job};

#[test]
fn adding_changing_and_removing_a_host_network_moves_the_port() {
    isolated(|host| {
        host.sh("ip addr add 198.51.100.11/24 dev eth1");
        let networks = "host_network \"public\" { cidr = \"198.51.100.10/32\" }
            host_network \"spare\" { cidr = \"198.51.100.11/32\" }";
        let agent = Agent::start(host, &client(networks));
        let mut before = None;
        for (name, ip, port) in [
            ("", HOST_IP, 80),
            ("public", HOST_IP2, 80),
            ("spare", "198.51.100.11", 80),
            ("spare", "198.51.100.11", 81),
            ("", HOST_IP, 81),
        ] {
            agent
                .run(&shell_job("web", &network("bridge", &http_port(port, name)), WAITS))
                .succeeds();
            let [web] = agent.wait_for("web", "running");
            let _server = web.serve();
            assert_eq!(peer_asks(endpoint(ip, port)).label, web.id);
            assert!(
                before.replace(endpoint(ip, port)).is_none_or(peer_cannot_reach),
                "{name} {port}"
            );
        }
    });
}

#[test]
fn a_hostname_a_resolver_or_a_mapping_comes_and_goes() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = "echo $(hostname) to $NOMAD_PORT_www $(cat /etc/resolv.conf) end; sleep 600";
        let seen = |port: &str, more: &str| {
            let body = format!("port \"www\" {{\n static = 80\n {port}\n}}\n{more}");
            agent.run(&shell_job("web", &network("bridge", &body), script)).succeeds();
            let [web] = agent.wait_for("web", "running");
            agent.wait_for_log(&web, "t", "end")
        };
        for (port, more, sign) in [
            ("", "hostname = \"aft\"", "aft to"),
            ("", "dns { servers = [\"192.0.2.53\"] }", "192.0.2.53"),
            ("", "dns { searches = [\"a.test\"] }", "a.test"),
            ("", "dns { options = [\"ndots:7\"] }", "ndots:7"),
            ("to = 8080", "", "to 8080"),
        ] {
            assert!(seen(port, more).contains(sign), "{sign} was not added");
            assert!(!seen("", "").contains(sign), "{sign} was not removed");
        }
    });
}

#[test]
fn a_new_label_resolver_or_mode_reaches_the_task() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = "echo $NOMAD_PORT_www/$NOMAD_PORT_web $(cat /etc/resolv.conf) \
                      $(ip -o link | wc -l) links; exec sleep 600";
        let body = "port \"www\" { static = 80 }\n dns { servers = [\"192.0.2.53\"] }";
        let mut job = shell_job("web", &network("bridge", body), script);
        agent.wait_for_log(&agent.run_until(&job, "running"), "t", "80/ ");
        for (from, to, seen) in [
            ("\"www\"", "\"web\"", "/80 "),
            ("192.0.2.53", "192.0.2.54", "nameserver 192.0.2.54 2 links"),
            ("bridge", "none", " 1 links"),
        ] {
            job = job.replace(from, to);
            agent.run(&job).succeeds();
            let [web] = agent.wait_for("web", "running");
            agent.wait_for_log(&web, "t", seen);
        }
    });
}

#[test]
fn only_the_group_that_changed_is_touched() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let task = "task \"t\" {\n driver = \"raw_exec\"\n config {\n command = \"sleep\"\n args = [601]\n}\n}";
        let job = shell_job("web", &format!("{task}\n}}\ngroup \"h\" {{"), WAITS);
        agent.submit(&job);
        let [_, bystander] = agent.wait_for("web", "running");
        let pid = agent.pid(&bystander);
        agent.run(&job.replace("601", "602")).succeeds();
        let [stopped] = agent.wait_for("web", "complete");
        assert!(stopped.task_group == "g" && is_alive(pid));
    });
}

#[test]
fn new_log_limits_take_effect_on_the_same_process() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script =
            "echo pid $$; while sleep 0.05; do head -c 200000 /dev/zero | tr '\\0' '\\n'; done";
        let job = |files, size| {
            with_task(
                &shell_job("web", "", script),
                &format!("logs {{\n max_files = {files}\n max_file_size = {size}\n}}"),
            )
        };
        let web = agent.run_until(&job(2, 100), "running");
        let pid = agent.pid(&web);
        agent.run(&job(4, 1)).succeeds();
        let files = || {
            host.sh(&format!(
                "find . -path '*{}*' -name 't.stdout.*' -size -2049k -printf '%f ' 2>&1 || true",
                web.id
            ))
        };
        wait_until("small files, of which the oldest are gone", || {
            let files = files();
            files.split_whitespace().count() == 4 && !files.contains("t.stdout.0 ")
        });
        assert!(is_alive(pid));
    });
}

#[test]
fn a_new_kill_timeout_takes_effect_on_the_same_process() {
    isolated(|host| {
        let agent = Agent::start(host, &client("max_kill_timeout = \"1h\""));
        let deaf = shell_job("web", "", "trap '' TERM; echo pid $$; exec sleep 600");
        let job = with_task(&deaf, "kill_timeout = \"1h\"");
        let pid = agent.pid(&agent.run_until(&job, "running"));
        agent.run(&job.replace("1h", "10ms")).succeeds();
        assert!(is_alive(pid));
        agent.cli(&["job", "stop", "web"]).succeeds();
        assert!(!is_alive(pid));
    });
}

#[test]
fn new_restart_attempts_apply_to_the_process_that_is_running() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = shell_job("web", "restart {\n attempts = 0\n delay = \"1ms\"\n}", WAITS);
        let web = agent.run_until(&job, "running");
        let pid = agent.pid(&web);
        agent.run(&job.replace("attempts = 0", "attempts = 1")).succeeds();
        host.sh(&format!("kill {pid}"));
        wait_until("a second run", || agent.logs(&web, "t", "stdout").matches("pid").count() == 2);
    });
}
