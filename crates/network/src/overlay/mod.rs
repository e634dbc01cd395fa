//! This machine's part in the overlay: what it was told, what it took up, and the tunnel for that.

mod conflicts;
mod memory;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::{MutexGuard, PoisonError};

use ipnet::{IpNet, Ipv4Net};
use netlink::route::Routing;
use plugins::Tunnel;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use conflicts::{Conflict, conflicts};
pub use memory::Memory;
use memory::Place;

use crate::repair::State;
use crate::{Error, Network, Settings};

/// What the server wants.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Orders {
    /// This machine's end of the tunnel.
    pub address: Option<Ipv4Addr>,
    /// None while the overlay is off. An error says why the machine has no subnet.
    pub grant: Option<Result<Grant, String>>,
    /// Its subnets from earlier settings.
    pub former: BTreeSet<Ipv4Net>,
    /// The machine that has each subnet of the cluster.
    pub routes: BTreeMap<Ipv4Net, Ipv4Addr>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub range: Ipv4Net,
    pub subnet: Ipv4Net,
}

impl Network {
    pub(crate) fn overlay(&self) -> MutexGuard<'_, Memory> {
        self.overlay.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The orders that were last carried out, by this agent or an earlier one.
    pub fn overlay_orders(&self) -> Orders {
        self.overlay().orders.clone()
    }

    /// Why bridge mode can give no address of the overlay, though that is on.
    pub fn overlay_problem(&self) -> Option<String> {
        self.overlay().place.clone()?.err()
    }

    /// The settings, with the overlay's subnet in place of the configured one.
    pub(crate) fn present_settings(&self) -> Settings {
        self.overlay().applied_to(&self.settings)
    }

    /// For a new sandbox. The MTU is on its route and not on its link, because one link with a
    /// lower MTU would lower the bridge's for all that run on it.
    pub(crate) fn overlay_routes(&self) -> Result<Vec<Value>, Error> {
        let Some(place) = self.overlay().place.clone() else { return Ok(Vec::new()) };
        let Place { grant, address } = place.map_err(Error::NoOverlay)?;
        let mtu = Tunnel::mtu(&mut Routing::open()?, address)?;
        Ok(vec![json!({"dst": grant.range, "mtu": mtu})])
    }

    /// Carries out the orders as far as the machine allows, and remembers them. `prepare` is given
    /// a new gateway before any sandbox can have it. Gives warnings. Call it from one thread at a time.
    pub fn join_overlay(&self, orders: Orders, prepare: impl FnOnce(IpNet)) -> Vec<String> {
        let Some(keeper) = self.keeper.get() else { return Vec::new() };
        let before = self.overlay().clone();
        let (mut next, mut warnings) = before.following(orders, &self.settings);
        let settings = next.applied_to(&self.settings);
        if settings != before.applied_to(&self.settings) {
            prepare(settings.gateways()[0]);
        }

        let mut state = keeper.lock();
        if let Err(error) = state.lay_tunnel(self, &next) {
            if next.own.is_subset(&before.own) {
                // The repair goes on trying, and says why it fails.
                state.needs_repair = true;
            } else {
                next.own.retain(|subnet| before.own.contains(subnet));
                next.place = Some(Err(error.to_string()));
                state.needs_repair |= state.lay_tunnel(self, &next).is_err();
            }
        }
        if next != before {
            warnings.extend(next.save(keeper.folder()).err());
        }
        *self.overlay() = next;
        state.follow_settings(self);
        keeper.ring();
        warnings
    }

    /// At the start. After a reboot the tunnel is made anew, which is no repair.
    pub(crate) fn resume_overlay(&self, state: &mut State) {
        let memory = self.overlay().clone();
        if self.host.is_untouched() {
            // The first repair says why, should it fail.
            let _ = state.lay_tunnel(self, &memory);
        } else {
            state.claims.adopt_tunnel(state.tunnel(self, &memory));
        }
    }
}

impl State {
    pub(crate) fn lay_tunnel(&mut self, network: &Network, memory: &Memory) -> Result<(), Error> {
        let tunnel = self.tunnel(network, memory);
        Ok(self.claims.set_tunnel(&network.host, tunnel)?)
    }

    fn tunnel(&self, network: &Network, memory: &Memory) -> Option<Tunnel> {
        memory.tunnel(&network.settings.bridge_name, &self.subnets.gateways())
    }
}
