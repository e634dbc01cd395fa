//! Takes the server's word on the overlay to the network.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use ipnet::Ipv4Net;
use model::overlay::{Lease, News, Standing};
use network::overlay::{Grant, Orders};
use tokio::sync::watch;

use crate::reconciler::Foreign;
use crate::{Shared, blocking};

/// How often a node that cannot take up its subnet looks whether the cause has gone.
const RETRY: Duration = Duration::from_secs(2);
/// Lets the nodes that join together share a write.
const BETWEEN_CHANGES: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(crate) struct Overlay {
    told: watch::Sender<Orders>,
    /// The last that the network has acted on, without the routes.
    heeded: watch::Sender<Orders>,
}

impl Shared {
    pub(crate) fn start_overlay(self: &Arc<Self>) {
        let orders = self.network.overlay_orders();
        self.publish_standing(&orders);
        self.overlay.told.send_replace(orders);
        if self.network.subnet() != self.settings.client.bridge.subnet {
            self.reloadable.look_again();
        }
        tokio::spawn(self.clone().follow_overlay(self.overlay.told.subscribe()));
    }

    /// A new subnet is in use when this returns, so the allocations assigned after it get that.
    pub(crate) async fn hear_of_overlay(&self, news: News) -> Result<(), Foreign> {
        {
            let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
            if ledger.is_closed {
                return Ok(());
            }
            self.admit(&mut ledger, news.generation)?;
        }
        let own = news.lease.as_ref().map(orders).unwrap_or_default();
        self.overlay.told.send_modify(|told| {
            let routes =
                if news.whole { BTreeMap::new() } else { std::mem::take(&mut told.routes) };
            *told = Orders { routes: changed(routes, news.routes), ..own.clone() };
        });
        let _ = self.overlay.heeded.subscribe().wait_for(|heeded| *heeded == own).await;
        Ok(())
    }

    async fn follow_overlay(self: Arc<Self>, mut told: watch::Receiver<Orders>) {
        let mut warned = Vec::new();
        loop {
            let is_stuck = self.network.overlay_problem().is_some();
            tokio::select! {
                _ = told.changed() => {}
                () = tokio::time::sleep(RETRY), if is_stuck => {}
            }
            let (node, orders) = (self.clone(), told.borrow_and_update().clone());
            let has_routes = !orders.routes.is_empty();
            let warnings = blocking(move || node.carry_out(&orders)).await;
            warnings.iter().filter(|it| !warned.contains(*it)).for_each(|it| self.record_event(it));
            warned = warnings;
            if has_routes {
                tokio::time::sleep(BETWEEN_CHANGES).await;
            }
        }
    }

    /// Blocks. Gives warnings.
    fn carry_out(&self, orders: &Orders) -> Vec<String> {
        let before = self.network.subnet();
        let mut warnings = self.network.join_overlay(orders.clone(), |it| self.serve_dns_on(it));
        let subnet = self.network.subnet();
        if subnet != before {
            tracing::info!("new allocations in bridge mode get their addresses from {subnet}");
            self.renew_bridge_addresses();
            self.reloadable.look_again();
        }
        self.publish_capacity();
        self.publish_standing(orders);
        let problem = self.network.overlay_problem();
        warnings.extend(problem.map(|why| format!("no new allocation can use bridge mode: {why}")));
        warnings
    }

    fn publish_standing(&self, orders: &Orders) {
        let Orders { address, grant, former, routes: _ } = orders;
        let subnet = grant.clone().and_then(Result::ok).map(|grant| grant.subnet);
        let standing = Standing {
            lease: subnet.map(|subnet| Lease { subnet: Some(subnet), ..Lease::default() }),
            problem: self.network.overlay_problem(),
        };
        self.upkeep
            .send_if_modified(|it| std::mem::replace(&mut it.overlay, standing) != it.overlay);
        let (address, grant, former) = (*address, grant.clone(), former.clone());
        self.overlay.heeded.send_replace(Orders {
            address,
            grant,
            former,
            routes: BTreeMap::new(),
        });
    }
}

/// All but the routes.
fn orders(lease: &Lease) -> Orders {
    let granted = lease.settings.zip(lease.subnet);
    let granted = granted.map(|(settings, subnet)| Ok(Grant { range: settings.range, subnet }));
    let grant = granted.or_else(|| lease.refusal().map(Err));
    Orders { address: lease.address, grant, former: lease.former.clone(), routes: BTreeMap::new() }
}

fn changed(
    mut routes: BTreeMap<Ipv4Net, Ipv4Addr>,
    changes: BTreeMap<Ipv4Net, Option<Ipv4Addr>>,
) -> BTreeMap<Ipv4Net, Ipv4Addr> {
    for (subnet, machine) in changes {
        match machine {
            Some(machine) => routes.insert(subnet, machine),
            None => routes.remove(&subnet),
        };
    }
    routes
}
