//! Addresses on interfaces, and neighbours.

use std::net::IpAddr;
use std::os::fd::AsFd;

use ipnet::IpNet;
use linux::socket::set_strict_dumps;

use super::{Mac, Routing};
use crate::message::{Attributes, CREATE, EXCLUSIVE, Message, REPLACE, array};
use crate::{During, Errno, Error, Family, address_from, octets, tolerate};

pub(super) const NEW_ADDRESS: u16 = 20;
pub(super) const DELETE_ADDRESS: u16 = 21;
const GET_ADDRESS: u16 = 22;
pub(super) const NEW_NEIGHBOUR: u16 = 28;
pub(super) const DELETE_NEIGHBOUR: u16 = 29;

const REMOTE: u16 = 1;
const LOCAL: u16 = 2;
const BROADCAST: u16 = 4;
const NEIGHBOUR: u16 = 1;
const NEIGHBOUR_MAC: u16 = 2;
const BEING_PROBED: u16 = 0x10;

const NO_DAD: u8 = 0x02;
const DAD_FAILED: u8 = 0x08;
const TENTATIVE: u8 = 0x40;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub link: u32,
    pub net: IpNet,
    /// The kernel's number: 0 global, 200 site, 253 link, 254 host.
    pub scope: u8,
    /// False while duplicate address detection runs, and after it failed.
    pub usable: bool,
    /// Detection found another holder.
    pub duplicate: bool,
}

impl Address {
    /// Asked for a family that it lacks, the kernel lists all the others.
    fn read(body: &[u8], family: Family) -> Option<Self> {
        let [_, prefix, flags, scope] = array(body, 0)?;
        let attributes = Attributes::after(8, body);
        // On a point-to-point link the two differ; IPv6 otherwise sends just the one.
        let address = address_from(attributes.bytes(LOCAL).or(attributes.bytes(REMOTE))?)?;
        Some(Self {
            link: u32::from_ne_bytes(array(body, 4)?),
            net: IpNet::new(address, prefix).ok().filter(|_| Family::of(address) == family)?,
            scope,
            usable: flags & (TENTATIVE | DAD_FAILED) == 0,
            duplicate: flags & DAD_FAILED != 0,
        })
    }
}

fn about(kind: u16, link: u32, net: IpNet, flags: u8) -> Message {
    let header = [[Family::of(net.addr()) as u8, net.prefix_len(), flags, 0], link.to_ne_bytes()];
    let address = octets(net.addr());
    Message::new(kind, 0, &header.concat()).bytes(LOCAL, &address).bytes(REMOTE, &address)
}

/// `link` 0 is any.
fn listing(family: Family, link: u32) -> Message {
    Message::new(GET_ADDRESS, 0, &[[family as u8, 0, 0, 0], link.to_ne_bytes()].concat())
}

fn about_neighbour(kind: u16, link: u32, address: IpAddr, state: u16) -> Message {
    let [low, high] = state.to_ne_bytes();
    let header = [[Family::of(address) as u8, 0, 0, 0], link.to_ne_bytes(), [low, high, 0, 0]];
    Message::new(kind, 0, &header.concat()).bytes(NEIGHBOUR, &octets(address))
}

impl Routing {
    /// All of them, so it waits while they, or the links, keep changing.
    pub fn addresses(&mut self, family: Family) -> Result<Vec<Address>, Error> {
        let found = self.socket.dump_whole(listing(family, 0), |body| Address::read(body, family));
        found.during(|| "list the addresses".into())
    }

    /// One that is there is found at once, however busy the host is.
    pub fn find_address(
        &mut self,
        family: Family,
        is_wanted: impl Fn(&Address) -> bool,
    ) -> Result<Option<Address>, Error> {
        let read = |body: &[u8]| Address::read(body, family).filter(&is_wanted);
        self.socket.find(listing(family, 0), read).during(|| "list the addresses".into())
    }

    /// Its cost does not grow with the number of other interfaces.
    pub fn has_address(&mut self, link: u32, net: IpNet) -> Result<bool, Error> {
        let family = Family::of(net.addr());
        let read =
            |body: &[u8]| Address::read(body, family).filter(|it| (it.link, it.net) == (link, net));
        // Only in this mode does the kernel heed the index. Without it the list is just longer.
        let _ = set_strict_dumps(self.socket.fd.as_fd(), true);
        let found = self.socket.find(listing(family, link), read);
        let _ = set_strict_dumps(self.socket.fd.as_fd(), false);
        Ok(found.during(|| "list the addresses".into())?.is_some())
    }

    /// Adds an address, unless it is there. It is usable at once: duplicate detection is skipped.
    pub fn add_address(&mut self, link: u32, net: IpNet) -> Result<(), Error> {
        self.add_flagged(link, net, if net.addr().is_ipv6() { NO_DAD } else { 0 })
    }

    /// Adds an address that, in IPv6, is not [usable](Address::usable) until no duplicate is found.
    pub fn propose_address(&mut self, link: u32, net: IpNet) -> Result<(), Error> {
        self.add_flagged(link, net, 0)
    }

    fn add_flagged(&mut self, link: u32, net: IpNet, flags: u8) -> Result<(), Error> {
        let broadcast = (net.addr().is_ipv4() && net.prefix_len() < 31).then(|| net.broadcast());
        let request = about(NEW_ADDRESS, link, net, flags)
            .flagged(CREATE | EXCLUSIVE)
            .maybe(broadcast, |request, address| request.bytes(BROADCAST, &octets(address)));
        tolerate(self.socket.change(request), Errno::EXIST).during(|| format!("add address {net}"))
    }

    pub fn delete_address(&mut self, link: u32, net: IpNet) -> Result<(), Error> {
        tolerate(self.socket.change(about(DELETE_ADDRESS, link, net, 0)), Errno::ADDRNOTAVAIL)
            .during(|| format!("remove address {net}"))
    }

    /// Has the kernel ask that MAC alone whether it holds the address, so that each side learns of
    /// the other without a broadcast. With a full neighbour table nothing is sent.
    pub fn greet_neighbour(&mut self, link: u32, address: IpAddr, mac: Mac) -> Result<(), Error> {
        let request = about_neighbour(NEW_NEIGHBOUR, link, address, BEING_PROBED)
            .flagged(CREATE | REPLACE)
            .bytes(NEIGHBOUR_MAC, &mac.0);
        tolerate(self.socket.change(request), Errno::NOBUFS)
            .during(|| format!("add neighbour {address}"))
    }

    /// Forgets which MAC an address had.
    pub fn forget_neighbour(&mut self, link: u32, address: IpAddr) -> Result<(), Error> {
        let request = about_neighbour(DELETE_NEIGHBOUR, link, address, 0);
        tolerate(self.socket.change(request), Errno::NOENT)
            .during(|| format!("forget neighbour {address}"))
    }
}
