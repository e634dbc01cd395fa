//! Work that moves between machines, and what finds it there.

use rustix::process::Signal;
use testkit::isolated;
use testkit::{Echo, ask_tcp, endpoint, eventually, in_namespace, require, wait_until};

use super::{client, server};
use crate::harness::cluster::on_machine;
use crate::harness::story::{WAITS, network, with_task};
use crate::harness::{Background, shell_job};

#[test]
fn a_drain_waits_for_each_replacement_to_be_healthy_through_a_restart_of_the_server() {
    isolated(|host| {
        let mut leader = server(host, "");
        let first = client(host, 2);
        let gate = host.dir().join("gate").display().to_string();
        let group = "count = 3\nmigrate {\n max_parallel = 2\n min_healthy_time = \"100ms\"\n}\n\
                     ephemeral_disk { migrate = true }";
        let check = format!(
            "service {{\n name = \"web\"\n check {{\n type = \"script\"\n command = \"/bin/ls\"\n \
             args = [{gate:?}]\n interval = \"1s\"\n timeout = \"10s\"\n}}\n}}"
        );
        let job = with_task(&shell_job("web", group, WAITS), &check);
        leader.submit(&job);
        leader.wait_for::<3>("web", "running");
        let second = client(host, 3);
        let [from, to] = [first.node_id(), second.node_id()];
        leader.run(&job).succeeds().complains("keeps files only within a node");

        first.nomad(&["node", "drain", "-enable", "-detach", "-self"]).succeeds();
        leader.wait_for::<2>("web", "complete");
        wait_until("both replacements to fail their checks", || {
            let checks =
                |id: &str| second.get(&format!("/v1/client/allocation/{id}/checks")).to_string();
            let allocs = leader.wait_for::<3>("web", "running");
            allocs
                .iter()
                .filter(|it| it.node_id == to && checks(&it.id).contains("failure"))
                .count()
                == 2
        });
        leader.end(Signal::KILL);
        leader.start_again();
        let mut follow = leader.nomad_command(&["node", "drain", "-monitor", &from]);
        let mut monitor = Background::start(host, &mut follow);
        monitor.wait_for_line("Monitoring node");
        assert_eq!(leader.allocs("web").len(), 5);

        host.write("gate", "");
        monitor.wait().succeeds().prints("Drain complete").prints("All allocations on node");
        for moved in leader.wait_for::<3>("web", "running") {
            assert_eq!(moved.node_id, to);
            moved.assert_event("t", "files are not copied between nodes");
        }
    });
}

#[test]
fn the_catalog_dns_variables_and_the_mesh_span_machines_and_follow_a_move() {
    isolated(|host| {
        require("dig", "bind9-dnsutils");
        let mut leader = server(host, "heartbeat_grace = \"1s\"");
        let member = |name: &str, proxy: &str, more: &str| {
            let connect =
                format!("connect {{\n sidecar_service {{\n proxy {{\n {proxy}\n}}\n}}\n}}");
            let service = format!("service {{\n name = {name:?}\n port = \"http\"\n {connect}\n}}");
            let network = network("bridge", "port \"http\" { to = 8080 }");
            shell_job(name, &format!("{more}{network}{service}"), WAITS)
        };
        let mut first = client(host, 2);
        let api = leader.run_until(&member("api", "", ""), "running");
        let second = client(host, 3);
        leader.cli(&["var", "put", "nomad/jobs/web", "v=one"]).succeeds();
        let data = r#"{{ with nomadVar "nomad/jobs/web" }}{{ .v }}{{ end }}{{ range service "api" }} {{ .Address }}{{ end }}"#;
        let template = format!(
            "template {{\n destination = \"local/seen\"\n data = {data:?}\n change_mode = \"noop\"\n}}"
        );
        let upstream = "upstreams {\n destination_name = \"api\"\n local_bind_port = 9000\n}";
        let web = with_task(&member("web", upstream, &on_machine(3)), &template);
        let web = leader.run_until(&web, "running");
        second.expose(&web);

        let assert_found = |value: &str, ip: &str, api: &str| {
            let file = host.dir().join(format!("m3/data/alloc/{}/t/local/seen", web.id));
            wait_until("the template", || {
                std::fs::read_to_string(&file).is_ok_and(|text| text == format!("{value} {ip}"))
            });
            let dig = "dig +short +tries=1 +time=2 @172.26.64.1 api.service.consul || true";
            wait_until("the name", || {
                second.sh(&format!("ip netns exec {} {dig}", web.id)).trim() == ip
            });
            let _echo = in_namespace(api, || Echo::start(api, 8080));
            wait_until("a call through the mesh", || {
                let answer = in_namespace(&web.id, || ask_tcp(endpoint("127.0.0.1", 9000)));
                answer.is_ok_and(|answer| answer.label == api)
            });
        };
        first.expose(&api);
        assert_found("one", &first.ip, &api.id);
        assert_eq!(second.get("/v1/service/api")[0]["Address"], first.ip);

        // The node must ask its questions again of a new leader.
        leader.end(Signal::KILL);
        leader.start_again();
        leader.cli(&["var", "put", "-force", "nomad/jobs/web", "v=two"]).succeeds();
        assert_found("two", &first.ip, &api.id);

        let id = first.node_id();
        wait_until("its node", || leader.node(&id)["StatusDescription"] == "");
        first.end(Signal::KILL);
        let moved = eventually("the replacement", || {
            let [running] = leader.wait_for("api", "running");
            (running.id != api.id).then_some(running)
        });
        second.expose(&moved);
        assert_found("two", &second.ip, &moved.id);
    });
}
