//! Puts back what other programs remove from under live attachments.
//!
//! No plugin is run. Each attachment's [`Claim`] is compared with the kernel, and only what differs
//! is written. The caller keeps a DEL from starting meanwhile, and drops a claim before its DEL.

mod claim;
mod claims;
mod links;
mod passage;
mod table;
mod watch;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;

pub use claim::Claim;
pub(crate) use claim::{Passage, UdpPort};
pub use claims::Claims;
use netlink::Family;
use netlink::conntrack::Flows;
use netlink::route::{Link, Routing};
pub use watch::{Signs, Watch};

use crate::{Error, Host};

/// Sentences, each with the ids of the workloads that it concerns.
pub type Notes = BTreeMap<String, BTreeSet<String>>;

#[derive(Debug, Default)]
pub struct Findings {
    /// What was wrong, and is so no longer.
    pub mended: Notes,
    /// What only the operator can put right, with the cure.
    pub lasting: Notes,
    /// Errors, which another try may not meet.
    pub failed: Notes,
}

fn note<'a>(notes: &mut Notes, text: String, ids: impl IntoIterator<Item = &'a str>) {
    notes.entry(text).or_default().extend(ids.into_iter().map(String::from));
}

/// One comparison of all the claims with the kernel.
struct Pass<'a> {
    host: &'a Host,
    claims: &'a Claims,
    /// Those whose link exists.
    live: BTreeMap<&'a str, &'a Claim>,
    routing: Routing,
    /// By name, as they were when the pass began.
    links: HashMap<String, Link>,
    /// Where mappings led that were wrong.
    false_targets: Vec<IpAddr>,
    /// The published ports whose flows may have gone astray.
    false_ports: BTreeSet<u16>,
    /// Rules that they share were wrong.
    are_all_harmed: bool,
    findings: Findings,
}

impl Host {
    /// Carries on past errors. When nothing is wrong, it changes nothing.
    pub fn repair(&self, claims: &Claims) -> Findings {
        if claims.is_empty() && !claims.has_tunnel() && self.is_untouched() {
            return Findings::default();
        }
        let repair = || {
            let _in_use = self.in_use()?;
            let mut pass = Pass::begin(self, claims)?;
            // The table first, since its rules guard what forwarding opens.
            let steps = [
                Pass::table,
                Pass::bridges,
                Pass::forwarding,
                Pass::tunnel,
                Pass::iptables,
                Pass::flows,
            ];
            for step in steps {
                if let Err(error) = step(&mut pass) {
                    note(&mut pass.findings.failed, error.to_string(), pass.live.keys().copied());
                }
            }
            Ok(pass.findings)
        };
        repair().unwrap_or_else(|error: Error| {
            let failed = Notes::from([(error.to_string(), BTreeSet::new())]);
            Findings { failed, ..Findings::default() }
        })
    }
}

impl<'a> Pass<'a> {
    fn begin(host: &'a Host, claims: &'a Claims) -> Result<Self, Error> {
        let mut routing = Routing::open()?;
        let mut links: HashMap<_, _> =
            routing.links()?.into_iter().map(|link| (link.name.clone(), link)).collect();
        let (mut live, mut findings) = (BTreeMap::new(), Findings::default());
        for (id, claim) in &claims.attachments {
            // A list that was read while links came and went may have gaps.
            if let Some(name) = claim.link.as_ref().filter(|name| !links.contains_key(*name)) {
                let Some(link) = routing.link(name)? else {
                    let text = "its link to the host is gone; stop the job, and run it again";
                    note(&mut findings.lasting, text.into(), [id.as_str()]);
                    continue;
                };
                links.insert(name.clone(), link);
            }
            live.insert(id.as_str(), claim);
        }
        let (false_targets, false_ports, are_all_harmed) = Default::default();
        Ok(Self {
            host,
            claims,
            live,
            routing,
            links,
            false_targets,
            false_ports,
            are_all_harmed,
            findings,
        })
    }

    /// The ids of the live claims, under each of the keys that they give.
    fn grouped<K: Ord, Keys: IntoIterator<Item = K>>(
        &self,
        keys: impl Fn(&'a Claim) -> Keys,
    ) -> BTreeMap<K, Vec<&'a str>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (id, claim) in &self.live {
            keys(claim).into_iter().for_each(|key| groups.entry(key).or_default().push(*id));
        }
        groups
    }

    fn mended(&mut self, text: String, ids: &[&str]) {
        note(&mut self.findings.mended, text, ids.iter().copied());
    }

    fn tunnel(&mut self) -> Result<(), Error> {
        let Some(tunnel) = &self.claims.tunnel else { return Ok(()) };
        let on_bridge = self.live.iter().filter(|(_, claim)| claim.facing == tunnel.bridge);
        let ids: Vec<_> = on_bridge.map(|(id, _)| *id).collect();
        for fault in self.host.lay_tunnel(tunnel)? {
            self.mended(fault, &ids);
        }
        for obstacle in self.host.tunnel_obstacles()? {
            note(&mut self.findings.lasting, obstacle, []);
        }
        Ok(())
    }

    /// NAT is decided by a flow's first packet, so one that began during the damage stays wrong.
    /// Flows that have had a reply are kept, but for UDP to a port that led elsewhere. So are all
    /// those of an unharmed workload, whose answer may be on its way.
    fn flows(&mut self) -> Result<(), Error> {
        if self.false_ports.is_empty() && self.findings.mended.is_empty() {
            return Ok(());
        }
        let is_named = |id: &str| self.findings.mended.values().any(|ids| ids.contains(id));
        let harmed = self.live.iter().filter(|(id, _)| self.are_all_harmed || is_named(id));
        let addresses = harmed.flat_map(|(_, claim)| &claim.addresses);
        let mut flows: Vec<_> =
            addresses.chain(&self.false_targets).copied().map(Flows::Unanswered).collect();
        for family in Family::BOTH {
            let local: Vec<_> =
                self.routing.addresses(family)?.iter().map(|it| it.net.addr()).collect();
            let ports = self.live.values().flat_map(|claim| &claim.udp_ports);
            for port in
                ports.filter(|it| it.family == family && self.false_ports.contains(&it.number))
            {
                let addresses = port.ip.as_ref().map_or(&local[..], std::slice::from_ref);
                flows.extend(addresses.iter().map(|it| Flows::UdpTo(*it, port.number)));
            }
        }
        Ok(self.host.conntrack.forget(&flows)?)
    }
}
