//! Clients and their one server.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use testkit::{Host, ask, endpoint, isolated, wait_until};

use crate::harness::cluster::{Machine, SECRET, SERVER, client_of, ip_of, on_machine};
use crate::harness::story::{WAITS, with_task};
use crate::harness::{Agent, BRIDGE, Background, shell_job};

fn pair(host: &Host) -> [Machine<'_>; 2] {
    [Machine::start(host, 1, SERVER), Machine::start(host, 2, &client_of(&[1]))]
}

#[test]
fn a_job_given_to_any_agent_runs_on_a_client_and_is_seen_through_each() {
    isolated(|host| {
        let [server, client] = pair(host);
        let other = Machine::start(host, 3, &client_of(&[1]));
        let script = "echo on $(hostname); echo kept > $NOMAD_TASK_DIR/file; exec sleep 600";
        let web = other.run_until(&shell_job("web", &on_machine(2), script), "running");

        for agent in [&server, &client, &other] {
            agent.wait_for_log(&web, "t", "on m2");
            agent.cli(&["alloc", "exec", &web.id, "hostname"]).succeeds().prints("m2");
            agent.cli(&["alloc", "fs", &web.id, "t/local/file"]).succeeds().prints("kept");
        }
        let exec = ["alloc", "exec", &web.id, "sh", "-c", "cat; exit 3"];
        other.nomad_with(&exec, "typed").exits(3).prints("typed");
        server.cli(&["node", "status", "-self"]).exits(1);
        client.cli(&["node", "status", "-self"]).succeeds().prints("Name = m2");
        client.cli(&["server", "members"]).succeeds().prints("m1.global 10.99.0.1 4647 alive true");
        assert!(client.sh("curl -fsS 127.0.0.1:8500/v1/catalog/nodes").contains("m3"));
    });
}

#[test]
fn a_client_comes_back_as_itself_after_a_cut_and_after_a_loss_of_power() {
    isolated(|host| {
        let [server, mut client] = pair(host);
        let web = server.run_until(&shell_job("web", BRIDGE, WAITS), "running");
        client.expose(&web);
        let echo = web.serve();
        client.cut_off();
        client.process().wait_for_line("has been silent for 10s");
        assert_eq!(ask(web.port("http")).label, web.id);
        client.reconnect();
        client.wait_until_ready();

        drop(echo);
        client.power_off();
        client.power_on();
        let is_back = || server.cli(&["alloc", "exec", &web.id, "true"]).status.success();
        wait_until("the task to run again", is_back);
        assert_eq!(client.node_id(), web.node_id);
    });
}

#[test]
fn nothing_readable_crosses_the_wire() {
    isolated(|host| {
        let server = Machine::start(host, 1, SERVER);
        let mut capture = std::process::Command::new(testkit::require("tcpdump", "tcpdump"));
        capture.args(["-Z", "root", "-i", "m1", "--immediate-mode", "-lA", "tcp port 4647"]);
        let mut capture = Background::start(host, &mut capture);
        capture.wait_for_line("listening on");
        let client = Machine::start(host, 2, &client_of(&[1]));
        client.cli(&["var", "put", "nomad/jobs/web", "word=tell-nobody"]).succeeds();
        let template = "template {\n destination = \"secrets/word\"\n data = \"{{ with nomadVar \\\"nomad/jobs/web\\\" }}{{ .word }}{{ end }}\"\n}";
        let job = shell_job("web", "", "cat $NOMAD_SECRETS_DIR/word; exec sleep 600");
        let web = server.run_until(&with_task(&job, template), "running");
        server.wait_for_log(&web, "t", "tell-nobody");

        capture.signal(Signal::INT);
        let seen = capture.wait().prints("10.99.0.1.4647");
        seen.never_says(SECRET).never_says("tell-nobody").never_says("sleep 600");
    });
}

#[test]
fn a_machine_with_another_secret_is_told_so_and_gets_nothing() {
    isolated(|host| {
        let mut server = Machine::start(host, 1, SERVER);
        let config =
            format!("cluster_secret = \"not the one that the server has\"\n{}", client_of(&[1]));
        let mut stranger = Machine::prepare(host, 2, &config);
        stranger.launch();

        stranger.process().wait_for_line("10.99.0.1:4647: it has another cluster_secret");
        server.process().wait_for_line("10.99.0.2 tried to join with another cluster_secret");
        stranger.cli(&["job", "status"]).exits(1).complains("it has another cluster_secret");
        assert_eq!(server.get("/v1/nodes"), serde_json::json!([]));
    });
}

#[test]
fn with_no_secret_no_cluster_port_opens() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        assert!(!host.sh("ss -Hltn").contains(":4647"));
        agent
            .cli(&["server", "members"])
            .succeeds()
            .prints("node1.global 127.0.0.1 4646 alive true");
    });
}

#[test]
fn a_member_cannot_speak_as_another_node() {
    isolated(|host| {
        let [server, mut client] = pair(host);
        let web = server.run_until(&shell_job("web", "", WAITS), "running");
        client.end(Signal::TERM);
        let mut copy = Machine::prepare(host, 3, &client_of(&[1]));
        host.sh("mkdir -p m3/data/client; cp m2/data/client/bowline.id m3/data/client");
        copy.launch();

        copy.process().wait_for_line("joined with another key");
        assert!(!host.dir().join("m3/data/alloc").join(&web.id).exists());
        client.start_again();
        assert_eq!(server.get("/v1/nodes")[0]["Name"], "m2");
    });
}

#[test]
fn a_member_cannot_pose_as_the_server() {
    isolated(|host| {
        let [mut server, mut client] = pair(host);
        server.end(Signal::TERM);
        let impostor = Machine::start(host, 3, SERVER);
        client.end(Signal::TERM);
        host.write("m2/extra.hcl", client_of(&[3]));
        client.launch();

        client.process().wait_for_line("is not of the cluster that this machine first joined");
        assert_eq!(impostor.get("/v1/nodes"), serde_json::json!([]));
        host.sh("rm m2/data/member.servers");
        client.wait_until_ready();
    });
}

#[test]
fn a_new_secret_shuts_out_the_machines_that_lack_it_and_stops_no_task() {
    isolated(|host| {
        let [mut server, mut client] = pair(host);
        let web = server.run_until(&shell_job("web", "", WAITS), "running");
        let newer = "cluster_secret = \"a newer secret than the first\"\n";
        server.end(Signal::TERM);
        host.write("m1/extra.hcl", format!("{newer}{SERVER}"));
        server.start_again();
        client.process().wait_for_line("it has another cluster_secret");

        client.end(Signal::TERM);
        host.write("m2/extra.hcl", format!("{newer}{}", client_of(&[1])));
        client.start_again();
        server.cli(&["alloc", "exec", &web.id, "true"]).succeeds();
        assert_eq!(server.allocs("web").len(), 1);
    });
}

#[test]
fn strangers_at_the_cluster_port_keep_no_member_out() {
    isolated(|host| {
        let server = Machine::start(host, 1, SERVER);
        let port = endpoint(ip_of(1), 4647);
        let mut talker = TcpStream::connect(port).unwrap();
        talker.write_all(b"GET /v1/jobs HTTP/1.0\r\n\r\n").unwrap();
        let mut answer = Vec::new();
        let _ = talker.read_to_end(&mut answer);
        assert!(!answer.starts_with(b"HTTP"), "{answer:?}");

        let _idle: Vec<_> = (0..300).map(|_| TcpStream::connect(port).unwrap()).collect();
        let _client = Machine::start(host, 2, &client_of(&[1]));
        wait_until("the node", || server.get("/v1/nodes")[0]["Status"] == "ready");
    });
}

#[test]
fn a_client_that_finds_no_server_names_each_that_it_tried() {
    isolated(|host| {
        let _no_agent = Machine::prepare(host, 1, SERVER);
        let mut client = Machine::prepare(host, 2, &client_of(&[1]));
        client.launch();
        client.process().wait_for_line("10.99.0.1:4647: nothing listens there");
        let health = client.request("GET", "/v1/agent/health", &[], "");
        assert_eq!(health.status, 500, "{}", health.body);
    });
}
