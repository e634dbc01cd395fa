//! What is in the catalog, and when.

use rustix::process::Signal;
use serde_json::json;
use testkit::{isolated, wait_until};

use super::{check, service};
use crate::harness::story::*;
use crate::harness::{Agent, Background, command};

#[test]
fn both_providers_are_listed_and_an_edit_applies_in_place() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |tag: &str| {
            let tags = format!("tags = [{tag:?}, \"${{NOMAD_META_tier}}\", \"$${{1}}\"]");
            let group = format!("meta {{ tier = \"gold\" }}\n{}", service("${JOB}-front", &tags));
            with_task(&agent.web(&group, WAITS), "service { provider = \"nomad\" }")
        };
        let web = agent.run_until(&job("old"), "running");
        let pid = agent.pid(&web);
        let ([front], [own]) = (agent.instances("web-front"), agent.instances("web-g-t"));
        assert_eq!(front["ID"], format!("_nomad-task-{}-group-g-web-front-http", web.id));
        assert_eq!(own["Port"], 0);
        let listed = "web-front [${1},gold,old]\nweb-g-t []";
        agent.cli(&["service", "list"]).succeeds().prints(listed);
        let row = format!("web {} [old,gold,${{1}}]", web.port("http"));
        agent.cli(&["service", "info", "web-front"]).succeeds().prints(&row).prints("passing");
        agent.nomad(&["service", "info", "web-front"]).succeeds().prints(&row);

        let index = &front["ModifyIndex"];
        agent.submit(&job("new"));
        wait_until("the new tag", || {
            let now = agent.get(&format!("/v1/service/web-front?index={index}"));
            assert_eq!(now[0]["ID"], front["ID"], "it never left");
            now[0]["Tags"][0] == "new"
        });
        assert!(is_alive(pid));
        assert_eq!(agent.get("/v1/job/web/services").as_array().unwrap().len(), 2);
        assert_eq!(agent.get(&format!("/v1/allocation/{}/services", web.id))[1], own);

        agent.cli(&["job", "stop", "web"]).succeeds();
        assert_eq!(agent.get("/v1/services"), json!([]));
    });
}

#[test]
fn a_group_registers_before_its_tasks_start_and_a_task_only_while_it_runs() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let first = r#"restart { delay = "5m" }
            task "first" {
              driver = "raw_exec"
              lifecycle { hook = "prestart" }
              config {
                command = "/bin/sh"
                args    = ["-c", "trap 'exit 0' HUP; echo up; sleep 600 & wait; exit 1"]
              }
            }"#;
        let group = service("group", "") + first;
        let job = agent.web(&group, WAITS);
        let job = job.replace("task \"t\" {", &format!("task \"t\" {{\n{}", service("task", "")));
        let web = agent.run_until(&job, "running");
        agent.wait_for_log(&web, "first", "up");
        let ([_], []) = (agent.instances("group"), agent.instances("task"));

        agent.cli(&["alloc", "signal", "-s=SIGHUP", &web.id]).succeeds();
        let [_] = agent.instances("task");
        agent.cli(&["alloc", "signal", &web.id, "t"]).succeeds();
        let ([], [_]) = (agent.instances("task"), agent.instances("group"));
    });
}

#[test]
fn a_restart_and_a_stop_deregister_then_wait_and_then_signal() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |delay: &str| {
            let group = format!("shutdown_delay = {delay:?}\n{}", service("group", ""));
            with_task(&agent.web(&group, WAITS), &service("task", ""))
        };
        let web = agent.run_until(&job("1h"), "running");
        let pid = agent.pid(&web);
        let ([_], [_]) = (agent.instances("group"), agent.instances("task"));

        let mut restart =
            Background::start(host, &mut command(host, &["alloc", "restart", &web.id]));
        let ([], []) = (agent.instances("group"), agent.instances("task"));
        assert!(is_alive(pid));
        agent.submit(&job("10ms"));
        restart.wait().succeeds();
        let ([_], [_]) = (agent.instances("group"), agent.instances("task"));

        agent.submit(&job("2h"));
        agent.settle("web");
        agent.cli(&["job", "stop", "-detach", "web"]).succeeds();
        let ([], []) = (agent.instances("group"), agent.instances("task"));
        assert_eq!(agent.allocs("web")[0].task_states["t"].state, "running");
    });
}

#[test]
fn so_do_a_failed_check_a_stopped_allocation_and_an_update() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let ill = format!("test ! -e {}/ill-$NOMAD_JOB_ID || exit 2", host.dir().display());
        let body = format!("task = \"t\"\ncommand = \"/bin/sh\"\nargs = [\"-c\", {ill:?}]");
        let restart = "check_restart {\n limit = 1\n grace = \"1ms\"\n}";
        let block = service("${JOB}", &(check("c", "script", &body) + restart));
        for id in ["check", "stop", "update"] {
            let job = agent.web(&format!("shutdown_delay = \"1h\"\n{block}"), WAITS);
            let job = job.replacen("web", id, 1);
            let old = agent.run_until(&job, "running");
            let pid = agent.pid(&old);
            agent.await_health(id, "passing");
            match id {
                "check" => drop(host.write("ill-check", "")),
                "stop" => drop(agent.cli(&["alloc", "stop", "-detach", &old.id]).succeeds()),
                _ => agent.submit(&job.replace("sleep 600", "sleep 601")),
            }
            wait_until("the delay to begin", || {
                agent.allocs(id)[0].event_types("t").contains(&"Waiting for shutdown delay")
            });
            wait_until("the instance to leave", || {
                !agent.get(&format!("/v1/service/{id}")).to_string().contains(&old.id)
            });
            assert!(is_alive(pid), "{id}");
        }
    });
}

#[test]
fn tasks_that_die_with_the_agent_leave_one_entry_for_each_live_allocation() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let again = "restart { attempts = 0 }\nreschedule { delay = \"5s\" }";
        let web = agent.run_until(&agent.web(&(service("web", "") + again), WAITS), "running");
        let (pid, [_]) = (agent.pid(&web), agent.instances("web"));
        agent.end(Signal::KILL);
        host.sh(&format!("kill {pid}"));
        agent.start_again();
        let [_] = agent.wait_for("web", "failed");
        let [new] = agent.wait_for("web", "running");
        let [instance] = agent.instances("web");
        assert_eq!(instance["AllocID"], new.id);
        assert_eq!(instance["Port"], new.port("http").port());
    });
}

#[test]
fn mistakes_are_named_before_anything_runs() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let tcp = |body| service("web", &check("c", "tcp", body));
        for (block, complaint) in [
            (service("web_1", ""), "\"web_1\" cannot be the name of a service"),
            (service("web", "").replace("\"http\"", "\"htp\""), "Did you mean \"http\"?"),
            (service("web", "").repeat(2), "is given twice"),
            (service("web", "provider = \"nomda\""), "Did you mean \"nomad\"?"),
            (service("web", "address_mode = \"alloc\""), "needs an address of the allocation's"),
            (service("web", "task = \"u\""), "unknown task \"u\""),
            (tcp("").replace("\"1s\"", "\"10ms\""), "`interval`, of at least 1s"),
            (tcp("").replace("tcp", "http"), "needs a `path`"),
            (tcp("command = \"x\"").replace("tcp", "script"), "has no `task`"),
            (tcp("on_update = \"ignore\"\ncheck_restart { limit = 1 }"), "would restart"),
        ] {
            agent.run(&agent.web(&block, WAITS)).exits(1).complains(complaint).complains(".hcl:");
        }
    });
}

#[test]
fn every_field_survives_being_inspected_and_submitted_again() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let body = r#"task = "t"
            address = "web.test"
            on_update = "ignore_warnings"
            canary_tags = ["c"]
            canary_meta { a = "b" }
            tagged_addresses { wan = "192.0.2.1" }
            weights { passing = 5 }
            check_restart {
              limit = 3
              ignore_warnings = true
            }"#;
        let https = r#"protocol = "https"
            path = "/x"
            method = "PUT"
            body = "b"
            header { A = ["b", "c"] }
            tls_server_name = "n"
            initial_status = "warning"
            notes = "n"
            success_before_passing = 2
            failures_before_warning = 3
            failures_before_critical = 4
            check_restart { grace = "9s" }"#;
        let checks = [
            check("", "http", https),
            check("", "grpc", "grpc_service = \"s\"\ngrpc_use_tls = true\ntls_skip_verify = true"),
            check("", "script", "command = \"c\"\nargs = [\"a\"]"),
        ];
        let block = service("", &format!("{body}\n{}", checks.concat()));
        agent.submit(&agent.web(&format!("count = 0\n{block}"), WAITS));
        let stored = agent.get("/v1/job/web");
        let first = &stored["TaskGroups"][0]["Services"][0]["Checks"][0];
        assert_eq!(first["Name"], "service: \"web-g\" check");
        let restart = json!({"Limit": 3, "Grace": 9_000_000_000_u64, "IgnoreWarnings": true});
        assert_eq!(first["CheckRestart"], restart);
        agent.request("PUT", "/v1/jobs", &[], &json!({"Job": stored}).to_string()).json();
        assert_eq!(agent.get("/v1/job/web")["Version"], 0);
    });
}

#[test]
fn two_blocks_that_come_to_one_registration_are_named() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = agent.web(&service("web", "task = \"t\""), WAITS);
        let own = format!("task \"t\" {{\n{}", service("web", &check("c", "tcp", "")));
        let web = agent.run_until(&job.replace("task \"t\" {", &own), "running");
        wait_until("the event", || {
            agent.cli(&["alloc", "status", &web.id]).stdout.contains("given twice")
        });
        let [_] = agent.instances("web");
    });
}
