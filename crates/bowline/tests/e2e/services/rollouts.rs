//! Services and checks in a deployment.

use serde_json::json;
use testkit::{isolated, wait_until};

use super::{SERVES, check, service};
use crate::harness::{AT_ONCE, Agent};

impl Agent<'_> {
    /// `web`, with a deployment. `word` makes its task differ.
    pub(super) fn rolling(&self, word: &str, update: &str, group: &str) -> String {
        let update = format!("update {{\n min_healthy_time = \"100ms\"\n {update}\n}}\n");
        self.web(&(update + group), &format!(": {word}; {SERVES}")).replace(AT_ONCE, "")
    }
}

#[test]
fn a_failing_check_fails_a_deployment_with_its_output_unless_it_is_ignored() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |word, on_update: &str| {
            let body = format!("path = \"/missing\"\non_update = {on_update:?}");
            let deadlines = "healthy_deadline = \"3s\"\nprogress_deadline = \"0s\"";
            agent.rolling(word, deadlines, &service("web", &check("page", "http", &body)))
        };
        agent.run(&job("one", "ignore")).succeeds();
        let [web] = agent.wait_for("web", "running");
        assert_eq!(agent.await_check(&web, "page", "failure", "404")["Mode"], "readiness");

        let outcome = agent.run(&job("two", "require_healthy")).exits(1);
        outcome.complains("check \"page\" of \"web\" is critical").complains("404 Not Found");
    });
}

#[test]
fn a_canary_has_its_own_tags_until_it_is_promoted() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let body = format!("tags = [\"live\"]\ncanary_tags = [\"try\"]\n{}", check("c", "tcp", ""));
        let job = |word| agent.rolling(word, "canary = 1", &service("web", &body));
        agent.run(&job("one")).succeeds();
        agent.submit(&job("two"));
        let both: [_; 2] = agent.instances("web");
        let tagged = |tag| both.iter().find(|it| it["Tags"] == json!([tag])).unwrap();
        let (old, canary) = (tagged("live"), tagged("try"));

        wait_until("a promotion", || {
            agent.cli(&["job", "promote", "-detach", "web"]).status.success()
        });
        let [left] = agent.instances("web");
        assert_eq!((&left["AllocID"], &left["Tags"]), (&canary["AllocID"], &old["Tags"]));
    });
}

#[test]
fn job_restart_spares_the_rest_while_a_check_fails() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let group = service("web", &check("page", "http", "path = \"/missing\"")) + "count = 2";
        agent.submit(&agent.rolling("one", "healthy_deadline = \"1s\"", &group));
        let [_, _] = agent.wait_for("web", "running");
        let restart = agent.cli(&["job", "restart", "-on-error=fail", "web"]);
        restart.exits(1).complains("not healthy by the healthy_deadline");
        assert_eq!(agent.allocs("web")[1].task_states["t"].restarts, 0);
    });
}
