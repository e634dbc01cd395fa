//! Lists that change while they are being read.

use std::cell::Cell;
use std::net::Ipv4Addr;

use netlink::Family;
use netlink::nft::{Batch, Nftables};
use netlink::route::{Address, Link, Routing};
use testkit::{Host, isolated};

/// More than a list that may have gaps is ever read again.
const INTERRUPTIONS: u32 = 8;

/// Counts a reading that has just begun, and interrupts it unless enough have been.
fn interrupt(host: &Host, readings: &Cell<u32>) {
    readings.set(readings.get() + 1);
    if readings.get() <= INTERRUPTIONS {
        host.sh(&format!("ip link add new{} type bridge", readings.get()));
    }
}

#[test]
fn an_address_is_found_in_any_list_and_missed_only_in_a_whole_one() {
    isolated(|host| {
        let address = |number: u32| Ipv4Addr::from_bits(0x0a00_0000 + number);
        let add = |number| format!("address add {}/32 dev eth1\n", address(number));
        host.write("addresses", (0..3000).map(add).collect::<String>());
        host.sh("ip -batch addresses");
        let (mut routing, readings) = (Routing::open().unwrap(), Cell::new(0));
        let mut finds = |number| {
            let is_wanted = |it: &Address| {
                if it.net.addr() == address(0) {
                    interrupt(host, &readings);
                }
                it.net.addr() == address(number)
            };
            routing.find_address(Family::V4, is_wanted).unwrap().is_some()
        };
        assert_eq!((finds(1), readings.get()), (true, 1));
        assert_eq!((finds(3000), readings.get()), (false, INTERRUPTIONS + 1));
    });
}

#[test]
fn a_port_is_found_in_any_list_and_missed_only_in_a_whole_one() {
    isolated(|host| {
        let add = |number| format!("link add port{number} master full type veth\n");
        host.write("ports", (0..150).map(add).collect::<String>());
        host.sh("ip link add full type bridge; ip link add empty type bridge; ip -batch ports");
        let (mut routing, readings) = (Routing::open().unwrap(), Cell::new(0));
        let [full, empty] = ["full", "empty"].map(|name| routing.link(name).unwrap().unwrap());
        assert!(!routing.has_port(&empty, |_| true).unwrap());

        let mut links = routing.links().unwrap().into_iter();
        let first = links.find(|link| link.master == Some(full.index)).unwrap().name;
        let mut finds = |name: &str| {
            let is_wanted = |port: &Link| {
                if port.name == first {
                    interrupt(host, &readings);
                }
                port.name == name
            };
            routing.has_port(&full, is_wanted).unwrap()
        };
        assert_eq!((finds(&first), readings.get()), (true, 1));
        assert_eq!((finds("eth0"), readings.get()), (false, INTERRUPTIONS + 1));
    });
}

#[test]
fn even_an_empty_batch_tells_that_the_ruleset_changed_since_it_was_read() {
    isolated(|host| {
        testkit::require("nft", "nftables");
        let mut nftables = Nftables::open().unwrap();
        let seen = nftables.generation().unwrap();
        assert_eq!(nftables.commit(Batch::default(), seen).unwrap(), Some(seen));
        host.sh("nft add table inet other");
        assert_eq!(nftables.commit(Batch::default(), seen).unwrap(), None);
    });
}
