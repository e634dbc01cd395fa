//! The HTTP API, as a script uses it.

mod events;
pub(crate) mod lists;
pub(crate) mod metrics;

use std::thread;

use serde_json::{Value, json};
use testkit::{isolated, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, shell_job};

#[track_caller]
fn put(agent: &Agent, path: &str, body: Value) -> Value {
    agent.request("PUT", path, &[], &body.to_string()).json()
}

/// The answer and its `X-Nomad-Index`.
#[track_caller]
fn indexed(agent: &Agent, path: &str) -> (Value, u64) {
    let answer = agent.request("GET", path, &[], "");
    let index = answer.headers["x-nomad-index"].to_str().ok().and_then(|text| text.parse().ok());
    (answer.json(), index.expect("an index"))
}

#[test]
fn a_job_is_parsed_registered_and_followed_through_every_route() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = put(&agent, "/v1/jobs/parse", json!({"JobHCL": shell_job("web", BRIDGE, WAITS)}));
        assert_eq!(put(&agent, "/v1/validate/job", json!({"Job": job}))["Error"], "");
        let receipt = put(&agent, "/v1/jobs", json!({"Job": job}));
        let [web] = agent.wait_for("web", "running");
        let (id, node, eval) = (&web.id, &web.node_id, &web.eval_id);
        assert_eq!(receipt["EvalID"], *eval);

        for (path, pointer, expected) in [
            ("jobs?prefix=w", "/0/JobSummary/Summary/g/Running", json!(1)),
            ("jobs?prefix=x", "", json!([])),
            ("job/web", "/Status", json!("running")),
            ("job/web", "/TaskGroups/0/Networks/0/DynamicPorts/0/To", json!(8080)),
            ("job/web/versions", "/Versions/0/Version", json!(0)),
            ("job/web/evaluations", "/0/TriggeredBy", json!("job-register")),
            ("job/web/deployment", "", json!(null)),
            (&format!("allocations?prefix={}", &id[..8]), "/0/ID", json!(id)),
            (&format!("allocation/{id}"), "/Job/ID", json!("web")),
            (&format!("allocation/{id}"), "/TaskStates/t/State", json!("running")),
            (&format!("evaluation/{eval}"), "/Status", json!("complete")),
            (&format!("evaluation/{eval}/allocations"), "/0/ID", json!(id)),
            (&format!("node/{node}"), "/Drivers/exec/Healthy", json!(true)),
            (&format!("node/{node}/allocations"), "/0/ID", json!(id)),
            ("agent/health", "/client/ok", json!(true)),
        ] {
            assert_eq!(
                agent.get(&format!("/v1/{path}")).pointer(pointer),
                Some(&expected),
                "{path}"
            );
        }
        for path in ["job/absent", "allocation/00000000-0000-0000-0000-000000000000", "volumes"] {
            assert_eq!(agent.request("GET", &format!("/v1/{path}"), &[], "").status, 404, "{path}");
        }
        let refusal = agent.request("DELETE", "/v1/jobs", &[], "");
        assert_eq!((refusal.status, refusal.body.as_str()), (405, "/v1/jobs does not take DELETE"));

        put(&agent, "/v1/job/web", json!({"Job": agent.get("/v1/job/web")}));
        assert_eq!(agent.get("/v1/job/web")["Version"], 0);
    });
}

#[test]
fn a_blocking_query_waits_for_a_change_to_its_own_answer() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let web = agent.run_until(&shell_job("web", "", WAITS), "running");
        agent.settle("web");
        let alloc = format!("/v1/allocation/{}", web.id);
        let paths = ["/v1/job/web", "/v1/job/web/allocations", "/v1/job/web/summary", &alloc];
        let before = paths.map(|path| (path, indexed(&agent, path)));
        thread::scope(|scope| {
            let agent = &agent;
            let waiting = before.each_ref().map(|(path, (_, index))| {
                scope.spawn(move || indexed(agent, &format!("{path}?index={index}")))
            });
            agent.run_until(&shell_job("other", "", WAITS), "running");
            for (path, answer) in &before {
                assert_eq!(
                    &indexed(agent, &format!("{path}?index={}&wait=20ms", answer.1)),
                    answer
                );
            }
            assert!(!waiting.iter().any(|query| query.is_finished()));

            agent.request("DELETE", "/v1/job/web", &[], "").json();
            for (query, (path, (_, index))) in waiting.into_iter().zip(&before) {
                assert!(query.join().unwrap().1 > *index, "{path}");
            }
        });
    });
}

#[test]
fn a_stopped_job_is_remembered_and_a_purged_one_is_not() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = shell_job("web", &network("bridge", &http_port(80, "default")), WAITS);
        agent.run_until(&job, "running");
        agent.request("DELETE", "/v1/job/web", &[], "").json();
        let [_] = agent.wait_for("web", "complete");
        agent.settle("web");
        let stopped = agent.get("/v1/job/web");
        assert_eq!((&stopped["Stop"], &stopped["Status"]), (&json!(true), &json!("dead")));

        let pid = agent.pid(&agent.run_until(&job, "running"));
        let (_, index) = indexed(&agent, "/v1/jobs");
        agent.request("DELETE", "/v1/job/web?purge=true", &[], "").json();
        assert_eq!(agent.request("GET", "/v1/job/web", &[], "").status, 404);
        assert_eq!(indexed(&agent, &format!("/v1/jobs?index={index}")).0, json!([]));
        wait_until("its task and files to go", || {
            !is_alive(pid) && host.sh("ls data/alloc").is_empty()
        });
        assert_eq!(agent.run_until(&job, "running").job_version, 0);
    });
}

#[test]
fn a_job_that_is_purged_and_run_again_at_once_gets_its_port_back() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let group = network("bridge", &http_port(80, "default"));
        let job = shell_job("web", &group, &format!("trap '' TERM; {WAITS}"));
        let job = with_task(&job, "kill_timeout = \"500ms\"");
        let old = agent.run_until(&job, "running");
        let pid = agent.pid(&old);
        agent.request("DELETE", "/v1/job/web?purge=true", &[], "").json();
        agent.run(&job).succeeds();
        let [new] = agent.wait_for("web", "running");
        let _server = new.serve();
        assert!(new.id != old.id && !is_alive(pid));
        assert_eq!(peer_asks(new.port("http")).label, new.id);
    });
}

#[test]
fn a_list_comes_in_pages_in_either_order() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        ["b", "c", "a"].iter().for_each(|id| agent.submit(&shell_job(id, "count = 0", "")));
        let pages = |list: &str, key: &str| {
            let (mut pages, mut token) = (Vec::new(), Some(String::new()));
            while let Some(from) = token {
                let page = agent.request("GET", &format!("/v1/{list}&next_token={from}"), &[], "");
                let items = page.json().as_array().unwrap().clone();
                pages
                    .push(items.iter().map(|item| item[key].as_str().unwrap()).collect::<String>());
                token = page.headers.get("x-nomad-nexttoken").map(|t| t.to_str().unwrap().into());
            }
            pages
        };
        assert_eq!(pages("jobs?per_page=2", "ID"), ["ab", "c"]);
        assert_eq!(pages("jobs?per_page=0", "ID"), ["abc"]);
        assert_eq!(pages("evaluations?per_page=2", "JobID"), ["bc", "a"]);
        assert_eq!(pages("evaluations?per_page=2&reverse=true", "JobID"), ["ac", "b"]);
    });
}

#[test]
fn a_request_is_refused_by_name_for_what_would_have_no_effect() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = put(&agent, "/v1/jobs/parse", json!({"JobHCL": shell_job("web", "", WAITS)}));
        for (key, value, expected) in [
            ("EnforceIdx", json!(true), "Did you mean \"EnforceIndex\"?"),
            ("evalpriority", json!(9), "`EvalPriority` is not supported"),
            ("Namespace", json!("blue"), "namespace \"blue\""),
            ("Region", json!("mars"), "region \"mars\""),
        ] {
            let body = json!({"Job": job, key: value}).to_string();
            let answer = agent.request("PUT", "/v1/jobs", &[], &body);
            assert!(answer.status >= 400 && answer.body.contains(expected), "{answer:?}");
        }
        assert_eq!(agent.get("/v1/jobs"), json!([]));
        let from_go = json!({"Job": job, "Namespace": "default", "SecretID": "x", "Headers": null});
        put(&agent, "/v1/jobs", from_go);
    });
}

#[test]
fn a_job_too_large_to_store_or_to_run_is_told_its_own_limit() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        for (meta_bytes, tasks) in [(2 << 20, 1), (100 << 10, 20)] {
            let task =
                |n| json!({"Name": format!("t{n}"), "Driver": "exec", "Config": {"command": "x"}});
            let group = json!({"Name": "g", "Tasks": (0..tasks).map(task).collect::<Vec<_>>()});
            let job =
                json!({"ID": "big", "Meta": {"a": "x".repeat(meta_bytes)}, "TaskGroups": [group]});
            let answer = agent.request("PUT", "/v1/jobs", &[], &json!({"Job": job}).to_string());
            assert!(answer.body.contains("the limit is 1040384"), "{answer:?}");
        }
    });
}
