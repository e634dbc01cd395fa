//! What searches, the event stream and filters show to a token.

use serde_json::{Value, json};
use testkit::isolated;

use super::{ask, guarded, in_namespace};
use crate::api::lists::check_list;
use crate::harness::shell_job;
use crate::harness::story::WAITS;

#[test]
fn a_search_and_the_event_stream_show_only_what_the_token_may_read() {
    isolated(|host| {
        let agent = guarded(host, "");
        let rules = r#"namespace "blue" {
              policy = "read"
              variables { path "*-open" { capabilities = ["list"] } }
            }
            node_pool "blue*" { policy = "read" }"#;
        let blue = agent.grant("blue", rules);
        let nodes = agent.grant("nodes", r#"node { policy = "read" }"#);
        let listen = |token: &str| agent.events("namespace=*", token);
        let (mut of_blue, mut of_nodes) = (listen(&blue), listen(&nodes));
        for name in ["red", "blue"] {
            agent.cli(&["namespace", "apply", name]).succeeds();
            let job = shell_job(&format!("{name}-job"), "service { name = \"front\" }", WAITS);
            agent.run(&in_namespace(&job, name)).succeeds();
            for path in [format!("{name}-open"), format!("{name}-shut")] {
                agent.put(
                    &format!("/v1/var/{path}?namespace={name}"),
                    &json!({"Items": {"a": "b"}}),
                );
            }
            agent.put(&format!("/v1/node/pool/{name}-pool"), &json!({}));
        }

        let search = |token: &str| -> Value {
            let (_, body) = ask(token, "PUT", "/v1/search?namespace=*", r#"{"Context": "all"}"#);
            let answer: Value = serde_json::from_str(&body).unwrap();
            let all = answer["Matches"].as_object().unwrap().clone();
            all.into_iter().filter(|(_, ids)| *ids != json!([])).collect()
        };
        let first = |list: &str| agent.get(&format!("/v1/{list}?namespace=blue"))[0]["ID"].clone();
        let expected = json!({
            "jobs": ["blue-job"], "allocs": [first("allocations")], "evals": [first("evaluations")],
            "namespaces": ["blue"], "node_pools": ["blue-pool"], "vars": ["blue-open"],
        });
        assert_eq!(search(&blue), expected);
        assert_eq!(search(&nodes), json!({"nodes": [first("nodes")]}));

        let seen = of_blue.until(|event| event["Topic"] == "NodePool");
        let (pool, others) = seen.split_last().unwrap();
        assert_eq!(pool["Key"], "blue-pool");
        assert!(
            others.len() > 3 && others.iter().all(|it| it["Namespace"] == "blue"),
            "{others:?}"
        );

        check_list(&agent, "/v1/acl/tokens", "AccessorID", 3);
        check_list(&agent, "/v1/acl/policies", "Name", 2);
        check_list(&agent, "/v1/acl/policy/self", "Name", 2);

        // A change of policy applies to a stream that is open, and the token's end is the stream's.
        agent.put(
            "/v1/acl/policy/nodes",
            &json!({"Rules": "node_pool \"*\" { policy = \"read\" }"}),
        );
        agent.put("/v1/node/pool/late", &json!({}));
        let seen = of_nodes.until(|event| event["Key"] == "late");
        assert_eq!(seen[0]["Topic"], "Node");
        assert!(seen.iter().all(|event| event["Namespace"] == ""), "{seen:?}");
        let (_, own) = ask(&nodes, "GET", "/v1/acl/token/self", "");
        let own: Value = serde_json::from_str(&own).unwrap();
        agent.cli(&["acl", "token", "delete", own["AccessorID"].as_str().unwrap()]).succeeds();
        agent.put("/v1/node/pool/too-late", &json!({}));
        let rest: Vec<_> = std::iter::from_fn(|| of_nodes.line()).collect();
        assert!(rest.iter().all(|line| line["Events"].is_null()), "{rest:?}");
        assert_eq!(rest.last().unwrap()["Error"], "Permission denied: ACL token not found");
    });
}
