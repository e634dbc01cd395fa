//! What an earlier ADD of this plugin needs of the host.

use cni::{Call, Success};

use super::mapping::Mapping;
use super::{Config, VIA, mappings};
use crate::Error;
use crate::host::elements::UDP;
use crate::host::layout::PUBLISHING;
use crate::repair::{Claim, UdpPort};
use crate::veth::HostSide;

pub(crate) fn add_to(
    claim: &mut Claim,
    call: &Call,
    result: &Success,
    side: Option<&HostSide>,
) -> Result<(), Error> {
    let config = Config::read(call)?;
    let mappings = mappings(&config, result, &call.attachment.ifname)?;
    let comment = [&claim.owner, VIA, side.and_then(|it| it.own).unwrap_or_default()].concat();
    if let Some(side) = side.filter(|_| config.snat() && !mappings.is_empty()) {
        claim.add_link(PUBLISHING, side.facing, if side.is_shared() { "" } else { &comment });
        claim.is_on_loopback |= mappings.iter().any(Mapping::is_on_loopback);
    }
    for mapping in &mappings {
        claim.elements.extend(config.elements(mapping, &comment));
        let port =
            UdpPort { family: mapping.family(), ip: mapping.host_ip, number: mapping.host_port };
        claim.udp_ports.extend((mapping.protocol == UDP).then_some(port));
    }
    Ok(())
}
