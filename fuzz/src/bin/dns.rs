//! A DNS query, and the answer to it.

#![no_main]
#![expect(dead_code, reason = "the rest of these private modules is for the server")]

#[path = "../../../crates/dns/src/answer.rs"]
mod answer;
#[path = "../../../crates/dns/src/wire.rs"]
mod wire;
#[path = "../../../crates/dns/src/zone.rs"]
mod zone;

use answer::Finding;
use wire::{Code, Query, Transport};
use zone::{Instance, Zone};

libfuzzer_sys::fuzz_target!(|packet: &[u8]| {
    let query = match Query::parse(packet) {
        Ok(query) => query,
        Err(reply) => return assert!(reply.unwrap_or_default().len() <= packet.len()),
    };
    let instance = |address: &str| Instance {
        address: address.into(),
        port: 80,
        weight: 1,
        tags: vec!["tag".into()],
        datacenter: "dc1".into(),
        is_healthy: true,
    };
    let zone = Zone::new(["10.0.0.1", "fd00::1", "host.example"].map(|it| ("web", instance(it))));
    let reply = match answer::find(&query, Some(&zone)) {
        Finding::Known { records, .. } => query.answer(Code::NoError, &records, Transport::Udp),
        Finding::Unknown => query.answer(Code::UnknownName, &[], Transport::Udp),
        Finding::Failed(code, cause) => query.fail(code, cause),
        Finding::Foreign => return,
    };
    assert!(query.is_answered_by(&reply) && reply.len() <= 1232);
});
