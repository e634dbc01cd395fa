//! A datagram from the kernel. The byte before it chooses the request that it answers.

#![no_main]

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use netlink::conntrack::{Conntrack, Flows};
use netlink::nft::{Batch, Domain, Hook, Nftables, Table};
use netlink::route::{Entries, Monitor, Routing};
use netlink::{Error, Family};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, datagram @ ..] = input else { return };
    let (ours, kernel) = UnixDatagram::pair().expect("a pair of sockets");
    ours.set_nonblocking(true).expect("a socket that never waits");
    kernel.send(datagram).expect("room for one datagram");
    netlink::STAND_IN.set(Some(ours.into()));
    let _ = ask(*choice);
});

fn ask(choice: u8) -> Result<(), Error> {
    let (mut routing, mut nftables) = (Routing::open()?, Nftables::open()?);
    let table = Table::new(Domain::Inet, "t");
    let family = Family::BOTH[usize::from(choice >> 7)];
    match choice & 0x1f {
        0 => routing.links().map(drop),
        1 => routing.addresses(family).map(drop),
        2 => routing.routes(family).map(drop),
        3 => routing.default_route(family).map(drop),
        4 => routing.neighbour_table(family).map(drop),
        5 => routing.token_bucket(1).map(drop),
        6 => routing.redirects(1).map(drop),
        7 => routing.entries(Entries::Forwarding, 1).map(drop),
        8 => nftables.rules(&table, None).map(drop),
        9 => nftables.chains_on(Hook::FORWARD).map(drop),
        10 => nftables.elements(&table, "s").map(drop),
        11 => nftables.compare(&table, &Batch::default()).map(drop),
        12 => Conntrack::default().forget(&[Flows::Unanswered([10, 0, 0, 1].into())]),
        13 => netlink::diag::listeners().map(drop),
        14 => Monitor::open()?.drain().map(drop),
        _ => netlink::news::News::open()?.wait(Duration::ZERO).map(drop),
    }
}
