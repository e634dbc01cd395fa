//! What an earlier ADD of this plugin needs of the host.

use cni::Call;

use super::Config;
use crate::Error;
use crate::repair::{Claim, Passage};
use crate::veth::HostSide;

pub(crate) fn add_to(claim: &mut Claim, call: &Call, side: &HostSide) -> Result<(), Error> {
    let config = Config::read(call)?;
    let owner = if side.is_shared() { String::new() } else { claim.owner.clone() };
    config.sets().for_each(|set| claim.add_link(set, side.facing, &owner));
    let admin_chain = config.iptablesadminchainname;
    let passage = |family| Passage { family, admin_chain: admin_chain.clone() };
    claim.passages = claim.families().into_iter().map(passage).collect();
    Ok(())
}
