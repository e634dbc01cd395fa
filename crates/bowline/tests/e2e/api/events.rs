//! The event stream.

use serde_json::{Value, json};
use testkit::{isolated, wait_until};

use crate::harness::story::WAITS;
use crate::harness::{Agent, batch_job, shell_job};

const SERVED: &str = r#"update {
      max_parallel     = 1
      min_healthy_time = "1ms"
    }
    service {
      name     = "front"
      provider = "nomad"
    }"#;

fn text<'a>(event: &'a Value, key: &str) -> &'a str {
    event[key].as_str().unwrap_or_default()
}

/// Each event's topic, type and status, without repeats.
fn story(events: &[Value]) -> Vec<String> {
    let line = |event: &Value| {
        let subject = &event["Payload"][text(event, "Topic")];
        let status = ["Status", "DesiredStatus", "ClientStatus"].map(|key| text(subject, key));
        let words = [text(event, "Topic"), text(event, "Type")].into_iter().chain(status);
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    };
    let mut lines: Vec<_> = events.iter().map(line).collect();
    lines.dedup();
    lines
}

/// Makes an event that belongs to no namespace, and gives its index.
fn mark(agent: &Agent, name: &str, about: &str) -> u64 {
    let body = json!({"Name": name, "Meta": {"about": about}}).to_string();
    let answer = agent.request("PUT", "/v1/node/pools", &[], &body);
    answer.headers["x-nomad-index"].to_str().ok().and_then(|it| it.parse().ok()).expect("an index")
}

#[test]
fn a_jobs_life_is_told_to_those_who_ask_for_its_topic_key_and_namespace() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.cli(&["namespace", "apply", "blue"]).succeeds();
        let listen = |query: &str| agent.events(&format!("topic=NodePool:end&{query}"), "");
        let listeners = [
            "topic=*",
            "topic=Job:web",
            "topic=Allocation:web",
            "topic=Deployment&topic=Service:front",
            "topic=Job&namespace=blue",
            "topic=Job&namespace=*",
        ]
        .map(listen);

        agent.run(&shell_job("web", SERVED, WAITS)).succeeds();
        let [web] = agent.wait_for("web", "running");
        agent.cli(&["job", "stop", "web"]).succeeds();
        host.write("once.hcl", batch_job("once", "", "true"));
        agent.cli(&["job", "run", "-namespace=blue", "once.hcl"]).succeeds();
        wait_until("its end", || agent.get("/v1/job/once?namespace=blue")["Status"] == "dead");
        agent.cli(&["job", "stop", "-purge", "web"]).succeeds();
        agent.cli(&["system", "gc"]).succeeds();
        mark(&agent, "end", "");

        let [all, jobs, allocations, mixed, blue, everywhere] = listeners.map(|mut listener| {
            let mut events = listener.until(|event| event["Key"] == "end");
            assert_eq!(events.pop().unwrap()["Type"], "NodePoolUpserted");
            assert!(events.is_sorted_by_key(|event| event["Index"].as_u64()));
            events
        });
        let expected = [
            "Job JobRegistered pending",
            "Job PlanResult running",
            "Job JobDeregistered running",
            "Job PlanResult dead",
            "Job JobDeregistered dead",
        ];
        assert_eq!(story(&jobs), expected);
        assert_eq!(jobs.last().unwrap()["Payload"]["Deleted"], true);
        let told = story(&allocations);
        assert_eq!(told[0], "Allocation PlanResult run pending");
        assert!(told.contains(&"Allocation AllocationUpdated run running".into()), "{told:?}");
        assert!(told.contains(&"Allocation PlanResult stop running".into()), "{told:?}");
        assert_eq!(told.last().unwrap(), "Allocation AllocationUpdated stop complete");
        let first = &allocations[0];
        assert_eq!([&first["Key"], &first["Namespace"]], [&web.id, "default"]);
        assert_eq!(first["FilterKeys"], json!(["web", web.deployment_id]));
        assert_eq!(first["Payload"]["Allocation"]["NodeName"], "node1");
        let mut told = story(&mixed);
        told.retain(|line| line != "Deployment AllocationUpdated running");
        let expected = [
            "Deployment PlanResult running",
            "Service ServiceRegistration",
            "Deployment DeploymentStatusUpdate successful",
            "Service ServiceDeregistration",
        ];
        assert_eq!(told, expected);
        let expected = [
            "Job JobRegistered pending",
            "Job PlanResult running",
            "Job AllocationUpdated dead",
            "Job JobBatchDeregistered dead",
        ];
        assert_eq!(story(&blue), expected);
        assert_eq!(everywhere.len(), jobs.len() + blue.len());
        let told = story(&all);
        for line in ["Node NodeRegistration ready", "Evaluation JobRegistered pending"] {
            assert!(told.contains(&line.into()), "{told:?}");
        }
        assert!(all.iter().all(|event| event["Namespace"] != "blue"));

        // The past is shown as it was, though the job has gone.
        let since = format!("topic=Allocation&index={}", allocations[1]["Index"]);
        let again = listen(&since).until(|event| event["Key"] == "end");
        assert_eq!(again[..again.len() - 1], allocations[1..]);

        for query in ["topic=Jobs", "topic=Job:", "index=x", "namespace=red"] {
            let answer = agent.request("GET", &format!("/v1/event/stream?{query}"), &[], "");
            assert!((400..500).contains(&answer.status), "{query}: {answer:?}");
        }
    });
}

#[test]
fn the_buffer_is_bounded_a_quiet_stream_beats_and_a_slow_reader_is_told_of_the_gap() {
    isolated(|host| {
        let agent = Agent::start(host, "server { event_buffer_size = 2 }");
        let mut quiet = agent.events("topic=Job", "");
        let indexes = ["a", "b", "c"].map(|name| mark(&agent, name, ""));
        let kept = agent.events("topic=NodePool", "").until(|event| event["Key"] == "c");
        assert_eq!(Vec::from_iter(kept.iter().map(|it| text(it, "Key"))), ["b", "c"]);

        let mut ahead = agent.events(&format!("topic=NodePool&index={}", indexes[2] + 2), "");
        let mut slow = agent.events(&format!("topic=NodePool&index={}", indexes[2] + 1), "");
        // First enough to fill the socket, and then more commits than a listener may lag by.
        let large = "x".repeat(60_000);
        let sent = (0..800).map(|number| mark(&agent, "d", if number < 250 { &large } else { "" }));
        let sent: Vec<_> = sent.collect();
        let first = &ahead.until(|_| true)[0];
        assert!(first["Index"].as_u64() >= Some(indexes[2] + 2));
        let mut lines: Vec<_> = std::iter::from_fn(|| slow.line()).collect();
        let error = lines.pop().unwrap();
        let read: Vec<_> = lines.iter().filter_map(|line| line["Index"].as_u64()).collect();
        assert_eq!(read, sent[..read.len()]);
        let from = format!("from index {} on were not sent", read.last().unwrap() + 1);
        assert!(text(&error, "Error").contains(&from), "{error}");

        assert_eq!(quiet.line(), Some(json!({})));
        drop((quiet, ahead));
        wait_until("the listeners to be forgotten", || {
            super::metrics::scrape(&agent).of("bowline_server_event_listeners") == 0.0
        });
    });
}

#[test]
fn with_no_buffer_it_is_still_live_and_it_can_be_turned_off() {
    isolated(|host| {
        let agent = Agent::start(host, "server { event_buffer_size = 0 }");
        mark(&agent, "before", "");
        let mut events = agent.events("topic=NodePool", "");
        agent.cli(&["node", "pool", "delete", "before"]).succeeds();
        assert_eq!(story(&events.until(|_| true)), ["NodePool NodePoolDeleted"]);
        let mut events = agent.events("topic=Node", "");
        agent.cli(&["node", "eligibility", "-disable", "-self"]).succeeds();
        let closed = events.until(|event| event["Type"] == "NodeEligibility").pop().unwrap();
        assert_eq!(closed["Payload"]["Node"]["SchedulingEligibility"], "ineligible");
        agent.cli(&["node", "drain", "-enable", "-self"]).succeeds();
        let draining = events.until(|event| event["Type"] == "NodeDrain").pop().unwrap();
        assert_eq!(draining["Payload"]["Node"]["Drain"], true);
        drop(agent);

        let agent = Agent::start(host, "server { enable_event_broker = false }");
        let answer = agent.request("GET", "/v1/event/stream", &[], "");
        assert!(answer.status == 400 && answer.body.contains("enable_event_broker"), "{answer:?}");
    });
}
