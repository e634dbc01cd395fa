//! The API over TLS, with certificates from `nomad tls`.

use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::Value;
use testkit::{Host, eventually, isolated};

use super::secret_of;
use crate::harness::story::WAITS;
use crate::harness::{Agent, Outcome, command, nomad_command, shell_job};

const ADDRESS: (&str, &str) = ("NOMAD_ADDR", "https://127.0.0.1:4646");
const TRUST: (&str, &str) = ("NOMAD_CACERT", "old/nomad-agent-ca.pem");

/// An authority, and the certificates of an agent and of a person.
fn certify(host: &Host, folder: &str) {
    host.sh(&format!("mkdir {folder}"));
    for line in [
        "ca create",
        "cert create -server -additional-dnsname=client.global.nomad",
        "cert create -cli",
    ] {
        let mut nomad =
            nomad_command(host, &Vec::from_iter(["tls"].into_iter().chain(line.split(' '))));
        Outcome::of(host, nomad.current_dir(host.dir().join(folder)), "").succeeds();
    }
}

fn settings(folder: &str, more: &str) -> String {
    format!(
        r#"tls {{
          http      = true
          ca_file   = "{folder}/nomad-agent-ca.pem"
          cert_file = "{folder}/global-server-nomad.pem"
          key_file  = "{folder}/global-server-nomad-key.pem"
          {more}
        }}
        "#
    )
}

fn bowline(host: &Host, variables: &[(&str, &str)], line: &str) -> Outcome {
    let mut command = command(host, &Vec::from_iter(line.split(' ')));
    Outcome::of(host, command.envs(variables.iter().copied()), "")
}

#[test]
fn both_commands_work_over_mutual_tls_with_a_token() {
    isolated(|host| {
        certify(host, "old");
        let config = settings("old", "verify_https_client = true") + "acl { enabled = true }";
        let mut agent = Agent::configure(host, &config);
        agent.launch();
        agent.process().wait_for_line("ready at https://127.0.0.1:4646");
        let _silent = TcpStream::connect("127.0.0.1:4646").expect("a connection");
        bowline(host, &[ADDRESS, TRUST], "job status").exits(1).complains("see -client-cert");

        let mut variables = vec![
            ADDRESS,
            TRUST,
            ("NOMAD_CLIENT_CERT", "old/global-cli-nomad.pem"),
            ("NOMAD_CLIENT_KEY", "old/global-cli-nomad-key.pem"),
        ];
        let token = secret_of(&bowline(host, &variables, "acl bootstrap -json").json());
        bowline(host, &variables, "job status").exits(1).complains("Permission denied");
        variables.push(("NOMAD_TOKEN", &token));
        host.write("web.hcl", shell_job("web", "", WAITS));
        bowline(host, &variables, "job run web.hcl").succeeds();
        let id = eventually("the task's first line", || {
            let all: Value = bowline(host, &variables, "job allocs -json web").json();
            let id = all[0]["ID"].as_str()?.to_owned();
            bowline(host, &variables, &format!("alloc logs {id}"))
                .stdout
                .contains("pid")
                .then_some(id)
        });
        let exec = format!("alloc exec {id} /bin/echo inside");
        bowline(host, &variables, &exec).succeeds().prints("inside");
        for (line, said) in [(exec, "inside"), (format!("alloc logs {id}"), "pid")] {
            let mut nomad = nomad_command(host, &Vec::from_iter(line.split(' ')));
            Outcome::of(host, nomad.envs(variables.iter().copied()), "").succeeds().prints(said);
        }

        certify(host, "new");
        let stranger = "job status -client-cert new/global-cli-nomad.pem -client-key new/global-cli-nomad-key.pem";
        bowline(host, &variables, stranger).exits(1).complains("see -client-cert");
        agent.end(Signal::TERM).never_says(&token).never_says("has no effect");
    });
}

#[test]
fn the_agent_is_verified_and_takes_new_certificates_on_sighup() {
    isolated(|host| {
        certify(host, "old");
        certify(host, "new");
        let mismatched = settings("old", "")
            .replace("old/global-server-nomad-key", "new/global-server-nomad-key");
        let mut agent = Agent::configure(host, &mismatched);
        agent.launch();
        agent.process().wait().exits(1).complains("it is not the key of");
        host.write("agent/extra.hcl", settings("old", "tls_min_version = \"tls13\""));
        agent.launch();
        agent.process().wait_for_line("is ready");

        let status = |flags: &str| bowline(host, &[ADDRESS], format!("node status {flags}").trim());
        status("").exits(1).complains("with -ca-cert or NOMAD_CACERT");
        status("-ca-cert missing.pem").exits(1).complains("cannot use missing.pem");
        status("-address http://127.0.0.1:4646").exits(1).complains("Use https://");
        status("-ca-path old -tls-server-name other.example")
            .exits(1)
            .complains("server.global.nomad");
        for flags in [
            "-ca-path old",
            "-ca-path old -tls-server-name server.global.nomad",
            "-tls-skip-verify",
        ] {
            status(flags).succeeds().prints("node1");
        }
        bowline(host, &[ADDRESS, ("NOMAD_SKIP_VERIFY", "1")], "node status").succeeds();
        bowline(host, &[ADDRESS, ("NOMAD_SKIP_VERIFY", "false")], "node status").exits(1);
        let curl = |flags: &str| {
            let url = "https://server.global.nomad:4646/v1/jobs";
            let route = "--noproxy '*' --resolve server.global.nomad:4646:127.0.0.1";
            host.sh(&format!("curl -s {route} --cacert {} {flags} {url} || echo failed", TRUST.1))
        };
        assert_eq!([curl("").trim(), curl("--tls-max 1.2").trim()], ["[]", "failed"]);

        host.write("agent/extra.hcl", &mismatched);
        agent.process().signal(Signal::HUP);
        agent.process().wait_for_line("the old TLS settings stay");
        status("-ca-path old").succeeds();
        host.write("agent/extra.hcl", settings("new", ""));
        agent.process().signal(Signal::HUP);
        eventually("the new certificate", || status("-ca-path new").status.success().then_some(()));
        status("-ca-path old").exits(1).complains("NOMAD_CACERT");
        agent.end(Signal::TERM).never_says("cannot be reloaded");
    });
}

#[test]
fn validating_a_configuration_opens_its_certificates() {
    isolated(|host| {
        certify(host, "old");
        let etcd = r#"
            data_dir = "/srv/bowline"
            cluster_secret = "sixteen letters or more"
            server {
              enabled = true
              etcd {
                endpoints = ["https://127.0.0.1"]
                ca_file = "old/nomad-agent-ca.pem"
                cert_file = "old/global-cli-nomad.pem"
                key_file = "old/global-cli-nomad-key.pem"
              }
            }
            "#;
        let validate = |text: &str| {
            host.write("agent.hcl", text);
            bowline(host, &[], "config validate agent.hcl")
        };
        let sound = etcd.to_owned() + &settings("old", "verify_https_client = true");
        validate(&sound).succeeds();

        (validate(&sound.replace("nomad-agent-ca.pem", "absent.pem")).exits(1))
            .complains("Error: cannot run: tls.ca_file: cannot use")
            .complains("Error: cannot run: server.etcd.ca_file: cannot use");
        for (key, block) in [("server-nomad-key", "tls"), ("cli-nomad-key", "server.etcd")] {
            (validate(&sound.replace(&format!("global-{key}"), "nomad-agent-ca-key")).exits(1))
                .complains(&format!("Error: cannot run: {block}.cert_file and {block}.key_file"))
                .complains("it is not the key of");
        }
    });
}
