//! What an earlier ADD of this plugin needs of the host.

use std::path::PathBuf;

use cni::{Call, Success};
use ipnet::IpNet;
use linux::netns::Namespace;
use netlink::route::{Link, Mac, Port, Routing};

use super::config::Config;
use super::shared;
use crate::host::layout::MASQUERADED;
use crate::repair::Claim;
use crate::veth::HostSide;
use crate::{Error, Host};

/// A container's place on a bridge.
pub(crate) struct Membership {
    config: Config,
    /// Only its addresses.
    result: Success,
    namespace: Option<PathBuf>,
    ifname: String,
    /// The bridge's, when the container joined.
    pub(crate) mac: Option<Mac>,
    pub(crate) port: Port,
    pub(crate) gateways: Vec<IpNet>,
}

pub(crate) fn add_to(
    claim: &mut Claim,
    call: &Call,
    result: &Success,
    side: &HostSide,
) -> Result<(), Error> {
    let (config, ifname) = (Config::read(call)?, call.attachment.ifname.clone());
    let mac_of = |name: &str| result.interfaces.iter().find(|it| it.name == name)?.mac.parse().ok();
    if config.masquerade && !result.ips.is_empty() {
        claim.add_link(MASQUERADED, side.facing, "");
    }
    let gateways = shared::gateways(&config, result);
    claim.is_routed = !gateways.is_empty();
    claim.membership = Some(Membership {
        mac: mac_of(config.bridge()),
        port: config.port(mac_of(&ifname).unwrap_or(Mac([0; 6]))),
        result: Success { ips: result.ips.clone(), ..Success::default() },
        namespace: call.attachment.netns.clone(),
        gateways,
        config,
        ifname,
    });
    Ok(())
}

impl Membership {
    pub(crate) fn bridge(&self) -> &str {
        self.config.bridge()
    }

    /// Gives a new bridge the settings and VLAN gateway that ADD gave the old one.
    pub(crate) fn prepare(&self, host: &Host, routing: &mut Routing) -> Result<(), Error> {
        shared::prepare(host, routing, &self.config, &self.result, None).map(drop)
    }

    /// Makes `link` a working port of `bridge`.
    pub(crate) fn rejoin(
        &self,
        routing: &mut Routing,
        link: &str,
        bridge: &Link,
    ) -> Result<(), Error> {
        routing.set_master(link, bridge.index)?;
        routing.set_port(link, &self.port)?;
        routing.set_up(link, true)?;
        // Someone else made the bridge, and the container would go on sending to the old MAC.
        let Some(path) = self.namespace.as_ref().filter(|_| bridge.mac != self.mac) else {
            return Ok(());
        };
        let Some(namespace) = Namespace::open(path)? else { return Ok(()) };
        let mut inside = namespace.run(Routing::open)??;
        let Some(end) = inside.link(&self.ifname)? else { return Ok(()) };
        Ok(self.gateways.iter().try_for_each(|it| inside.forget_neighbour(end.index, it.addr()))?)
    }
}
