//! The life of policies and tokens.

use std::io::Read;
use std::thread;

use rustix::process::Signal;
use serde_json::json;
use testkit::{isolated, wait_until};

use super::{NOMAD, WRONG, ask, guarded, open, read, secret_of};
use crate::harness::story::WAITS;
use crate::harness::{Agent, Background, command, shell_job};

const READER: &str = "namespace \"default\" {\n  policy = \"read\"\n}\n";

#[test]
fn policies_and_tokens_are_managed_outlast_the_agent_and_leave_no_secret_behind() {
    isolated(|host| {
        let mut agent = guarded(
            host,
            "log_level = \"trace\"\nbind_addr = \"0.0.0.0\"\naddresses { consul = \"0.0.0.0\" }",
        );
        let root = agent.token.clone();
        agent
            .cli_as("", "job status")
            .exits(1)
            .complains("403: Permission denied")
            .complains("NOMAD_TOKEN");
        host.write("p.hcl", READER.replace("read", "raed"));
        agent.cli_as(&root, "acl policy apply readers p.hcl").exits(1).complains("p.hcl:2:12");
        host.write("p.hcl", format!("{READER}plugin {{ policy = \"list\" }}"));
        let applied = agent.cli_as(&root, "acl policy apply -description Looks readers p.hcl");
        applied.succeeds().complains("\"plugin\" has no effect");
        agent.grant("nodes", r#"node { policy = "read" }"#);

        let created =
            agent.cli_as(&root, "acl token create -name ci -policy readers -policy raeders -json");
        let token = created.complains("no policy \"raeders\"").json();
        let (secret, id) = (secret_of(&token), token["AccessorID"].as_str().expect("an id"));
        let first_run = agent.end(Signal::KILL);
        agent.start_again();

        for header in [
            ("X-Nomad-Token", secret.as_str()),
            ("X-Consul-Token", &secret),
            ("Authorization", &format!("bearer {secret}")),
        ] {
            assert_eq!(open("GET", &format!("{NOMAD}/v1/jobs"), &[header], "").status(), 200);
        }
        assert_eq!(ask(id, "GET", "/v1/jobs", "").0, 403);
        agent.cli_as(WRONG, &format!("acl token self -token {secret}")).prints("Name = ci");
        agent.cli_as(&secret, "acl policy self").prints("readers Looks").never_says("nodes");
        agent.cli_as(&secret, "acl policy info readers").prints(READER);
        agent.cli_as(&secret, "acl policy info nodes").exits(1).complains("Permission denied");
        agent.cli_as(&secret, "node status").exits(1).complains("this needs node:read");

        let updated = agent.cli_as(&root, &format!("acl token update -policy nodes {id}"));
        updated.prints("Name = ci").prints("Policies = [nodes]");
        agent.cli_as(&secret, "node status").succeeds();
        agent
            .cli_as(&secret, "job status")
            .exits(1)
            .complains("list-jobs in the namespace \"default\"");
        agent.cli_as(&root, &format!("acl token info {id}")).prints("ci").never_says(&secret);
        agent.cli_as(&root, "acl token list -json").prints(id).never_says(&secret);
        agent.cli_as(&root, "acl policy delete nodes").succeeds();
        agent.cli_as(&secret, "node status").exits(1).complains("this needs node:read");
        agent.cli_as(&root, &format!("acl token delete {id}")).succeeds();
        agent.cli_as(&secret, "acl token self").exits(1).complains("ACL token not found");

        // Only a request with no token at all is anonymous.
        agent.grant("anonymous", READER);
        agent.cli_as("", "job status").succeeds();
        agent.cli_as("", "acl token self").prints("Anonymous Token");
        agent.cli_as("", "node status").exits(1).complains("this needs node:read");
        agent.cli_as(&secret, "job status").exits(1);

        for log in [first_run, agent.end(Signal::TERM)] {
            log.complains(id).never_says(&root).never_says(&secret).never_says("no access control");
        }
        let holders = |text: &str| host.sh(&format!("grep -rlF {text} data || true"));
        assert!(holders("Bootstrap").contains("bowline.db"));
        assert_eq!(holders(&root).trim().to_owned() + holders(&secret).trim(), "");
    });
}

#[test]
fn a_lost_management_token_is_replaced_by_one_who_can_write_the_servers_folder() {
    isolated(|host| {
        let args = ["agent", "-dev", "-acl-enabled", "-data-dir", "data"];
        let mut process = Background::start(host, &mut command(host, &args));
        process.wait_for_line("is ready");
        let agent = Agent::configure(host, "");
        host.write("secret", "short\n");
        agent.cli_as("", "acl bootstrap secret").exits(1).complains("must be a UUID");
        host.write("secret", format!("{WRONG}\n"));
        let index =
            agent.cli_as("stale", "acl bootstrap -json secret").json()["CreateIndex"].clone();
        read(WRONG, "/v1/acl/tokens");
        let again = agent.cli_as("", "acl bootstrap").exits(1);
        again.complains(&format!("ACL bootstrap already done (reset index: {index})"));

        host.write("data/server/acl-bootstrap-reset", "99999\n");
        agent.cli_as("", "acl bootstrap").exits(1).complains("Invalid bootstrap reset index");
        host.write("data/server/acl-bootstrap-reset", format!("{index}\n"));
        read(&secret_of(&agent.cli_as("", "acl bootstrap -json").json()), "/v1/acl/tokens");
        agent.cli_as("", "acl bootstrap").exits(1).complains("Invalid bootstrap reset index");
    });
}

#[test]
fn a_bad_token_or_policy_is_refused_by_name() {
    isolated(|host| {
        let mut agent = guarded(host, "");
        let own = format!(
            "token/{}",
            agent.get("/v1/acl/token/self")["AccessorID"].as_str().expect("an id")
        );
        for (path, body, said) in [
            ("token", json!({"Type": "client"}), "1 to 100 policies"),
            ("token", json!({"Type": "root"}), "client or management"),
            ("token", json!({"Type": "management", "Policies": ["a"]}), "takes no policies"),
            ("token", json!({"Type": "client", "Roles": [{"Name": "a"}]}), "roles are not"),
            ("token", json!({"Type": "management", "ExpirationTTL": "25h"}), "from 1m0s to 24h"),
            ("token", json!({"Type": "management", "ExpirationTTL": -1}), "must be a duration"),
            (
                "token",
                json!({"Type": "management", "ExpirationTime": "2001-01-01T00:00:00Z"}),
                "from 1m",
            ),
            ("token", json!({"Type": "management", "ExpirationTL": "1h"}), "ExpirationTL"),
            ("token", json!({"Type": "management", "SecretID": WRONG}), "the server chooses"),
            (&own, json!({"Type": "management", "ExpirationTTL": "1h"}), "cannot be changed"),
            (&own, json!({"Type": "management", "SecretID": WRONG}), "cannot be changed"),
            ("policy/p", json!({"Rules": "\nnode {"}), "p:2:6"),
            ("policy/p", json!({"Rules": READER, "JobACL": {"JobID": "web"}}), "JobACL"),
            ("policy/a%20b", json!({"Rules": READER}), "the policy name"),
        ] {
            let (status, text) =
                ask(&agent.token, "PUT", &format!("/v1/acl/{path}"), &body.to_string());
            assert!(status == 400 && text.contains(said), "{body}: {status} {text}");
        }
        assert_eq!(agent.get("/v1/acl/tokens").as_array().map(Vec::len), Some(1));

        agent.end(Signal::TERM);
        host.write("agent/extra.hcl", "acl { enabled = false }");
        agent.start_again();
        for line in ["acl bootstrap", "acl token list", "acl token self", "acl policy list"] {
            agent.cli_as("", line).exits(1).complains("ACL support disabled");
        }
    });
}

#[test]
fn a_token_that_expires_or_is_deleted_loses_even_what_it_was_waiting_for() {
    isolated(|host| {
        let agent = guarded(host, "acl { token_min_expiration_ttl = \"1s\" }");
        let web = agent.run_until(&shell_job("web", "", WAITS), "running");
        let rules = r#"namespace "default" {
            capabilities = ["read-logs"]
            variables { path "db" { capabilities = ["read"] } }
        }"#;
        let secret = agent.grant("watcher", rules);
        let follow = |secret: &str| {
            let url =
                format!("{NOMAD}/v1/client/fs/logs/{}?task=t&type=stdout&follow=true", web.id);
            open("GET", &url, &[("X-Nomad-Token", secret)], "")
        };
        let drain = |log: ureq::http::Response<ureq::Body>| {
            log.into_body().into_reader().read_to_end(&mut Vec::new()).expect("the log ends")
        };

        let index = agent.put("/v1/var/db", &json!({"Items": {"a": "old"}}))["ModifyIndex"].clone();
        thread::scope(|scope| {
            let waiter =
                scope.spawn(|| ask(&secret, "GET", &format!("/v1/var/db?index={index}"), ""));
            let log = follow(&secret);
            assert_eq!(log.status(), 200);
            let own = agent.cli_as(&secret, "acl token self -json").json();
            agent
                .cli(&["acl", "token", "delete", own["AccessorID"].as_str().expect("an id")])
                .succeeds();
            drain(log);
            agent.put("/v1/var/db", &json!({"Items": {"a": "new"}}));
            assert_eq!(waiter.join().expect("an answer").0, 403);
        });

        // On a slow machine the first may be over before it is used.
        let mut lifetimes = ["1s", "4s", "16s"].into_iter();
        let (brief, log) = loop {
            let life = lifetimes.next().expect("a token that is in time");
            let asked = json!({"Type": "client", "Policies": ["watcher"], "ExpirationTTL": life});
            let brief = secret_of(&agent.put("/v1/acl/token", &asked));
            let log = follow(&brief);
            if log.status() == 200 {
                break (brief, log);
            }
        };
        drain(log);
        wait_until("the token to expire", || {
            ask(&brief, "GET", "/v1/var/db", "").1.contains("ACL token expired")
        });
        agent.cli(&["acl", "token", "list"]).prints("true\n");
        agent.cli(&["system", "gc"]).succeeds();
        assert_eq!(agent.get("/v1/acl/tokens").as_array().map(Vec::len), Some(1));
    });
}
