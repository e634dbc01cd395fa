//! Templates that read services and keys.

use testkit::{isolated, wait_until};

use super::{SERVES, check, service};
use crate::harness::story::*;
use crate::harness::{Agent, Alloc, NO_RETRY, shell_job};

/// A job whose task prints its template's file at each start.
fn reader(data: &str) -> String {
    let template =
        format!("template {{\n destination = \"local/out\"\n splay = \"0s\"\n data = {data:?}\n}}");
    let script = "cat $NOMAD_TASK_DIR/out; echo; exec sleep 600";
    with_task(&shell_job("reader", "", script), &template)
}

#[track_caller]
fn await_file(agent: &Agent, reader: &Alloc, text: &str) {
    wait_until(text, || agent.logs(reader, "t", "stdout").lines().last() == Some(text));
}

#[test]
fn service_follows_health_and_nomad_service_does_not() {
    isolated(|host| {
        let agent = Agent::start(host, "name = \"n1\"");
        let data = [
            r#"{{ range service "blue.web" }}{{ .Address }}:{{ .Port }} {{ .ServiceMeta.v }}{{ end }}"#,
            r#"{{ range service "web|any" }}{{ .Status }} on {{ .Node }}{{ end }}"#,
            r#"{{ range nomadService "web" }}{{ .JobID }}{{ end }}"#,
            r#"{{ len (service "red.web" "any") }}"#,
            r#"{{ range services }}{{ .Name }}{{ .Tags }}{{ end }}{{ len nomadServices }}"#,
            r#"{{ range $tag, $all := service "web" | byTag }}{{ $tag }}{{ len $all }}{{ end }}"#,
            r#"{{ with node }}{{ .Node.Node }}{{ len .Services }}{{ end }}"#,
            r#"{{ range nodes }}{{ .Datacenter }}{{ end }}"#,
        ];
        let reader = agent.run_until(&reader(&data.join("|")), "running");
        await_file(&agent, &reader, "|||0|0||n10|dc1");

        let ready = check("c", "http", "path = \"/ready\"");
        let block = service("web", &format!("tags = [\"blue\"]\nmeta {{ v = 2 }}\n{ready}"));
        let web = agent.run_until(&agent.web(&block, SERVES), "running");
        await_file(&agent, &reader, "|critical on n1|web|0|web[blue]1||n11|dc1");
        host.write("www/ready", "");
        let well = format!("{} 2|passing on n1|web|0|web[blue]1|blue1|n11|dc1", web.port("http"));
        await_file(&agent, &reader, &well);
    });
}

#[test]
fn tagged_addresses_and_datacenters_are_read_and_a_misspelt_field_fails_the_task() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let tagged =
            "tagged_addresses {\n a = \"fd00::1\"\n b = \"[fd00::2]:9\"\n c = \"c.test:8\"\n}";
        let port =
            agent.run_until(&agent.web(&service("web", tagged), WAITS), "running").port("http");
        agent.cli(&["kv", "put", "app/name", "shop"]).succeeds();
        let data = [
            r#"{{ range service "web" }}{{ .ServiceMeta.absent }}"#,
            r#"{{ range .ServiceTaggedAddresses }}{{ .Address }} {{ .Port }},{{ end }}{{ end }}"#,
            r#"{{ range services "@dc1" }}{{ .Name }}{{ end }} {{ len (services "@dc2") }}"#,
            r#"{{ if node "@dc1" }}here{{ end }}{{ if node "@dc2" }}there{{ end }}{{ key "" }}"#,
        ];
        let good = agent.run_until(&reader(&data.join("|")), "running");
        let expected = format!("<no value>|fd00::1 {},fd00::2 9,c.test 8,|web 0|here", port.port());
        await_file(&agent, &good, &expected);

        for (id, data, complaint) in [
            ("a", r#"{{ range service "web" }}{{ .Adress }}{{ end }}"#, "mean \"Address\""),
            ("b", r#"{{ range nomadService "web" }}{{ .Status }}{{ end }}"#, "no field Status"),
            ("c", r#"{{ range ls "app" }}{{ .value }}{{ end }}"#, "mean \"Value\""),
        ] {
            let job = reader(data).replace("reader", id);
            let job = job.replace("group \"g\" {", &format!("group \"g\" {{\n{NO_RETRY}"));
            agent.run_until(&job, "failed").assert_event("t", complaint);
        }
    });
}

#[test]
fn nomad_service_picks_as_the_api_does_and_keeps_to_its_namespace() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let web =
            agent.web(&format!("count = 4\n{}", service("web", "provider = \"nomad\"")), WAITS);
        agent.cli(&["namespace", "apply", "other"]).succeeds();
        agent.submit(&web.replacen('{', "{\nnamespace = \"other\"", 1));
        agent.submit(&web);
        let ([_, _, _, _], [_, _, _, _]) =
            (agent.instances("web"), agent.instances("web?namespace=other"));
        let [chosen] = agent.instances("web?choose=1%7Ckey");

        let data = r#"{{ range nomadService 1 "key" "web" }}{{ .Port }}{{ end }} {{ len (nomadService "web") }} {{ len (service "web") }}"#;
        let reader = agent.run_until(&reader(data), "running");
        await_file(&agent, &reader, &format!("{} 4 4", chosen["Port"]));
    });
}

#[test]
fn a_task_waits_for_its_key_and_follows_the_others() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let data = [
            r#"{{ key "/app/name" }} {{ keyOrDefault "app/db/port" "1" }} {{ keyExists "app/db/port" }}"#,
            r#"{{ range ls "app" }}{{ .Key }}={{ .Value }};{{ end }}"#,
            r#"{{ tree "app/" | explode | toJSON }}"#,
            r#"{{ range $name, $all := tree "app" | byKey }}{{ $name }}{{ range $all }}.{{ .Key }}{{ end }}{{ end }}"#,
        ];
        agent.cli(&["kv", "put", "apple", "no"]).succeeds();
        let waiting = agent.run_until(&reader(&data.join("|")), "pending");
        wait_until("the event", || {
            let status = agent.cli(&["alloc", "status", &waiting.id]);
            status.stdout.contains("Missing: the key \"app/name\"")
        });
        agent.cli(&["kv", "put", "app/name", "shop"]).succeeds();
        let [reader] = agent.wait_for("reader", "running");
        await_file(&agent, &reader, r#"shop 1 false|name=shop;|{"name":"shop"}|"#);
        agent.cli(&["kv", "put", "app/db/port", "5"]).succeeds();
        let all = r#"shop 5 true|name=shop;|{"db":{"port":"5"},"name":"shop"}|db.port"#;
        await_file(&agent, &reader, all);
    });
}

#[test]
fn a_templates_restart_deregisters_first_and_its_own_job_does_not_see_that() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.cli(&["kv", "put", "word", "one"]).succeeds();
        let job = |delay: &str| {
            let group = format!("group \"g\" {{\nshutdown_delay = {delay:?}\nservice {{}}");
            let data = r#"{{ key "word" }} {{ len (nomadService "reader-g") }}"#;
            reader(data).replace("group \"g\" {", &group)
        };
        let reader = agent.run_until(&job("0s"), "running");
        await_file(&agent, &reader, "one 1");
        agent.submit(&job("1h"));
        agent.settle("reader");

        agent.cli(&["kv", "put", "word", "two"]).succeeds();
        let [] = agent.instances("reader-g");
        agent.cli(&["kv", "put", "word", "three"]).succeeds();
        let file = || agent.cli(&["alloc", "fs", &reader.id, "t/local/out"]).stdout;
        wait_until("the new word", || file().starts_with("three"));
        assert_eq!(file(), "three 1");
        await_file(&agent, &reader, "one 1");

        agent.submit(&job("10ms"));
        await_file(&agent, &reader, "three 1");
        let [_] = agent.instances("reader-g");
    });
}
