//! Every route that the server declares, called by those who may not.
//!
//! What is expected does not come from the routes' rules: a route is closed unless it is listed here.

use serde_json::{Value, json};
use server::{Route, Rule};
use testkit::{eventually, isolated};

use super::{CONSUL, NOMAD, WRONG, guarded, in_namespace, open};
use crate::harness::story::WAITS;
use crate::harness::{Agent, shell_job};

/// In the name of everything that belongs to the owner.
const MARK: &str = "hidden";

const FOR_ANYONE: &[&str] = &[
    "/v1/agent/health",
    "/v1/status/leader",
    "/v1/status/peers",
    "/v1/regions",
    "/v1/acl/bootstrap",
];

/// How the paths start that answer any token, with only what it may see.
const FOR_ANY_NAMESPACE: &[&str] = &[
    "/v1/acl/policies",
    "/v1/acl/policy/self",
    "/v1/acl/token/self",
    "/v1/event/stream",
    "/v1/namespaces",
    "/v1/search",
    "/v1/node/pools",
    "/v1/vars",
    "/v1/validate/job",
];
const FOR_ANY_NAMESPACE_IN_CONSUL: &[&str] =
    &["/v1/agent/self", "/v1/catalog/datacenters", "/v1/catalog/service", "/v1/health/"];

/// They take PUT, and change nothing.
const QUESTIONS: &[&str] = &["/v1/jobs/parse", "/v1/search", "/v1/validate/job"];

const READ_EVERYTHING: &str = r#"
    namespace "*" {
      policy       = "read"
      capabilities = ["read-fs"]
      variables { path "*" { capabilities = ["read"] } }
    }
    node_pool "*"   { policy = "read" }
    host_volume "*" { policy = "read" }
    key_prefix ""   { policy = "read" }
    node     { policy = "read" }
    agent    { policy = "read" }
    operator { policy = "read" }"#;

fn everything_in(namespace: &str) -> String {
    format!(
        r#"namespace "{namespace}" {{
          policy       = "write"
          capabilities = ["alloc-node-exec"]
          variables {{ path "*" {{ capabilities = ["read", "write", "destroy"] }} }}
        }}"#
    )
}

/// Real things of the owner's, for the routes' parameters.
struct Things {
    allocation: Value,
    deployment: Value,
    token: Value,
    job: Value,
}

impl Things {
    fn make(agent: &Agent) -> Self {
        agent.cli(&["namespace", "apply", MARK]).succeeds();
        agent.cli(&["namespace", "apply", "other"]).succeeds();
        agent.put(&format!("/v1/var/{MARK}?namespace={MARK}"), &json!({"Items": {"a": MARK}}));
        agent.put(&format!("/v1/kv/{MARK}"), &json!(MARK));
        let group = format!("service {{ name = {MARK:?} }}\nupdate {{ max_parallel = 1 }}");
        agent.submit(&in_namespace(&shell_job(MARK, &group, WAITS), MARK));
        let first = |list: &str| agent.get(&format!("/v1/{list}?namespace={MARK}"))[0].clone();
        eventually("the service", || first("services").as_object().map(drop));
        Self {
            allocation: first("allocations"),
            deployment: first("deployments"),
            token: first("acl/tokens"),
            job: agent.get(&format!("/v1/job/{MARK}?namespace={MARK}")),
        }
    }

    fn path(&self, pattern: &str) -> String {
        let has = |word: &str| pattern.contains(word);
        let id = match () {
            () if has("/v1/job/") || has("/v1/service/") => &self.job["ID"],
            () if has("/v1/deployment/") => &self.deployment["ID"],
            () if has("/v1/evaluation/") => &self.allocation["EvalID"],
            () if has("/v1/node/") => &self.allocation["NodeID"],
            () if has("/v1/acl/token/") => &self.token["AccessorID"],
            () => &self.allocation["ID"],
        };
        let name = if has("/pool/") { "default" } else { MARK };
        let parts = pattern.split('/').map(|part| match part {
            "{id}" => id.as_str().expect("an id"),
            "{status}" => "any",
            _ if part.starts_with('{') => name,
            _ => part,
        });
        parts.collect::<Vec<_>>().join("/")
    }

    /// The status, and the body unless it may go on for ever.
    fn call(&self, port: &str, route: &Route, token: &str, namespace: &str) -> (u16, String) {
        let allocation = self.allocation["ID"].as_str().expect("an id");
        let query = format!("namespace={namespace}&task=t&allocID={allocation}");
        let body = match route.method.as_str() {
            "PUT" | "POST" => json!({"Job": self.job}).to_string(),
            _ => String::new(),
        };
        let url = format!("{port}{}?{query}", self.path(route.path));
        let mut answer = open(route.method.as_str(), &url, &[("X-Nomad-Token", token)], &body);
        let text = answer.body().content_length().map(|_| answer.body_mut().read_to_vec());
        let text = text.transpose().expect("a whole answer").unwrap_or_default();
        (answer.status().as_u16(), String::from_utf8_lossy(&text).into_owned())
    }
}

fn is_denial((status, body): &(u16, String)) -> bool {
    *status == 403 && body.starts_with("Permission denied")
}

#[test]
fn every_route_refuses_no_token_a_wrong_one_and_one_for_another_namespace() {
    isolated(|host| {
        let agent = guarded(host, "");
        let things = Things::make(&agent);
        let owner = agent.grant(MARK, &everything_in(MARK));
        let neighbour = agent.grant("neighbour", &everything_in("other"));
        let reader = agent.grant("reader", READ_EVERYTHING);
        let nomads = server::routes().into_iter().map(|route| (NOMAD, route));
        let consuls = server::consul_routes().into_iter().map(|route| (CONSUL, route));
        let mut all: Vec<_> = nomads.chain(consuls).collect();
        all.retain(|(_, route)| !FOR_ANYONE.contains(&route.path));
        assert!(all.len() > 100, "only {} routes", all.len());

        let mut faults = Vec::new();
        for (port, route) in &all {
            let mut expect = |who: &str, token: &str, namespace, holds: &dyn Fn(&_) -> bool| {
                let answer = things.call(port, route, token, namespace);
                if !holds(&answer) {
                    faults.push(format!("{who}, namespace={namespace}: {route:?} gave {answer:?}"));
                }
            };
            expect("no token", "", MARK, &is_denial);
            expect("a wrong token", WRONG, MARK, &is_denial);

            let shared =
                if *port == NOMAD { FOR_ANY_NAMESPACE } else { FOR_ANY_NAMESPACE_IN_CONSUL };
            let is_shared = shared.iter().any(|start| route.path.starts_with(start));
            let shows_nothing =
                |(status, body): &(u16, String)| *status != 200 || !body.contains(MARK);
            expect("the neighbour", &neighbour, MARK, &|answer| {
                is_denial(answer) || (is_shared && shows_nothing(answer))
            });
            // With the namespace of its own, it reaches no further.
            for namespace in ["other", "*"].into_iter().filter(|_| route.method == "GET") {
                expect("the neighbour", &neighbour, namespace, &shows_nothing);
            }
            let is_by_id = route.path.contains("{id}")
                && (!route.path.starts_with("/v1/job/") || route.path.ends_with("/action"))
                && !route.path.starts_with("/v1/service/");
            if is_by_id {
                expect("the neighbour", &neighbour, "other", &is_denial);
            }
            if route.method != "GET" && !QUESTIONS.contains(&route.path) {
                expect("the reader", &reader, MARK, &is_denial);
            }
        }

        // So that it is the token that was refused above, and not the request.
        all.sort_by_key(|(_, route)| route.method == "DELETE");
        for (port, route) in &all {
            let token = match route.rule {
                Rule::Namespace(_) | Rule::Job(_) | Rule::Submission(_) | Rule::Anywhere(_) => {
                    &owner
                }
                Rule::Allocation(_) | Rule::Evaluation(_) | Rule::Deployment(_) => &owner,
                Rule::Exec | Rule::Action | Rule::Variable(_) => &owner,
                Rule::Management | Rule::Snapshot | Rule::Filtered => &agent.token,
                _ if route.method == "GET" => &reader,
                _ => &agent.token,
            };
            let is_last = route.method == "DELETE" && route.path.starts_with("/v1/acl/");
            if !is_last && is_denial(&things.call(port, route, token, MARK)) {
                faults.push(format!("one who may was refused {route:?}"));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    });
}
