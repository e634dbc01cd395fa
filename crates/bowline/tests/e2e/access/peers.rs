//! The real `nomad` and `consul` commands, with tokens.

use testkit::isolated;

use super::{guarded, secret_of};
use crate::harness::story::{WAITS, under_exec};
use crate::harness::{Agent, Outcome, nomad_command, peer, shell_job};

#[test]
fn nomads_command_manages_tokens_and_works_with_one() {
    isolated(|host| {
        let mut agent = Agent::start(host, "acl { enabled = true }");
        let nomad = |token: &str, line: &str| {
            let mut command = nomad_command(host, &Vec::from_iter(line.split(' ')));
            Outcome::of(host, command.env("NOMAD_TOKEN", token), "")
        };
        nomad("", "job status").exits(1).complains("403 (Permission denied");
        let root = secret_of(&nomad("", "acl bootstrap -json").json());
        agent.token.clone_from(&root);
        host.write("dev.hcl", r#"namespace "default" { policy = "write" }"#);
        nomad(&root, "acl policy apply -description Builds dev dev.hcl").succeeds();
        nomad(&root, "acl policy list").prints("dev Builds");
        nomad(&root, "acl policy info dev").prints("policy = \"write\"");
        let token = nomad(&root, "acl token create -name ci -policy dev -ttl 1h -json").json();
        let (secret, id) = (secret_of(&token), token["AccessorID"].as_str().expect("an id"));
        nomad(&root, &format!("acl token update -name build {id}")).prints("Name = build");
        nomad(&root, &format!("acl token info {id}")).prints("[dev]").never_says(&secret);
        nomad(&root, "acl token list").prints(&format!("build client false {id} false"));
        nomad(&secret, "acl token self").prints(&secret).never_says("Expiry Time  = <none>");
        nomad(&secret, "acl policy self").succeeds().prints("dev");

        host.write("web.hcl", under_exec(&shell_job("web", "", WAITS)));
        nomad(&secret, "job run -detach web.hcl").succeeds();
        let [web] = agent.wait_for("web", "running");
        agent.wait_for_log(&web, "t", "pid");
        nomad(&secret, &format!("alloc logs {}", web.id)).succeeds().prints("pid");
        // One that may read nodes calls the node's own address.
        let exec = format!("alloc exec {} /bin/echo inside", web.id);
        for token in [&secret, &root] {
            nomad(token, &exec).succeeds().prints("inside");
        }
        let reader = agent.grant("reader", r#"namespace "default" { policy = "read" }"#);
        nomad(&reader, &exec).exits(1).complains("alloc-exec").never_says("inside");

        nomad(&root, "acl policy delete dev").succeeds();
        nomad(&root, &format!("acl token delete {id}")).succeeds();
        nomad(&secret, "job status").exits(1).complains("ACL token not found");
    });
}

#[test]
fn consuls_command_reaches_the_keys_that_its_token_may() {
    isolated(|host| {
        let agent = guarded(host, "");
        let consul = |token: &str, line: &str| {
            let mut command = peer(host, &testkit::consul(), line.split(' '));
            Outcome::of(host, command.env("CONSUL_HTTP_TOKEN", token), "")
        };
        let rules = r#"key_prefix "app/" { policy = "write" }
            key "app/secret" { policy = "deny" }"#;
        let token = agent.grant("app", rules);
        for key in ["app/secret", "other/secret"] {
            agent.cli(&["kv", "put", key, "x"]).succeeds();
        }
        consul(&token, "kv put app/web/port 80").succeeds();
        consul(&token, "kv get app/web/port").prints("80");
        consul(&token, "kv get -recurse").prints("app/web/port:80").never_says("secret");
        consul(&token, "kv get -keys").prints("app/").never_says("other");
        for line in ["kv get app/secret", "kv put other/x 1", "kv delete -recurse app/"] {
            consul(&token, line).exits(1).complains("403");
        }
        consul("", "kv get app/web/port").exits(1).complains("403");
        consul(&token, "kv delete -recurse app/web/").succeeds();
        agent.cli(&["kv", "get", "-recurse"]).prints("app/secret").never_says("port");
    });
}
