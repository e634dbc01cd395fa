//! Replies that are larger, or more numerous, than a socket expects.

mod interruptions;

use netlink::Errno;
use netlink::nft::{Batch, Domain, Nftables, Table};
use netlink::route::{Event, Monitor, Routing};
use testkit::isolated;

#[test]
fn a_batch_with_thousands_of_faults_gives_the_first_and_spoils_no_later_request() {
    isolated(|_| {
        let (mut nftables, table) = (Nftables::open().unwrap(), Table::new(Domain::Inet, "t"));
        let before = nftables.generation().unwrap();
        let mut batch = Batch::default();
        batch.add_table(&table);
        (0..5000_u32).for_each(|key| batch.delete_element(&table, "absent", &key.to_be_bytes()));
        assert_eq!(nftables.commit(batch, before).unwrap_err().errno, Errno::NOENT);
        assert_eq!(nftables.generation().unwrap(), before);
    });
}

#[test]
fn a_link_with_as_many_names_as_the_kernel_allows_can_be_read() {
    isolated(|host| {
        let add = |number| format!("link property add dev wide altname {number:0127}\n");
        host.write("names", (1..480).map(add).collect::<String>());
        host.sh("ip link add wide type bridge; ip -batch names");
        let (mut routing, mut monitor) = (Routing::open().unwrap(), Monitor::open().unwrap());
        let link = routing.link("wide").unwrap().unwrap();
        assert!(routing.links().unwrap().contains(&link));
        routing.set_up("wide", true).unwrap();
        let is_raised = |it: &Event| matches!(it, Event::Link(it) if it.name == "wide" && it.up);
        assert!(monitor.drain().unwrap().iter().any(is_raised));
    });
}
