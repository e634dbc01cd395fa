//! Proxies through edits, stops, renewals and the agent's death.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;
use testkit::{isolated, wait_until};

use super::{assert_carries, member, service, upstream};
use crate::harness::story::{WAITS, network, with_task};
use crate::harness::{Agent, Background, command, shell_job};

#[test]
fn old_and_new_connections_outlive_the_agent_and_their_certificates() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let (api, web) = agent.api_and_web();
        let old = web.dial(&api);
        let certificates = || {
            [&api, &web].map(|alloc| {
                let (id, name) = (&alloc.id, &alloc.job_id);
                let file =
                    format!("data/client/allocations/{id}/mesh/connect-proxy-{name}/snapshot.json");
                let file: Value =
                    serde_json::from_slice(&fs::read(host.dir().join(file)).unwrap()).unwrap();
                file["snapshot"]["credentials"]["certificate"].as_str().unwrap().to_owned()
            })
        };

        agent.end(Signal::KILL);
        assert_carries(&old);
        assert_carries(&web.dial(&api));

        host.write("agent/extra.hcl", "server { leaf_cert_ttl = \"9s\" }");
        let mut last = certificates();
        agent.start_again();
        for renewal in ["the new agent's certificates", "their renewal"] {
            wait_until(renewal, || {
                assert_carries(&web.dial(&api));
                certificates().iter().all(|now| !last.contains(now))
            });
            last = certificates();
        }
        assert_carries(&old);
        assert_carries(&web.dial(&api));
        assert_eq!(agent.allocs("api")[0].task_states["connect-proxy-api"].restarts, 0);
    });
}

#[test]
fn the_proxy_serves_a_tasks_first_and_last_call_and_an_edited_upstream_takes_effect() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let [api] = agent.join(&member("api", "bridge", ""));
        let _serving = api.serve();
        let call = "busybox nc $NOMAD_UPSTREAM_IP_api $NOMAD_UPSTREAM_PORT_api < /dev/null";
        let job = |port| {
            let hook = |hook| {
                format!(
                    "task \"{hook}\" {{\n driver = \"raw_exec\"\n lifecycle {{ hook = \"{hook}\" }}\n \
                     config {{\n command = \"/bin/sh\"\n args = [\"-c\", {call:?}]\n}}\n}}\n"
                )
            };
            let parts = [network("bridge", ""), service("web", &upstream("api", port), "")];
            let group = parts.concat() + &hook("prestart") + &hook("poststop");
            let script = format!(
                "trap 'sleep 0.5; {call}; exit' TERM; echo at $NOMAD_UPSTREAM_ADDR_api; sleep 600 & wait"
            );
            shell_job("web", &group, &script)
        };
        let [old] = agent.join(&job(9000));
        agent.wait_for_log(&old, "t", "at 127.0.0.1:9000");
        assert!(agent.logs(&old, "prestart", "stdout").contains(&api.id));
        assert_eq!(old.task_states["prestart"].restarts, 0);

        agent.cli(&["alloc", "restart", &old.id]).succeeds();
        agent.wait_for_log(&old, "t", "127.0.0.1\nat 127.0.0.1:9000");

        agent.submit(&job(9888));
        agent.wait_for::<1>("web", "complete");
        assert_eq!(agent.logs(&old, "t", "stdout").matches(&api.id).count(), 2);
        assert!(agent.logs(&old, "poststop", "stdout").contains(&api.id));
        let [new] = agent.join(&job(9888));
        agent.wait_for_log(&new, "t", "at 127.0.0.1:9888");
        assert_eq!((new.calls(9888), new.calls(9000)), (Some(api.id.clone()), None));
    });
}

#[test]
fn a_stop_that_overtakes_a_restart_still_runs_the_poststop_task() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let last = "task \"last\" {\n driver = \"raw_exec\"\n lifecycle { hook = \"poststop\" }\n \
                    config { command = \"true\" }\n}\n";
        let group = network("bridge", "") + &service("web", "", "");
        let job = with_task(&shell_job("web", &group, WAITS), "shutdown_delay = \"1h\"");
        let [web] = agent.join(&job.replace("task \"t\"", &format!("{last}task \"t\"")));
        let mut restart = command(host, &["alloc", "restart", &web.id]);
        let _restarting = Background::start(host, &mut restart);
        wait_until("the restart to begin", || {
            agent.allocs("web")[0].event_types("t").contains(&"Waiting for shutdown delay")
        });

        agent.cli(&["job", "stop", "-detach", "-no-shutdown-delay", "web"]).succeeds();
        let [web] = agent.wait_for("web", "complete");
        web.assert_event("last", "Exit Code: 0");
    });
}
