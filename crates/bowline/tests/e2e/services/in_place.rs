//! An edit to a service or a check is at work beside the process that was already running.

use serde_json::{Value, json};
use testkit::{Host, eventually, isolated, wait_until};

use super::{check, service};
use crate::harness::story::*;
use crate::harness::{Agent, shell_job};

/// Waits for Consul's API to have an instance of the service.
fn in_consul(host: &Host, name: &str) -> Value {
    let ask = format!("curl --noproxy '*' -s http://127.0.0.1:8500/v1/health/service/{name}");
    eventually(name, || serde_json::from_str::<Value>(&host.sh(&ask)).ok()?.get(0).cloned())
}

fn script(name: &str, text: &str, more: &str) -> String {
    check(name, "script", &format!("command = \"/bin/sh\"\nargs = [\"-c\", {text:?}]\n{more}"))
}

#[test]
fn a_service_is_registered_as_it_now_is() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let ports = network("bridge", "port \"http\" { to = 80 }\nport \"admin\" { to = 90 }");
        let job = |services: [String; 2]| {
            shell_job("web", &format!("{ports}{}", services.concat()), WAITS)
        };
        let front = r#"task = "t"
            address_mode = "alloc"
            on_update    = "ignore"
            tags         = ["new"]
            meta { tier = "gold" }
            tagged_addresses { wan = "198.51.100.7" }
            weights {
              passing = 5
              warning = 3
            }"#;
        let open = check("open", "tcp", "address_mode = \"alloc\"\nnotes = \"See the wiki\"");
        let front = service("front", &format!("{front}\n{open}")).replace("\"http\"", "\"admin\"");
        let web = agent.edit_in_place(
            &job([service("old", &check("open", "tcp", "")), service("db", "")]),
            &job([front, service("db", "address = \"db.test\"")]),
        );

        let found = in_consul(host, "front");
        let (now, address) = (&found["Service"], web.address());
        assert_eq!(now["ID"], format!("_nomad-task-{}-t-front-admin", web.id));
        assert_eq!((&now["Address"], &now["Port"]), (&json!(address), &json!(90)));
        assert!(now["Tags"] == json!(["new"]) && now["Meta"]["tier"] == "gold", "{now}");
        assert_eq!(now["TaggedAddresses"]["wan"]["Address"], "198.51.100.7");
        assert_eq!(now["Weights"], json!({"Passing": 5, "Warning": 3}));
        assert!(found["Checks"].to_string().contains("See the wiki"), "{found}");
        let open = agent.await_check(&web, "open", "failure", &format!("{address}:90"));
        assert_eq!(open["Mode"], "readiness");
        assert_eq!(agent.instances::<1>("db")[0]["Address"], "db.test");
        let [] = agent.instances("old");
    });
}

#[test]
fn a_new_provider_shows_a_service_outside_its_namespace() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.cli(&["namespace", "apply", "blue"]).succeeds();
        let script = format!("echo $$ >> {}/pids; exec sleep 600", host.dir().display());
        let job = agent.web(&service("web", "provider = \"nomad\""), &script);
        let job = job.replacen('{', "{\nnamespace = \"blue\"", 1);
        agent.run(&job).succeeds();
        let id = eventually("the service", || {
            agent.get("/v1/service/web?namespace=blue").get(0).map(|it| it["ID"].clone())
        });
        agent.run(&job.replace("\"nomad\"", "\"consul\"")).succeeds();
        assert_eq!(in_consul(host, "web")["Service"]["ID"], id);
        let pid = eventually("one pid", || host.sh("cat pids || true").trim().parse().ok());
        assert!(is_alive(pid));
    });
}

#[test]
fn a_check_runs_as_it_now_is() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let dir = host.dir().display();
        let gated = format!("test ! -e {dir}/down || exit 2");
        let counts = format!("echo >> {dir}/runs; test $(wc -l < {dir}/runs) -lt 4");
        let before = [
            check("words", "script", "command = \"true\""),
            script("slow", "exec sleep 600", "").replace("20s", "1h"),
            script("often", &counts, "").replace("\"1s\"", "\"1h\""),
            script("eager", "true", "success_before_passing = 1000"),
            script("patient", &gated, ""),
        ];
        let after = [
            script("words", "echo in $NOMAD_TASK_NAME", "task = \"u\"\non_update = \"ignore\""),
            script("slow", "exec sleep 600", "").replace("20s", "1s"),
            script("often", &counts, ""),
            script("eager", "true", ""),
            script(
                "patient",
                &gated,
                "failures_before_warning = 1\nfailures_before_critical = 1000",
            ),
            script("added", "exec sleep 600", "initial_status = \"warning\"").replace("20s", "1h"),
        ];
        let aide = "task \"u\" {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"sleep\"\nargs = [600]\n}\n}";
        let job = |checks: String| {
            agent.web(&(service("web", &format!("task = \"t\"\n{checks}")) + aide), WAITS)
        };
        let web = agent.edit_in_place(&job(before.concat()), &job(after.concat()));

        assert_eq!(agent.await_check(&web, "words", "success", "in u")["Mode"], "readiness");
        agent.await_check(&web, "slow", "failure", "timeout of 1s");
        agent.await_check(&web, "eager", "success", "");
        agent.await_check(&web, "added", "warning", "");
        agent.await_check(&web, "patient", "success", "");
        host.write("down", "");
        agent.await_check(&web, "patient", "warning", "exit code 2");
        agent.await_check(&web, "often", "warning", "");
    });
}

#[test]
fn a_stricter_check_restart_restarts_the_same_process() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let gated = format!("test ! -e {}/low", host.dir().display());
        let job = |limit: u32, grace: &str, is_lenient: bool| {
            let rule =
                format!("limit = {limit}\ngrace = {grace:?}\nignore_warnings = {is_lenient}");
            let body =
                script("c", &gated, "task = \"t\"") + &format!("check_restart {{\n{rule}\n}}");
            agent.web(&service("web", &body), WAITS)
        };
        let web = agent.edit_in_place(&job(1000, "1h", true), &job(1, "1ms", false));
        let pid = agent.pid(&web);
        host.write("low", "");
        wait_until("the restart", || !is_alive(pid));
    });
}
