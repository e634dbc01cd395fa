//! What a token sees and does where its policy covers only a part.

use serde_json::json;
use testkit::{eventually, isolated};

use super::{CONSUL, ask, guarded, in_namespace, read};
use crate::harness::shell_job;
use crate::harness::story::{WAITS, client, under_exec};

#[test]
fn lists_hold_only_the_namespaces_and_paths_that_the_token_may_read() {
    isolated(|host| {
        let agent = guarded(host, "");
        for name in ["team-mine", "team-theirs"] {
            agent.cli(&["namespace", "apply", name]).succeeds();
            agent.cli(&["node", "pool", "apply", name]).succeeds();
            let group = format!("service {{ name = {name:?} }}\nupdate {{ max_parallel = 1 }}");
            agent.submit(&in_namespace(&shell_job("web", &group, WAITS), name));
            agent.put(&format!("/v1/var/app?namespace={name}"), &json!({"Items": {"a": "b"}}));
            agent
                .put(&format!("/v1/var/{name}?namespace=team-mine"), &json!({"Items": {"a": "b"}}));
        }
        eventually("both services", || agent.get("/v1/services?namespace=*").get(1).map(drop));
        let rules = r#"
            namespace "team-*" {
              policy = "read"
              variables {
                path "*"       { capabilities = ["list"] }
                path "*theirs" { capabilities = ["deny"] }
              }
            }
            namespace "team-theirs" { policy = "deny" }
            node_pool "*-mine" { policy = "read" }
            node_pool "default" { policy = "read" }
            node { policy = "read" }"#;
        let token = agent.grant("team", rules);
        let node = agent.get("/v1/nodes")[0]["ID"].as_str().expect("an id").to_owned();
        let lists = "jobs allocations evaluations deployments services vars namespaces node/pools node/pool/default/jobs";
        let mut targets: Vec<_> =
            lists.split(' ').map(|list| format!("/v1/{list}?namespace=*")).collect();
        targets.push(format!("/v1/node/{node}/allocations"));
        targets.extend(["services", "node/node1"].map(|end| format!("{CONSUL}/v1/catalog/{end}")));
        for target in targets {
            assert!(read(&agent.token, &target).contains("team-theirs"), "{target}");
            let seen = read(&token, &target);
            assert!(
                seen.contains("team-mine") && !seen.contains("team-theirs"),
                "{target}: {seen}"
            );
        }
        assert!(read(&token, "/v1/job/web?namespace=*").contains("team-mine"));
        assert_eq!(ask(&token, "GET", "/v1/var/app?namespace=team-mine", "").0, 403);
    });
}

#[test]
fn a_job_is_judged_by_its_own_namespace_and_its_volumes() {
    isolated(|host| {
        let offer = format!("host_volume \"data\" {{ path = {:?} }}", host.dir());
        let agent = guarded(host, &client(&offer));
        agent.cli(&["namespace", "apply", "mine"]).succeeds();
        let rules = r#"namespace "mine" { capabilities = ["register-job", "plan-job", "revert-job", "deregister-job"] }
            host_volume "da*" { policy = "read" }"#;
        let token = agent.grant("deployer", rules);
        let job = |namespace: &str, source: &str, read_only: bool| {
            let volume = format!(
                "count = 0\nvolume \"v\" {{\n type = \"host\"\n source = {source:?}\n read_only = {read_only}\n}}"
            );
            let text = in_namespace(&shell_job("web", &volume, WAITS), namespace);
            agent.put("/v1/jobs/parse", &json!({"JobHCL": text}))
        };
        for (body, query, refusal) in [
            (json!({"Job": job("default", "data", true)}), "", "in the namespace \"default\""),
            (json!({"Job": job("default", "data", true)}), "*", "in the namespace \"default\""),
            (json!({"Job": job("mine", "data", true)}), "default", "in the namespace \"default\""),
            (
                json!({"Job": job("mine", "data", false)}),
                "",
                "mount-readwrite on the host volume \"data\"",
            ),
            (
                json!({"Job": job("mine", "etc", true)}),
                "",
                "mount-readonly on the host volume \"etc\"",
            ),
        ] {
            for path in ["jobs", "job/web", "job/web/plan"] {
                let (status, text) =
                    ask(&token, "PUT", &format!("/v1/{path}?namespace={query}"), &body.to_string());
                assert!(status == 403 && text.contains(refusal), "{path}: {status} {text}");
            }
        }
        assert_eq!(agent.get("/v1/jobs?namespace=*"), json!([]));

        agent.put("/v1/jobs", &json!({"Job": job("mine", "data", false)}));
        let allowed = json!({"Job": job("mine", "data", true)}).to_string();
        assert_eq!(ask(&token, "PUT", "/v1/jobs", &allowed).0, 200);
        let back = json!({"JobID": "web", "JobVersion": 0}).to_string();
        let (status, text) = ask(&token, "PUT", "/v1/job/web/revert?namespace=mine", &back);
        assert!(status == 403 && text.contains("mount-readwrite"), "{text}");
        assert_eq!(ask(&token, "DELETE", "/v1/job/web?namespace=mine&purge=true", "").0, 403);
        assert_eq!(ask(&token, "DELETE", "/v1/job/web?namespace=mine", "").0, 200);

        // A job of that name elsewhere is not found by way of `*`.
        agent.put("/v1/jobs", &json!({"Job": job("default", "data", true)}));
        agent.request("DELETE", "/v1/job/web?namespace=mine&purge=true", &[], "").json();
        ask(&token, "DELETE", "/v1/job/web?namespace=*", "");
        assert_eq!(agent.get("/v1/job/web")["Stop"], false);
    });
}

#[test]
fn the_write_policy_is_enough_for_a_days_work_but_not_for_a_shell_on_the_node() {
    isolated(|host| {
        let agent = guarded(host, "");
        let token = agent.grant("developer", r#"namespace "default" { policy = "write" }"#);
        let update = "update {\n max_parallel = 1\n min_healthy_time = \"10ms\"\n}";
        host.write("boxed.hcl", under_exec(&shell_job("boxed", update, WAITS)));
        agent.cli_as(&token, "job plan boxed.hcl").exits(1).never_says("denied");
        agent.cli_as(&token, "job run boxed.hcl").succeeds().never_says("denied");
        let [boxed] = agent.wait_for("boxed", "running");
        agent.wait_for_log(&boxed, "t", "pid");
        for line in [
            "job status boxed",
            "status boxed",
            "status ID",
            "alloc status ID",
            "alloc logs ID",
            "alloc fs ID",
            "alloc exec ID /bin/true",
            "alloc signal -s SIGCONT ID",
            "job history boxed",
            "deployment list",
            "job stop boxed",
        ] {
            agent.cli_as(&token, &line.replace("ID", &boxed.id)).succeeds().never_says("denied");
        }

        let raw = agent.run_until(&shell_job("raw", "", WAITS), "running");
        let exec = format!("alloc exec {} /bin/echo inside", raw.id);
        agent.cli_as(&token, &exec).exits(1).complains("this needs alloc-node-exec");
        let rules = r#"namespace "default" { capabilities = ["read-job", "alloc-exec", "alloc-node-exec"] }"#;
        agent.cli_as(&agent.grant("operator", rules), &exec).succeeds().prints("inside");
    });
}

#[test]
fn a_filter_sees_no_more_of_a_job_than_its_caller_may() {
    isolated(|host| {
        let agent = guarded(host, "");
        agent.submit(&shell_job("web", "count = 0\nmeta { word = \"s3cret\" }", WAITS));
        let lister =
            agent.grant("lister", r#"namespace "default" { capabilities = ["list-jobs"] }"#);
        assert!(read(&lister, "/v1/jobs?filter=Name==web").contains("web"));
        let guess = |token: &str, word: &str| {
            ask(token, "GET", &format!("/v1/jobs?filter=TaskGroups.0.Meta.word=={word}"), "")
        };
        assert_ne!(guess(&agent.token, "s3cret"), guess(&agent.token, "wrong"));
        assert_eq!(guess(&lister, "s3cret"), guess(&lister, "wrong"));
    });
}

#[test]
fn one_who_may_only_write_a_variable_or_one_pool_gets_no_more() {
    isolated(|host| {
        let agent = guarded(host, "");
        agent.put("/v1/var/db", &json!({"Items": {"password": "s3cret"}}));
        let rules = r#"namespace "default" {
              variables { path "db" { capabilities = ["write", "destroy"] } }
            }
            node_pool "gpu" { capabilities = ["write"] }"#;
        let token = agent.grant("rotator", rules);
        for method in ["PUT", "DELETE"] {
            let (status, text) =
                ask(&token, method, "/v1/var/db?cas=0", r#"{"Items": {"a": "b"}}"#);
            assert!(status == 409 && !text.contains("s3cret"), "{status} {text}");
        }
        for (name, status) in [("gpu", 200), ("other", 403)] {
            let body = json!({"Name": name}).to_string();
            assert_eq!(ask(&token, "PUT", "/v1/node/pools", &body).0, status);
        }
    });
}
