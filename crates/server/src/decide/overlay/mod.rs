//! Which subnet of the overlay each node leases. A lease is part of the node's record, and ends with it.

mod pool;

use std::net::{IpAddr, Ipv4Addr};

use model::overlay::Lease;
use model::{Allocation, Node, NodeId, Support};

use crate::record::{Change, NodeRecord, Record, Unit};
use crate::state::State;
use pool::{Applicant, Pool};

/// The lease to store with a node's new description.
pub(super) fn lease(state: &State, node: &Node) -> Option<Lease> {
    let held = state.nodes.get(&node.id).and_then(|known| known.node.overlay.lease.as_ref());
    let applicant = Applicant { held, ..applicant(node) };
    match applicant.is_content(state.overlay.settings) {
        true => held.cloned(),
        false => Pool::new(state.overlay.settings, state.overlay.leased()).lease(&applicant),
    }
}

/// Serves the nodes that say nothing new: after a change of settings, or once a subnet is freed.
pub(crate) fn settle_leases(state: &State) -> Vec<Unit> {
    let (settings, mut pool) = (state.overlay.settings, None);
    let units = state.nodes.values().filter_map(|record| {
        let applicant = Some(applicant(&record.node)).filter(|it| !it.is_content(settings))?;
        let pool = pool.get_or_insert_with(|| Pool::new(settings, state.overlay.leased()));
        amend(record, pool.lease(&applicant))
    });
    units.collect()
}

/// Frees the subnets of earlier settings, once no allocation has an address in any. All go
/// together, because a host calls the others' from an address in its own.
pub(super) fn collect(state: &State) -> Vec<Unit> {
    let lease_of = |node: &NodeId| state.nodes.get(node)?.node.overlay.lease.as_ref();
    let may_use_one = |allocation: &Allocation| {
        let mut former = lease_of(&allocation.node_id).into_iter().flat_map(|it| &it.former);
        former.any(|subnet| match allocation.status.address.as_ref().and_then(|it| it.ipv4) {
            Some(address) => subnet.contains(&address),
            // A node hears of its lease before it hears of anything placed since.
            None => allocation.stamps.create_time <= state.started,
        })
    };
    let on_bridges = state.all_allocations().filter(|it| it.grant.bridge_address);
    let mut unfinished = on_bridges.filter(|it| !it.status.client.is_terminal());
    let has_former = |node: &NodeId| lease_of(node).is_some_and(|it| !it.former.is_empty());
    if !state.nodes.keys().any(has_former) || unfinished.any(may_use_one) {
        return Vec::new();
    }
    let without_former = |record: &NodeRecord| {
        let lease = Lease { former: Default::default(), ..record.node.overlay.lease.clone()? };
        amend(record, lease.settings.map(|_| lease))
    };
    state.nodes.values().filter_map(without_former).collect()
}

fn applicant(node: &Node) -> Applicant<'_> {
    Applicant {
        held: node.overlay.lease.as_ref(),
        remembered: node.overlay.subnet(),
        address: tunnel_address(node),
        can_bridge: node.isolation == Support::Available,
    }
}

fn tunnel_address(node: &Node) -> Option<Ipv4Addr> {
    node.host_networks.get(model::DEFAULT)?.addresses.iter().find_map(|address| match address {
        IpAddr::V4(address) => Some(*address),
        IpAddr::V6(_) => None,
    })
}

fn amend(record: &NodeRecord, lease: Option<Lease>) -> Option<Unit> {
    (record.node.overlay.lease != lease).then(|| {
        let mut record = Box::new(record.clone());
        record.node.overlay.lease = lease;
        vec![Change::Put(Record::Node(record))]
    })
}
