//! Addresses across machines.

mod across;
mod alone;
mod lifetime;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use testkit::{Host, ask, endpoint, eventually, in_namespace, is_silent, require, wait_until};

use crate::harness::cluster::{Machine, SERVER, client_of, on_machine};
use crate::harness::story::{WAITS, network};
use crate::harness::{Alloc, shell_job};

const RANGE: &str = "10.208.0.0/16";
const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

/// For a server. `more` is further text for the block.
fn overlay(range: &str, more: &str) -> String {
    format!("server {{\n overlay {{\n cidr = {range:?}\n {more}\n}}\n}}\n")
}

/// A job on the bridge whose service, of the same name, is at the allocation's own address.
fn bridged(name: &str, more: &str) -> String {
    let service =
        format!("service {{\n name = {name:?}\n port = 8080\n address_mode = \"alloc\"\n}}\n");
    shell_job(name, &format!("{}{service}{more}", network("bridge", "")), WAITS)
}

/// Machine 1, which also runs tasks.
fn server<'a>(host: &'a Host, overlay: &str) -> Machine<'a> {
    Machine::start(host, 1, &format!("{SERVER}{}{overlay}", client_of(&[])))
}

fn client(host: &Host, number: u8) -> Machine<'_> {
    Machine::start(host, number, &client_of(&[1]))
}

/// Runs a [`bridged`] job on one machine.
#[track_caller]
fn run_on(server: &Machine, machine: &Machine, name: &str) -> Alloc {
    let number = machine.name[1..].parse().expect("its number");
    let alloc = server.run_until(&bridged(name, &on_machine(number)), "running");
    machine.expose(&alloc);
    alloc
}

fn status_of(server: &Machine, machine: &Machine) -> String {
    server.cli(&["node", "status", &machine.node_id()]).succeeds().stdout
}

/// Waits until an allocation answers the namespace `place`, and gives the address that it saw.
#[track_caller]
fn seen_as(place: &str, alloc: &Alloc) -> String {
    let server = endpoint(alloc.address(), 8080);
    in_namespace(place, || {
        wait_until(&format!("{server} to answer {place}"), || !is_silent(server));
        let answer = ask(server);
        assert_eq!(answer.label, alloc.id);
        answer.client.to_string()
    })
}

/// Asks an allocation's gateway for a service's address.
fn look_up(host: &Host, from: &Alloc, service: &str) -> String {
    let place = &from.id;
    require("dig", "bind9-dnsutils");
    let gateway = format!("$(ip netns exec {place} ip route show default | cut -d' ' -f3)");
    let dig = format!("dig +short +tries=1 +time=2 @{gateway}");
    host.sh(&format!("ip netns exec {place} {dig} {service}.service.consul || true")).trim().into()
}

/// A TCP connection that the test holds both ends of.
struct Line([TcpStream; 2]);

impl Line {
    /// From the namespace `from` to `address` in the namespace `to`.
    fn open(from: &str, to: &str, address: impl ToString) -> Self {
        let listener = in_namespace(to, || TcpListener::bind("0.0.0.0:0")).expect("listen");
        let server = endpoint(address, listener.local_addr().expect("its port").port());
        let patience = PATIENCE.unwrap_or_default();
        let near = in_namespace(from, || TcpStream::connect_timeout(&server, patience));
        Self([near.expect("connect"), listener.accept().expect("accept").0])
    }

    /// Sends many full-size packets each way.
    #[track_caller]
    fn carries(&mut self) {
        let sent: Vec<u8> = (0..=u8::MAX).cycle().take(20_000).collect();
        for _ in 0..2 {
            let ([near, far], mut received) = (&mut self.0, vec![0; sent.len()]);
            far.set_read_timeout(PATIENCE).expect("set a timeout");
            near.write_all(&sent).expect("send");
            far.read_exact(&mut received).expect("receive");
            assert!(received == sent);
            self.0.reverse();
        }
    }
}
