//! Addresses across machines.

mod alone;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use testkit::{Host, endpoint, in_namespace, require};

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

/// Asks the gateway of the allocation whose namespace is `place` for a service's address.
fn look_up(host: &Host, place: &str, from: &Alloc, service: &str) -> String {
    require("dig", "bind9-dnsutils");
    let gateway = format!("$(ip netns exec {place} ip route show default | cut -d' ' -f3)");
    let dig = format!("dig +short +tries=1 +time=2 -b {} @{gateway}", from.address());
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
