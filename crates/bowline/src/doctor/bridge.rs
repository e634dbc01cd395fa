//! Whether the machine's own network leaves room for bridge mode.

use ipnet::IpNet;
use network::probe::{self, Forwarding, NeighbourTable};
use network::{Network, Settings, Unavailable};

use super::finding::Finding;
use super::finding::Verdict::{Bad, Doubtful, Good};

/// The host and a busy container each remember the other.
const NEIGHBOURS_PER_CONTAINER: u32 = 2;

pub(super) fn examine(settings: &Settings) -> Vec<Finding> {
    let name = &settings.bridge_name;
    let mut findings = Vec::new();
    match Network::new(settings.clone()).availability() {
        // Without the family there is nothing more to ask about it.
        Err(why @ Unavailable::NoIpv6) => return vec![Finding::new(Bad, "subnet", why)],
        Err(why) => findings.push(Finding::new(Bad, "bridge", why)),
        Ok(()) => findings.extend(settings.subnets().flat_map(|subnet| routes(subnet, name))),
    }
    findings.extend(settings.subnets().map(forwarding));
    findings.extend(firewalls(settings));
    for subnet in settings.subnets() {
        findings.extend(match probe::neighbour_table(subnet) {
            Ok(table) => table.map(|table| neighbours(family(subnet), table)),
            Err(error) => Some(Finding::new(Doubtful, "neighbours", error)),
        });
    }
    findings
}

fn family(subnet: IpNet) -> &'static str {
    if subnet.addr().is_ipv4() { "ipv4" } else { "ipv6" }
}

fn routes(subnet: IpNet, bridge: &str) -> Vec<Finding> {
    let suffix = if subnet.addr().is_ipv4() { "" } else { "_ipv6" };
    let overlap = |(route, interface): (IpNet, String)| {
        // The narrower route wins.
        let (verdict, effect) = match route.prefix_len() < subnet.prefix_len() {
            true => (Doubtful, "hides part of"),
            false => (Bad, "would lose traffic to"),
        };
        let text = format!(
            "{subnet} {effect} the route to {route} on {interface}; \
             set bridge_network_subnet{suffix} to an unused range"
        );
        Finding::new(verdict, "subnet", text)
    };
    match probe::overlapping_routes(subnet, bridge) {
        Ok(routes) if routes.is_empty() => {
            let text = format!("{subnet}, for bridge {bridge}, overlaps no address or route");
            vec![Finding::new(Good, "subnet", text)]
        }
        Ok(routes) => routes.into_iter().map(overlap).collect(),
        Err(error) => vec![Finding::new(Bad, "subnet", error)],
    }
}

fn forwarding(subnet: IpNet) -> Finding {
    let family = family(subnet);
    let (verdict, text) = match probe::forwarding(subnet) {
        Ok(Forwarding { is_writable: false, file, .. }) => (
            Bad,
            format!(
                "{} cannot be written, and bridge mode must change such settings; \
                 run: mount -o remount,rw /proc/sys",
                file.display()
            ),
        ),
        Ok(Forwarding { is_on: true, .. }) => (Good, format!("{family} is on")),
        Ok(_) => (Good, format!("{family} is not on for all; Bowline turns it on for its bridge")),
        Err(error) => (Bad, format!("{error}; mount /proc")),
    };
    Finding::new(verdict, "forwarding", text)
}

fn firewalls(settings: &Settings) -> Vec<Finding> {
    match probe::blocking_firewalls(settings) {
        Ok(all) if all.is_empty() => {
            vec![Finding::new(Good, "firewall", "no other firewall blocks the bridge")]
        }
        Ok(all) => all.iter().map(|text| Finding::new(Bad, "firewall", text)).collect(),
        Err(error) => vec![Finding::new(Bad, "firewall", error)],
    }
}

fn neighbours(family: &str, NeighbourTable { entries, limit }: NeighbourTable) -> Finding {
    let used = format!("{family} has {entries} of {limit} entries");
    let verdict = match u64::from(entries) * 100 / u64::from(limit.max(1)) {
        ..75 => {
            let room = limit.saturating_sub(entries) / NEIGHBOURS_PER_CONTAINER;
            let text = format!("{used}: room for about {room} more busy allocations");
            return Finding::new(Good, "neighbours", text);
        }
        75..95 => Doubtful,
        95.. => Bad,
    };
    let text = format!(
        "{used}, and a full table drops packets; \
         run: sysctl -w net.{family}.neigh.default.gc_thresh3={}",
        limit.saturating_mul(4)
    );
    Finding::new(verdict, "neighbours", text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_neighbour_table_is_reported_before_it_is_full() {
        let with = |entries| neighbours("ipv4", NeighbourTable { entries, limit: 1024 });
        assert_eq!([24, 800, 1024].map(|it| with(it).verdict), [Good, Doubtful, Bad]);
        assert!(with(24).to_string().contains("about 500 more"));
        assert!(with(1024).to_string().ends_with("net.ipv4.neigh.default.gc_thresh3=4096"));
    }
}
