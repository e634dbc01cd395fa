//! What each name gives.

use testkit::{Echo, HOST_IP, isolated};

use super::*;

/// A `service` block at a fixed address.
fn service(name: &str, address: &str, body: &str) -> String {
    format!("service {{\n name = {name:?}\n address = {address:?}\n port = 80\n {body}\n}}\n")
}

#[test]
fn a_service_has_addresses_and_srv_records_under_both_domains_and_by_tag() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let services = [
            service("web", "10.0.0.1", "tags = [\"Blue\", \"v1.2\"]"),
            service("web", "fd00::2", "tags = [\"green\"]\n provider = \"nomad\""),
            service("named", "node1", ""),
            service("service", "10.0.0.3", ""),
        ];
        let job = |id, group: &str| agent.run_until(&shell_job(id, group, WAITS), "running");
        job("one", &services[0]);
        job("two", &services[1..].concat());
        for (question, records) in [
            ("web.service.consul", "10.0.0.1"),
            ("WEB.Service.NOMAD AAAA", "fd00::2"),
            ("blue.web.service.nomad", "10.0.0.1"),
            ("v1.2.web.service.dc1.consul", "10.0.0.1"),
            ("_web._blue.service.consul SRV", "1 1 80 0a000001.addr.consul."),
            ("0a000001.addr.consul", "10.0.0.1"),
            ("fd000000000000000000000000000002.addr.nomad AAAA", "fd00::2"),
            ("named.service.consul", HOST_IP),
            ("service.service.consul", "10.0.0.3"),
            ("_named._tcp.service.consul SRV", "1 1 80 node1."),
        ] {
            await_records(host, "", &format!("{LOCAL} {question}"), records);
        }
        for (question, said) in [
            ("web.service.consul SRV", "0a000001.addr.consul. 0 IN A 10.0.0.1"),
            ("web.service.consul SRV", "ANSWER: 2,"),
            ("red.web.service.consul", "NXDOMAIN"),
            ("web.service.dc2.consul", "NXDOMAIN"),
            ("other.service.consul", "NXDOMAIN"),
            ("service.dc2.consul", "NXDOMAIN"),
            ("web.service.consul AXFR", "Transfer failed"),
        ] {
            let answer = dig(host, "", &format!("{LOCAL} {question}"));
            assert!(answer.contains(said), "{answer}");
        }
        for question in [
            "blue.web.service.consul AAAA",
            "web.service.consul MX",
            "service.consul",
            "service.dc1.consul",
            "dc1.consul",
        ] {
            let answer = dig(host, "", &format!("{LOCAL} {question}"));
            assert!(answer.contains("NOERROR") && answer.contains("ANSWER: 0,"), "{answer}");
        }
    });
}

#[test]
fn an_instance_is_given_out_only_while_it_is_healthy() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let check = "check {\n type = \"tcp\"\n interval = \"1s\"\n timeout = \"20s\"\n}";
        agent.run_until(&shell_job("web", &service("web", HOST_IP, check), WAITS), "running");
        let question = &format!("{LOCAL} web.service.consul");
        wait_until("the name to be known", || dig(host, "", question).contains("NOERROR"));
        await_records(host, "", question, "");
        let server = Echo::start("web", 80);
        await_records(host, "", question, HOST_IP);
        drop(server);
        await_records(host, "", question, "");
        agent.cli(&["job", "stop", "web"]).succeeds();
        wait_until("the name to go", || dig(host, "", question).contains("NXDOMAIN"));
    });
}

#[test]
fn what_does_not_fit_in_a_datagram_is_whole_over_tcp() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let block =
            |it| service("web", &format!("10.0.0.{it}"), "").replace("80\n", &format!("{it}\n"));
        let services: String = (1..=90).map(block).collect();
        agent.run_until(&shell_job("web", &services, WAITS), "running");
        let ask = |options| dig(host, "", &format!("{LOCAL} {options} web.service.consul"));
        wait_until("every address", || ask("+tcp").contains("ANSWER: 90,"));
        for (options, count) in [("+ignore +noedns", "ANSWER: 29,"), ("+ignore", "ANSWER: 74,")] {
            let answer = ask(options);
            assert!(answer.contains(" tc ") && answer.contains(count), "{answer}");
        }
    });
}
