//! The table's sets, chains and rules. The rules are fixed; attachments only add elements.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use netlink::Family;
use netlink::nft::Datatype::{Interface, Ipv4, Ipv6, Port, Protocol};
use netlink::nft::Expression::{
    Accept, ConnectionMarked, DestinationIn, DestinationNotLocal, Drop, In, Invalid, Is, Jump,
    Known, Mark, Masquerade, NoInput, NotIn, Redirect, Redirected, Return, SourceIn,
    SourceNotLocal,
};
use netlink::nft::Field::{self, InputName, OutputName};
use netlink::nft::{Batch, Datatype, Expression, Hook, Set, Table};

use super::input;
use super::resolvers::RESOLVERS;
use super::tunnel::rules as tunnel;

/// Begins each rule's comment, as `v3:`. Raise it with any change to a rule or a set.
pub(super) const VERSION: u32 = 3;

/// The packet mark that tells iptables' FORWARD chain to accept. Kubernetes, Calico, Cilium,
/// Tailscale and wg-quick all leave this bit alone.
pub(crate) const ACCEPT_MARK: u32 = 0x10;

/// The connection mark that tells our own redirections from others', such as kube-proxy's.
const PUBLISHED_MARK: u32 = 0x10;
pub(super) const PUBLISHED_PORT: Expression = ConnectionMarked(PUBLISHED_MARK);

/// A set of interfaces. Each is held as the pair `name . name`, so that one lookup of
/// `input . output` tells whether a packet stays on that interface.
pub(super) const fn links(name: &'static str) -> Set {
    Set { name, key: &[Interface, Interface], value: &[] }
}

pub(super) const fn set(
    name: &'static str,
    key: &'static [Datatype],
    value: &'static [Datatype],
) -> Set {
    Set { name, key, value }
}

pub(crate) const MASQUERADED: Set = links("masqueraded");
pub(crate) const FORWARDED: Set = links("forwarded");
pub(crate) const PUBLISHED_ONLY: Set = links("published_only");
pub(crate) const PUBLISHING: Set = links("publishing");
/// Closed to the others in this set.
pub(crate) const SEPARATED: Set = links("separated");
/// Closed to itself.
pub(crate) const ISOLATED: Set = links("isolated");
/// Masqueraded links that have one container each, and reach each other as a bridge's ports do.
pub(crate) const POINT_TO_POINT: Set = links("point_to_point");
/// The sets that hold the interfaces by which the host reaches containers.
pub(super) const BRIDGE_SETS: [Set; 7] =
    [MASQUERADED, FORWARDED, PUBLISHED_ONLY, PUBLISHING, SEPARATED, ISOLATED, POINT_TO_POINT];

pub(super) fn unrouted(family: Family) -> Set {
    match family {
        Family::V4 => links("unrouted4"),
        Family::V6 => links("unrouted6"),
    }
}

/// Ports that are published on one address.
pub(crate) fn ports(family: Family) -> Set {
    match family {
        Family::V4 => set("ports4", &[Ipv4, Protocol, Port], &[Ipv4, Port]),
        Family::V6 => set("ports6", &[Ipv6, Protocol, Port], &[Ipv6, Port]),
    }
}

/// Ports that are published on every local address.
pub(crate) fn wildcard_ports(family: Family) -> Set {
    match family {
        Family::V4 => set("wildcard_ports4", &[Protocol, Port], &[Ipv4, Port]),
        Family::V6 => set("wildcard_ports6", &[Protocol, Port], &[Ipv6, Port]),
    }
}

/// Containers that may not reach their own published ports, as `address . address`.
pub(crate) fn no_hairpin(family: Family) -> Set {
    match family {
        Family::V4 => set("no_hairpin4", &[Ipv4, Ipv4], &[]),
        Family::V6 => set("no_hairpin6", &[Ipv6, Ipv6], &[]),
    }
}

/// Containers whose published ports see every client as the host.
pub(crate) fn masquerade_all(family: Family) -> Set {
    match family {
        Family::V4 => set("masquerade_all4", &[Ipv4], &[]),
        Family::V6 => set("masquerade_all6", &[Ipv6], &[]),
    }
}

/// The addresses that ports lead to. No rule uses it: it tells who has them, without a search.
pub(crate) fn targets(family: Family) -> Set {
    match family {
        Family::V4 => set("targets4", &[Ipv4], &[]),
        Family::V6 => set("targets6", &[Ipv6], &[]),
    }
}

/// The sets whose elements each belong to an attachment.
pub(crate) fn attachment_sets() -> impl Iterator<Item = Set> {
    let sets =
        |it| [ports(it), wildcard_ports(it), no_hairpin(it), masquerade_all(it), targets(it)];
    Family::BOTH.into_iter().flat_map(sets)
}

pub(super) fn link_sets() -> impl Iterator<Item = Set> {
    BRIDGE_SETS.into_iter().chain(Family::BOTH.map(unrouted))
}

pub(super) fn sets() -> impl Iterator<Item = Set> {
    link_sets()
        .chain(attachment_sets())
        .chain(Family::BOTH.map(input::host_ports))
        .chain([RESOLVERS])
        .chain(tunnel::SETS)
}

/// With the reason for it.
pub(super) type Rule = (&'static str, Vec<Expression>);

pub(super) struct Chain {
    pub(super) name: &'static str,
    pub(super) hook: Option<Hook>,
    pub(super) rules: Vec<Rule>,
}

/// In an order that lets each chain refer to those before it.
pub(super) fn chains() -> [Chain; 7] {
    [guard(), published(), prerouting(), output(), input::chain(), forward(), postrouting()]
}

/// Adds the table, its sets and its rules to a batch.
pub(super) fn install(table: &Table, batch: &mut Batch) {
    batch.add_table(table);
    batch.flush_table(table);
    for set in sets() {
        batch.add_set(table, &set);
    }
    for chain in chains() {
        batch.add_chain(table, chain.name, chain.hook);
        for (why, rule) in &chain.rules {
            batch.append_rule(table, chain.name, rule, &format!("v{VERSION}: {why}"));
        }
    }
}

const PUBLISHED: &str = "published";
/// Just before iptables' NAT, where the reference portmap may have left a rule for the same port.
const REDIRECTION_PRIORITY: i32 = -101;

fn hook(kind: &'static str, number: u32, priority: i32) -> Option<Hook> {
    Some(Hook { kind, number, priority })
}

/// Also past iptables' chains.
pub(super) fn accept(conditions: &[Expression]) -> Vec<Expression> {
    [conditions, &[Mark(ACCEPT_MARK), Accept]].concat()
}

pub(super) fn comes_from(links: Set) -> Expression {
    In(vec![InputName, InputName], links.name)
}

pub(super) fn goes_to(links: Set) -> Expression {
    In(vec![OutputName, OutputName], links.name)
}

fn stays_on(links: Set) -> Expression {
    In(vec![InputName, OutputName], links.name)
}

fn crosses(links: Set) -> Expression {
    NotIn(vec![InputName, OutputName], links.name)
}

fn loopback() -> IpNet {
    IpNet::new_assert(Ipv4Addr::new(127, 0, 0, 0).into(), 8)
}

/// Runs before NAT, when replies to the host's loopback clients still bear the gateway's address.
fn guard() -> Chain {
    let why = "route_localnet must not open the host's loopback";
    let rule = |address| (why, vec![Is(Family::V4), address, comes_from(PUBLISHING), Drop]);
    let mut rules = vec![rule(DestinationIn(loopback())), rule(SourceIn(loopback()))];
    rules.extend(tunnel::guard());
    Chain { name: "guard", hook: hook("filter", Hook::PREROUTING, -300), rules }
}

fn published() -> Chain {
    let mut rules = vec![("only this host's addresses", vec![DestinationNotLocal, Return])];
    rules.push(tunnel::published());
    for family in Family::BOTH {
        let port = vec![Field::Protocol, Field::DestinationPort];
        let address_and_port = [vec![Field::Destination(family)], port.clone()].concat();
        let redirect =
            |key, map: Set| vec![Is(family), Redirect(family, key, map.name, PUBLISHED_MARK)];
        rules.push(("ports on one address", redirect(address_and_port.clone(), ports(family))));
        if family == Family::V4 {
            rules.push(("DNS", redirect(address_and_port, RESOLVERS)));
        }
        rules.push(("ports on every address", redirect(port, wildcard_ports(family))));
    }
    Chain { name: PUBLISHED, hook: None, rules }
}

fn prerouting() -> Chain {
    let forged = vec![Is(Family::V4), DestinationIn(loopback()), Return];
    let rules =
        vec![("loopback is the host's alone", forged), ("ports", vec![Jump(PUBLISHED.into())])];
    Chain { name: "prerouting", hook: hook("nat", Hook::PREROUTING, REDIRECTION_PRIORITY), rules }
}

fn output() -> Chain {
    let ipv6_loopback = IpNet::from(IpAddr::from(std::net::Ipv6Addr::LOCALHOST));
    let hopeless = vec![Is(Family::V6), DestinationIn(ipv6_loopback), Return];
    let rules =
        vec![("::1 cannot be forwarded", hopeless), ("ports", vec![Jump(PUBLISHED.into())])];
    Chain { name: "output", hook: hook("nat", Hook::OUTPUT, REDIRECTION_PRIORITY), rules }
}

/// Runs just before iptables' FORWARD chain, and decides for it.
fn forward() -> Chain {
    let mut rules = Vec::new();
    for family in Family::BOTH {
        let (closed, ends) = (unrouted(family), [Field::Source, Field::Destination]);
        let between = vec![Is(family), comes_from(closed), goes_to(closed), crosses(closed), Drop];
        let to_itself = In(ends.map(|end| end(family)).to_vec(), no_hairpin(family).name);
        rules.push(("this host was not a router", between));
        rules.push(("hairpin is off", vec![Is(family), to_itself, Drop]));
    }
    let between = |links| vec![comes_from(links), goes_to(links), crosses(links), Drop];
    let unknown = vec![Invalid, comes_from(MASQUERADED), crosses(MASQUERADED), Drop];
    rules.push(("would skip NAT", unknown));
    rules.extend(tunnel::forward());
    rules.extend([
        ("replies", accept(&[Known, goes_to(FORWARDED)])),
        ("published ports", accept(&[Redirected, goes_to(FORWARDED)])),
        ("ingressPolicy same-bridge", between(SEPARATED)),
        ("ingressPolicy isolated", vec![stays_on(ISOLATED), Drop]),
        ("nothing else comes in", vec![goes_to(PUBLISHED_ONLY), crosses(PUBLISHED_ONLY), Drop]),
        ("outbound", accept(&[comes_from(FORWARDED)])),
    ]);
    Chain { name: "forward", hook: hook("filter", Hook::FORWARD, -10), rules }
}

/// A hairpin packet is routed when `bridge-nf-call-iptables` is 0, and bridged when it is 1.
fn postrouting() -> Chain {
    let masquerade = |why, conditions: &[Expression]| (why, [conditions, &[Masquerade]].concat());
    let everyone = |family| {
        let target = In(vec![Field::Destination(family)], masquerade_all(family).name);
        masquerade("masqAll", &[PUBLISHED_PORT, Is(family), target])
    };
    let rules = vec![
        everyone(Family::V4),
        everyone(Family::V6),
        masquerade("hairpin, routed", &[PUBLISHED_PORT, stays_on(PUBLISHING)]),
        ("one network", vec![comes_from(POINT_TO_POINT), goes_to(POINT_TO_POINT), Return]),
        tunnel::postrouting(),
        masquerade("outbound", &[comes_from(MASQUERADED), crosses(MASQUERADED)]),
        masquerade(
            "hairpin, bridged",
            &[PUBLISHED_PORT, NoInput, goes_to(PUBLISHING), SourceNotLocal],
        ),
        masquerade("from loopback", &[Is(Family::V4), SourceIn(loopback()), goes_to(PUBLISHING)]),
    ];
    Chain { name: "postrouting", hook: hook("nat", Hook::POSTROUTING, 100), rules }
}
