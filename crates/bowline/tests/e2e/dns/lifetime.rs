//! The server outlives the agent, and gives way to the next.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::thread;

use rustix::process::Signal;
use testkit::{endpoint, in_namespace, isolated};

use super::*;
use crate::harness::command;
use crate::harness::story::is_alive;
use crate::recovery::formats::{V1, assert_holds_all_of, read_json};

/// Asks by UDP and by TCP, with no second try, from before `change` begins until it is over.
fn under_queries(web: &Alloc, change: impl FnOnce() + Send) {
    let server = endpoint(GATEWAY, 53);
    let socket = in_namespace(&web.id, || UdpSocket::bind("0.0.0.0:0").expect("a socket"));
    socket.set_read_timeout(PATIENCE).expect("set the timeout");
    let ask = || {
        let mut reply = [0; 54];
        socket.send_to(QUESTION, server).expect("send a datagram");
        assert_eq!(socket.recv(&mut reply).expect("an answer by UDP"), 52);
        let mut stream = in_namespace(&web.id, || TcpStream::connect(server).expect("connect"));
        stream.set_read_timeout(PATIENCE).expect("set the timeout");
        stream.write_all(&[&[0, 36], QUESTION].concat()).expect("send the question");
        stream.read_exact(&mut reply).expect("an answer by TCP");
        assert_eq!(reply[50..], [172, 26, 64, 2]);
    };
    ask();
    thread::scope(|scope| {
        let changing = scope.spawn(change);
        while !changing.is_finished() {
            ask();
            thread::sleep(Duration::from_millis(1));
        }
    });
    ask();
}

#[test]
fn no_query_is_lost_to_the_agents_death_its_restart_or_an_upgrade() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let (web, first) = (run_web(&agent), server_pid(host));
        under_queries(&web, || drop(agent.end(Signal::KILL)));
        under_queries(&web, || agent.start_again());
        assert_eq!(server_pid(host), first);

        let newer = host.dir().join("newer");
        std::fs::copy(env!("CARGO_BIN_EXE_bowline"), &newer).unwrap();
        let mut upgraded = None;
        under_queries(&web, || {
            agent.end(Signal::TERM);
            let mut command = Command::new(&newer);
            command.args(["agent", "-config", "agent"]).current_dir(host.dir());
            upgraded.insert(Background::start(host, &mut command)).wait_for_line("is ready");
            wait_until("the old server to retire", || !is_alive(first));
        });
        assert_eq!(std::fs::read_link(format!("/proc/{}/exe", server_pid(host))).unwrap(), newer);
        agent.run_until(&bridged("new"), "running");
        await_records(host, "", &format!("{LOCAL} new.service.consul"), "172.26.64.3");
    });
}

#[test]
fn a_killed_server_is_started_again_with_or_without_an_agent_watching() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let web = run_web(&agent);
        host.sh(&format!("kill -KILL {}", server_pid(host)));
        await_web(host, &web, GATEWAY);

        agent.end(Signal::KILL);
        let second = server_pid(host);
        host.sh(&format!("kill -KILL {second}; echo damaged > data/client/dns/zone.json"));
        wait_until("the server to end", || !is_alive(second));
        agent.start_again();
        await_web(host, &web, GATEWAY);

        agent.end(Signal::KILL);
        let third = server_pid(host);
        host.sh("rm -r data/client/dns");
        wait_until("the server to follow its folder", || !is_alive(third));
    });
}

#[test]
fn a_zone_of_version_one_is_served_and_is_what_this_release_writes() {
    isolated(|host| {
        let recorded = read_json(format!("{V1}/zone.json"));
        let zone: ::dns::Zone = serde_json::from_value(recorded.clone()).unwrap();
        zone.write(host.dir()).unwrap();
        assert_holds_all_of(&recorded, &read_json(host.dir().join("zone.json")));

        let mut agent = Agent::start(host, "");
        let ask = |name: &str| dig(host, "", &format!("{LOCAL} {name}.service.consul"));
        wait_until("the agent's own zone", || ask("api").contains("NXDOMAIN"));
        agent.end(Signal::KILL);
        host.sh(&format!("install -m 644 {V1}/zone.json old; mv old data/client/dns/zone.json"));
        let question = format!("{LOCAL} blue.api.service.dc1.consul SRV");
        await_records(host, "", &question, "1 3 8080 c000020a.addr.consul.");
        let ill = ask("web");
        assert!(ill.contains("NOERROR") && ill.contains("ANSWER: 0,"), "{ill}");
    });
}

#[test]
fn a_temporary_agents_server_ends_with_it_and_leaves_the_bridge_to_the_next() {
    isolated(|host| {
        host.write("first.nomad.hcl", bridged("first"));
        let mut up = Background::start(host, &mut command(host, &["up", "first.nomad.hcl"]));
        await_records(host, "", &format!("{LOCAL} first.service.consul"), "172.26.64.2");
        let pid = server_pid(host);
        up.signal(Signal::KILL);
        up.wait();
        wait_until("the server to end", || !is_alive(pid));
        run_web(&Agent::start(host, ""));
    });
}
