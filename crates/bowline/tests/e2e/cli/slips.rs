//! The usual mistakes, each answered with what was meant.

use testkit::{isolated, wait_until};

use crate::harness::story::{WAITS, network};
use crate::harness::{AT_ONCE, Agent, Background, bowline, command, shell_job};

#[test]
fn a_word_that_finds_nothing_gets_what_it_may_have_meant() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&shell_job("web", "", "touch $NOMAD_TASK_DIR/made; exec sleep 600")).succeeds();
        let cli = |line: &str| agent.cli(&Vec::from_iter(line.split(' ')));
        cli("namespace apply blue").succeeds();
        host.write("shop.hcl", shell_job("shop", "count = 0", WAITS));
        cli("job run -detach -namespace blue shop.hcl").succeeds();
        cli("var put app a=1").succeeds();
        wait_until("the task's file", || cli("fs -job web t/local/made").status.success());
        for (line, help) in [
            ("job status wbe", "Did you mean \"web\"?"),
            ("status shop", "add -namespace blue"),
            ("job stop shop", "add -namespace blue"),
            ("job stop web.nomad.hcl", "not its file"),
            ("logs web", "\"bowline job allocs web\""),
            ("deployment promote web", "\"bowline job deployments web\""),
            ("eval status web", "\"bowline eval list -job web\""),
            ("node status nodel", "Did you mean \"node1\"?"),
            ("fs -job web local/made", "Did you mean \"t/local/made\"?"),
            ("var put app a=2", "or with -force"),
        ] {
            cli(line).exits(1).complains(help);
        }
        cli("node status node1").succeeds().prints("Name = node1");
    });
}

#[test]
fn a_stopped_job_starts_again_as_it_was() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&shell_job("web", "", WAITS)).succeeds();
        agent.cli(&["job", "start", "web"]).succeeds().prints("is not stopped");
        agent.cli(&["job", "scale", "web", "2"]).succeeds();
        agent.cli(&["job", "stop", "web"]).succeeds();
        agent.cli(&["job", "start", "web"]).succeeds();
        wait_until("two to run", || {
            agent.allocs("web").iter().filter(|it| it.client_status == "running").count() == 2
        });
    });
}

#[test]
fn a_web_server_is_not_taken_for_an_agent() {
    isolated(|host| {
        let mut server = std::process::Command::new("busybox");
        server.args(["httpd", "-f", "-p", "127.0.0.1:8000", "-h"]).arg(host.dir());
        let _server = Background::start(host, &mut server);
        wait_until("it to be called no agent", || {
            let said = bowline(host, &["status", "-address=127.0.0.1:8000"]).exits(1).stderr;
            said.contains("http://127.0.0.1:8000 answered 404, and not as an agent does")
        });
    });
}

#[test]
fn a_deployment_tells_of_a_port_that_leads_nowhere_and_of_the_check_that_it_waits_for() {
    isolated(|host| {
        let _agent = Agent::start(host, "");
        let run = |id: &str, more: &str| {
            let network = network("bridge", "port \"http\" { to = 80 }");
            let group = format!("{network}\nupdate {{ min_healthy_time = \"100ms\" }}\n{more}");
            host.write("job.hcl", shell_job(id, &group, WAITS).replace(AT_ONCE, ""));
            Background::start(host, &mut command(host, &["job", "run", "job.hcl"]))
        };
        run("unchecked", "").wait().succeeds().prints("nothing listens on port 80");

        let check = "check {\n type = \"tcp\"\n interval = \"1s\"\n timeout = \"1s\"\n}";
        let mut checked =
            run("checked", &format!("service {{\n name = \"web\"\n port = \"http\"\n {check}\n}}"));
        checked.wait_for_line("waits for a check of \"web\"");
        checked.wait_for_line("nothing listens on port 80");
        assert!(!checked.has_ended());
    });
}
