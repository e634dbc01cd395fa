//! `job plan` says what `job run` then does, and changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use api::view::{GroupUpdates, PlanResponse};
use serde_json::{Value, json};
use testkit::{Host, isolated};

use crate::harness::story::*;
use crate::harness::{Agent, Alloc, Outcome, shell_job};

const PUBLIC: &str = "host_network \"public\" { interface = \"eth1\" }";

fn plan(host: &Host, agent: &Agent, job: &str) -> Outcome {
    host.write("planned.hcl", job);
    agent.cli(&["job", "plan", "planned.hcl"])
}

fn web(host_network: &str) -> String {
    shell_job("web", &network("bridge", &http_port(80, host_network)), WAITS)
}

#[test]
fn a_plan_of_a_new_job_stores_nothing() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let index = || agent.request("GET", "/v1/jobs", &[], "").headers["x-nomad-index"].clone();
        let before = index();
        plan(host, &agent, &web(""))
            .exits(1)
            .prints(
                "+ Job: \"web\"\n+ Task Group: \"g\" (1 create)\n  + Task: \"t\" (forces create)",
            )
            .prints("- All tasks successfully allocated.")
            .prints("bowline job run -check-index 0 planned.hcl");
        assert_eq!((agent.get("/v1/jobs"), index()), (json!([]), before));
    });
}

#[test]
fn a_plan_names_the_field_that_replaces_and_the_addresses_that_move() {
    isolated(|host| {
        let agent = Agent::start(host, &client(PUBLIC));
        let running = agent.run_until(&web(""), "running");
        plan(host, &agent, &web("public"))
            .exits(1)
            .prints("+/- Task Group: \"g\" (1 create/destroy update)")
            .prints("+/- HostNetwork: \"default\" => \"public\"")
            .prints("- Task Group \"g\": network.port[\"http\"].host_network")
            .prints("- opens 198.51.100.10:80 (group \"g\", port \"http\")")
            .prints("- closes 192.0.2.10:80 (group \"g\", port \"http\")");
        assert!(is_alive(agent.pid(&running)));
    });
}

#[test]
fn a_plan_names_a_constraint_that_the_node_no_longer_meets() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run_until(&shell_job("web", "", WAITS), "running");
        let on = |kernel: &str| {
            let rule = format!("attribute = \"${{attr.kernel.name}}\"\n value = {kernel:?}");
            shell_job("web", &format!("constraint {{\n{rule}\n}}"), WAITS)
        };
        plan(host, &agent, &on("linux")).exits(0).never_says("force replacement");
        plan(host, &agent, &on("plan9"))
            .exits(1)
            .prints("(1 create/destroy update)")
            .prints("Task Group \"g\": constraint");
    });
}

#[test]
fn the_exit_code_tells_no_change_from_a_change_and_from_an_error() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run_until(&web(""), "running");
        plan(host, &agent, &web("")).exits(0).prints("Task Group: \"g\" (1 ignore)");
        plan(host, &agent, &web("").replace("SIGTERM", "SIGHUP"))
            .exits(0)
            .prints("Task: \"t\" (forces in-place update)");
        plan(host, &agent, &web("nowhere"))
            .exits(1)
            .prints("(1 create/destroy update)")
            .prints("- WARNING: Failed to place all allocations.")
            .prints("missing host network \"nowhere\"");
        plan(host, &agent, &web("").replace("bridge", "brigde"))
            .exits(255)
            .complains("planned.hcl:");
        agent.cli(&["job", "plan", "-no-such-flag", "planned.hcl"]).exits(255);
    });
}

#[test]
fn a_stale_check_index_is_refused_and_the_running_version_stays() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run_until(&web(""), "running");
        let index = agent.get("/v1/job/web")["JobModifyIndex"].to_string();
        plan(host, &agent, &web("").replace("SIGTERM", "SIGHUP"))
            .prints(&format!("-check-index {index} "));
        let run = || agent.cli(&["job", "run", "-detach", "-check-index", &index, "planned.hcl"]);
        run().succeeds();
        host.write("planned.hcl", web(""));
        run().exits(1).complains("conflicting job modify index");
        assert_eq!(agent.get("/v1/job/web")["Version"], 1);
    });
}

/// Few choices, so that successive jobs have much in common. Every one fits on the node.
fn random_job(random: &mut fastrand::Rng) -> Value {
    let names: Vec<_> =
        ["a", "b", "c"].into_iter().filter(|name| *name == "a" || random.u8(..4) > 0).collect();
    let group = |name| {
        let task = json!({
            "Name": "t", "Driver": "raw_exec", "Config": {"command": "sleep", "args": ["600"]},
            "Env": {"V": (random.u8(..4) / 3).to_string()}, "KillTimeout": random.u8(1..3),
            "Resources": {"CPU": 1, "MemoryMB": 16},
        });
        let network =
            json!({"DynamicPorts": [{"Label": if random.u8(..4) > 0 { "p" } else { "q" }}]});
        json!({"Name": name, "Count": random.u8(..4), "Networks": [network], "Tasks": [task]})
    };
    let groups: Vec<_> = names.into_iter().map(group).collect();
    let most = random.u8(..3);
    let canary = most.min(random.u8(..3));
    // With manual health, a deployment takes its first step and no other.
    let update = json!({"MaxParallel": most, "Canary": canary, "HealthCheck": "manual"});
    json!({"Job": {"ID": "web", "Update": update, "TaskGroups": groups}})
}

#[test]
fn whatever_the_edit_the_plan_is_what_the_run_then_does() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let wanted = || {
            let allocs =
                agent.allocs("web").into_iter().filter(|alloc| alloc.desired_status == "run");
            let seat = |alloc: &Alloc| {
                let is_canary = alloc.deployment_status.as_ref().is_some_and(|it| it.canary);
                (alloc.name.clone(), is_canary.then(|| alloc.id.clone()))
            };
            allocs.map(|alloc| (seat(&alloc), alloc)).collect::<BTreeMap<_, _>>()
        };
        let mut random = fastrand::Rng::with_seed(5);
        let mut kinds_seen = BTreeSet::new();
        for _ in 0..40 {
            let job = random_job(&mut random).to_string();
            let before = wanted();
            let answer = agent.request("PUT", "/v1/job/web/plan", &[], &job).json();
            let plan: PlanResponse = serde_json::from_value(answer).unwrap();
            agent.request("PUT", "/v1/jobs", &[], &job).json();
            agent.settle("web");
            let after = wanted();

            let mut done = BTreeMap::<String, GroupUpdates>::new();
            for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                let (old, new) = (before.get(name), after.get(name));
                let counts = done.entry(old.or(new).unwrap().task_group.clone()).or_default();
                *match (old, new) {
                    (None, _) if name.1.is_some() => &mut counts.canary,
                    (None, _) => &mut counts.place,
                    (_, None) => &mut counts.stop,
                    (Some(old), Some(new)) if old.id != new.id => &mut counts.destructive_update,
                    (Some(old), Some(new)) if old.job_version != new.job_version => {
                        &mut counts.in_place_update
                    }
                    _ => &mut counts.ignore,
                } += 1;
            }
            assert_eq!(plan.annotations.by_group, done, "{job}");
            kinds_seen.extend(done.values().flat_map(|counts| counts.by_name().into_keys()));
            if agent.get("/v1/job/web/deployment")["Status"] == "running" {
                // The addresses are those of its end.
                continue;
            }
            let total =
                |count: fn(&GroupUpdates) -> u32| done.values().map(count).sum::<u32>() as usize;
            assert_eq!(plan.opening.len(), total(|it| it.place + it.destructive_update), "{job}");
            assert_eq!(plan.closing.len(), total(|it| it.stop + it.destructive_update), "{job}");
        }
        assert!(kinds_seen.len() >= 6, "the edits were too alike: {kinds_seen:?}");
    });
}

#[test]
fn an_edited_template_shows_only_the_lines_that_changed() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |middle: &str| {
            let data = format!("data = \"first\\n{middle}\\nlast\"");
            let template = format!("template {{\n{data}\ndestination = \"local/a\"\n}}");
            with_task(&shell_job("web", "count = 0", WAITS), &template)
        };
        agent.submit(&job("one"));
        plan(host, &agent, &job("two\\nthree"))
            .prints("+/- Template {")
            .prints("+/- EmbeddedTmpl: from line 2\n - \"one\"\n + \"two\"\n + \"three\"\n")
            .never_says("first")
            .never_says("last");
    });
}
