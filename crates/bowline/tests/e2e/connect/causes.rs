//! What an operator is told, and which task a command means.

use testkit::{isolated, wait_until};

use super::{member, service, upstream};
use crate::harness::story::{WAITS, network};
use crate::harness::{Agent, shell_job};

#[test]
fn a_call_that_finds_no_instance_logs_why_and_a_misspelt_intention_is_pointed_out() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let closed = "check {\n type = \"tcp\"\n interval = \"1s\"\n timeout = \"20s\"\n}";
        let services = service("store", "", closed) + "service { name = \"plain\" }";
        let [store] = agent.join(&shell_job("store", &(network("bridge", "") + &services), WAITS));
        let remote = upstream("store", 9003).replace("9003", "9003\n datacenter = \"far\"");
        let all =
            [upstream("Store", 9000), upstream("plain", 9001), upstream("store", 9002), remote];
        let [web] = agent.join(&member("web", "bridge", &all.concat()));
        for (port, cause) in [
            (9000, "no running service has that name. Did you mean \"store\"?"),
            (9001, "it is not in the mesh"),
            (9002, &format!("See `bowline alloc checks {}`", &store.id[..8])),
            (9003, "none is in datacenter \"far\""),
        ] {
            wait_until(cause, || {
                assert_eq!(web.calls(port), None);
                agent.logs(&web, "connect-proxy-web", "stderr").contains(cause)
            });
        }

        let deny = |destination| agent.cli(&["intention", "create", "-deny", "*", destination]);
        deny("stroe").succeeds().complains("Did you mean \"store\"?");
        deny("store").succeeds().never_says("Warning");
    });
}

#[test]
fn a_command_that_names_no_task_does_not_mean_the_proxy() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = "trap 'echo alarm' ALRM; echo up; while :; do sleep 600 & wait; done";
        let group = network("bridge", "") + &service("web", "", "");
        let [web] = agent.join(&shell_job("web", &group, script));
        agent.wait_for_log(&web, "t", "up");
        agent.cli(&["alloc", "logs", &web.id]).succeeds().prints("up");
        agent.cli(&["alloc", "exec", &web.id, "printenv", "NOMAD_TASK_NAME"]).prints("t\n");

        agent.cli(&["alloc", "signal", "-s", "SIGALRM", &web.id]).succeeds();
        agent.wait_for_log(&web, "t", "alarm");
        wait_until("the event", || agent.allocs("web")[0].event_types("t").contains(&"Signaling"));
        assert!(agent.allocs("web")[0].event_types("connect-proxy-web").ends_with(&["Started"]));
    });
}
