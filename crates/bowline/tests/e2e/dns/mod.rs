//! The node's DNS server, asked by the real `dig`.

mod answers;
mod drivers;
mod forwarding;
mod guards;
mod hosts;
mod lifetime;

use std::process::Command;
use std::time::Duration;

use testkit::{Host, eventually, require, wait_until};

use crate::harness::story::{WAITS, network};
use crate::harness::{Agent, Alloc, Background, shell_job};

const GATEWAY: &str = "172.26.64.1";
const LOCAL: &str = "@127.0.0.1 -p 8600";
const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));
/// Asks for the address of `web.service.consul`.
const QUESTION: &[u8] = b"id\x01\0\0\x01\0\0\0\0\0\0\x03web\x07service\x06consul\0\0\x01\0\x01";

/// What `dig` prints, with single spaces. `place` is a namespace, or empty for the host.
fn dig(host: &Host, place: &str, arguments: &str) -> String {
    require("dig", "bind9-dnsutils");
    let enter = if place.is_empty() { String::new() } else { format!("ip netns exec {place}") };
    let output = host.sh(&format!("{enter} dig +tries=1 +time=20 {arguments} || true"));
    output.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Waits until the records' data is `expected`, by UDP and by TCP.
#[track_caller]
fn await_records(host: &Host, place: &str, arguments: &str, expected: &str) {
    for transport in ["+notcp", "+tcp"] {
        wait_until(&format!("{expected:?} for {transport} {arguments}"), || {
            dig(host, place, &format!("+short +time=2 {transport} {arguments}")) == expected
        });
    }
}

/// Waits until an allocation finds `web` at its own address, through `gateway`.
#[track_caller]
fn await_web(host: &Host, web: &Alloc, gateway: &str) {
    let question = format!("@{gateway} web.service.consul");
    await_records(host, &web.id, &question, &web.address().to_string());
}

/// The pid of the only DNS server.
#[track_caller]
fn server_pid(host: &Host) -> u32 {
    require("pgrep", "procps");
    eventually("one DNS server", || host.sh("pgrep -x bowline-dns || true").trim().parse().ok())
}

/// A resolver that knows `far.example`. It listens on `address`, or with none on every address.
fn dnsmasq(host: &Host, address: Option<&str>) -> Background {
    let mut command = Command::new(require("dnsmasq", "dnsmasq-base"));
    command.args(["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"]);
    command.args(["--local=/example/", "--host-record=far.example,203.0.113.7"]);
    if let Some(address) = address {
        command.args(["--bind-interfaces", &format!("--listen-address={address}")]);
    }
    let mut process = Background::start(host, &mut command);
    process.wait_for_line("started");
    process
}

/// A job on the bridge whose service, of the same name, is at the allocation's own address.
fn bridged(name: &str) -> String {
    let service =
        format!("service {{\n name = {name:?}\n port = 80\n address_mode = \"alloc\"\n}}");
    shell_job(name, &format!("{}{service}", network("bridge", "")), WAITS)
}

/// Runs the [`bridged`] job `web`, until it can be looked up.
#[track_caller]
fn run_web(agent: &Agent) -> Alloc {
    let web = agent.run_until(&bridged("web"), "running");
    await_web(agent.host, &web, GATEWAY);
    web
}
