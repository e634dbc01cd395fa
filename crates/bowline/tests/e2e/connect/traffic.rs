//! How connections are carried, balanced and allowed.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use super::{PATIENCE, member, service, upstream};
use crate::harness::story::{WAITS, network};
use crate::harness::{Agent, shell_job};

#[test]
fn a_slow_reader_holds_the_writer_back_and_each_way_closes_on_its_own() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let (api, web) = agent.api_and_web();
        let (mut near, mut far) = web.dial(&api);

        let block: Vec<u8> = (0..=250).cycle().take(251 * 256).collect();
        near.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
        let mut sent = 0;
        while let Ok(count) = near.write(&block[sent % 251..]) {
            sent += count;
            assert!(sent < 128 << 20, "nothing holds the writer back");
        }
        near.shutdown(Shutdown::Write).unwrap();
        let mut received = Vec::new();
        far.read_to_end(&mut received).unwrap();
        assert_eq!(received.len(), sent);
        assert!(received.chunks(block.len()).all(|chunk| block.starts_with(chunk)));

        far.write_all(b"thanks").unwrap();
        drop(far);
        let mut answer = String::new();
        near.read_to_string(&mut answer).unwrap();
        assert_eq!(answer, "thanks");

        // A broken stream must not look like one that ended.
        let (mut near, far) = web.dial(&api);
        rustix::net::sockopt::set_socket_linger(&far, Some(Duration::ZERO)).unwrap();
        drop(far);
        assert_eq!(near.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    });
}

#[test]
fn calls_are_shared_among_healthy_instances_and_pass_over_one_that_fails() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let check = format!(
            "check {{\n type = \"script\"\n task = \"t\"\n command = \"/bin/sh\"\n \
             args = [\"-c\", \"test ! -e {}/ill-$NOMAD_ALLOC_ID || exit 2\"]\n \
             interval = \"1s\"\n timeout = \"20s\"\n}}",
            host.dir().display()
        );
        let group = format!("count = 3\n{}{}", network("bridge", ""), service("api", "", &check));
        let [a, b, c] = agent.join(&shell_job("api", &group, WAITS));
        let [web] = agent.join(&member("web", "bridge", &upstream("api", 9000)));
        let (_a, serving_b, _c) = (a.serve(), b.serve(), c.serve());
        let answerers = || (0..6).map(|_| web.calls(9000)).collect::<BTreeSet<_>>();
        let these = |ids: &[&String]| ids.iter().map(|id| Some(id.to_string())).collect();
        wait_until("all three to answer", || answerers() == these(&[&a.id, &b.id, &c.id]));

        host.write(&format!("ill-{}", a.id), "");
        wait_until("the ill one to be left out", || answerers() == these(&[&b.id, &c.id]));
        drop(serving_b);
        assert_eq!(answerers(), these(&[&c.id]));
    });
}

#[test]
fn the_most_exact_intention_decides_and_a_refusal_names_both() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let (api, web) = agent.api_and_web();
        let _serving = api.serve();
        web.await_answer(9000, &api);

        agent.cli(&["intention", "create", "-deny", "*", "api"]).succeeds();
        wait_until("a refusal", || web.calls(9000).is_none());
        agent.await_proxy_log(&api, "denied web => api");
        agent.await_proxy_log(&web, "denied web => api");
        agent.cli(&["intention", "create", "web", "*"]).succeeds();
        agent.cli(&["intention", "check", "web", "api"]).exits(2).prints("Denied");
        agent.cli(&["intention", "create", "web", "api"]).succeeds();
        web.await_answer(9000, &api);
        agent.cli(&["intention", "create", "-deny", "web", "api"]).exits(1).complains("-replace");
        agent.cli(&["intention", "create", "we b", "api"]).exits(1).complains("\"we b\"");

        agent.cli(&["intention", "delete", "*", "api"]).succeeds();
        agent.cli(&["intention", "delete", "web", "api"]).succeeds();
        agent.cli(&["intention", "delete", "web", "api"]).exits(1).complains("no intention");
        agent.end(Signal::TERM);
        host.write("agent/extra.hcl", "server { default_intention_policy = \"deny\" }");
        agent.start_again();
        agent.cli(&["intention", "list"]).succeeds().prints("web allow *").never_says("api");
        agent.cli(&["intention", "check", "web", "api"]).succeeds().prints("Allowed");
        agent.cli(&["intention", "delete", "web", "*"]).succeeds();
        wait_until("the default to refuse it", || web.calls(9000).is_none());
    });
}

#[test]
fn an_exposed_check_passes_and_opens_no_other_path() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        host.write("www/secret", "private");
        let www = host.write("www/health", "well").with_file_name("");
        let check = "check {\n type = \"http\"\n path = \"/health?x=1\"\n expose = true\n \
                     interval = \"1s\"\n timeout = \"20s\"\n}";
        host.write("www/metrics", "42");
        let proxy = "local_service_port = 8081\n expose {\n path {\n path = \"/metrics\"\n \
                     listener_port = \"open\"\n}\n}";
        let group = network("bridge", "port \"open\" {}") + &service("api", proxy, check);
        let serves = format!("exec busybox httpd -f -p 127.0.0.1:8081 -h {}", www.display());
        let [api] = agent.join(&shell_job("api", &group, &serves));
        wait_until("the check to pass", || agent.get("/v1/service/api")[0]["Health"] == "passing");

        let ask_at = |port: &str, request: &str| {
            let mut stream = TcpStream::connect(api.port(port)).unwrap();
            stream.set_read_timeout(PATIENCE).unwrap();
            stream.write_all(request.as_bytes()).unwrap();
            let mut answer = String::new();
            stream.read_to_string(&mut answer).unwrap();
            answer
        };
        assert!(ask_at("open", "GET /metrics HTTP/1.1\r\n\r\n").ends_with("42"));
        let ask = |request: &str| ask_at("connect-expose-api", request);
        for path in ["/secret", "/health/../secret", "/healthy", "/metrics"] {
            let request = format!("GET {path} HTTP/1.1\r\n\r\n");
            assert!(ask(&request).starts_with("HTTP/1.1 404"), "{path}");
        }
        assert!(ask("GET /health HTTP/1.1\r\n\r\nGET /secret HTTP/1.1\r\n\r\n").ends_with("well"));
    });
}
