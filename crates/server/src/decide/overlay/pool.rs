//! Hands out subnets that overlap no other.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use model::overlay::{Lease, Settings};

pub(super) struct Applicant<'a> {
    /// By the server's record.
    pub held: Option<&'a Lease>,
    /// By the node's word, which counts after a purge, or a restore from an older snapshot.
    pub remembered: Option<Ipv4Net>,
    pub address: Option<Ipv4Addr>,
    pub can_bridge: bool,
}

impl Applicant<'_> {
    /// Whether its lease would stay as it is, whatever is free.
    pub(super) fn is_content(&self, settings: Option<Settings>) -> bool {
        let Some(held) = self.held else { return settings.is_none() || !self.can_bridge };
        held.settings == settings
            && self.address.is_none_or(|address| held.address == Some(address))
            && settings.is_none_or(|settings| held.subnet.is_some_and(|it| fits(settings, it)))
    }
}

fn fits(settings: Settings, subnet: Ipv4Net) -> bool {
    settings.range.contains(&subnet)
        && subnet.prefix_len() == settings.node_prefix
        && subnet == subnet.trunc()
}

pub(super) struct Pool {
    settings: Option<Settings>,
    taken: BTreeSet<Ipv4Net>,
    is_used_up: bool,
}

impl Pool {
    pub(super) fn new(settings: Option<Settings>, taken: impl Iterator<Item = Ipv4Net>) -> Self {
        Self { settings, taken: taken.collect(), is_used_up: false }
    }

    /// It takes no subnet away: one that no longer serves becomes a former one.
    pub(super) fn lease(&mut self, applicant: &Applicant) -> Option<Lease> {
        // An address that has gone may be back in a moment.
        let address = applicant.address.or(applicant.held.and_then(|held| held.address));
        let mut own: Vec<_> = applicant.held.iter().flat_map(|held| held.subnets()).collect();
        let subnet = address.and(self.settings).and_then(|settings| {
            let remembered = applicant.remembered.filter(|it| fits(settings, *it));
            (own.iter().copied().find(|it| fits(settings, *it)))
                .or_else(|| remembered.filter(|it| self.is_free(*it)))
                .or_else(|| self.first_free(settings))
                // One of another size is better than none.
                .or_else(|| {
                    own.iter().copied().find(|it| {
                        it.supernet().is_some_and(|wider| settings.range.contains(&wider))
                    })
                })
        });
        self.taken.extend(subnet);
        own.retain(|it| Some(*it) != subnet);
        let former = BTreeSet::from_iter(own);
        (self.settings.is_some() || !former.is_empty()).then_some(Lease {
            settings: self.settings,
            address,
            subnet,
            former,
        })
    }

    fn is_free(&self, subnet: Ipv4Net) -> bool {
        !self.taken.iter().any(|other| other.contains(&subnet) || subnet.contains(other))
    }

    fn first_free(&mut self, Settings { range, node_prefix }: Settings) -> Option<Ipv4Net> {
        if self.is_used_up {
            return None;
        }
        let number = |address: Ipv4Addr| u64::from(address.to_bits());
        let (size, mut start) = (1 << (32 - node_prefix), number(range.network()));
        for other in &self.taken {
            if number(other.network()) >= start + size {
                break;
            }
            start = start.max((number(other.broadcast()) + 1).next_multiple_of(size));
        }
        let found =
            u32::try_from(start).ok().and_then(|it| Ipv4Net::new(it.into(), node_prefix).ok());
        let found = found.filter(|subnet| range.contains(subnet));
        self.is_used_up = found.is_none();
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADDRESS: Option<Ipv4Addr> = Some(Ipv4Addr::new(192, 0, 2, 1));
    const NEWCOMER: Applicant =
        Applicant { held: None, remembered: None, address: ADDRESS, can_bridge: true };

    fn net(text: &str) -> Ipv4Net {
        text.parse().unwrap()
    }

    fn on(range: &str, node_prefix: u8) -> Option<Settings> {
        Some(Settings { range: net(range), node_prefix })
    }

    #[test]
    fn a_node_gets_the_subnet_that_it_remembers_only_if_that_is_free_and_in_the_range() {
        for (remembered, expected) in [
            ("10.0.7.0/24", "10.0.7.0/24"),
            ("10.0.0.0/24", "10.0.2.0/24"),
            ("10.0.1.0/24", "10.0.2.0/24"),
            ("10.0.7.9/24", "10.0.2.0/24"),
            ("10.0.8.0/22", "10.0.2.0/24"),
            ("192.0.2.0/24", "10.0.2.0/24"),
        ] {
            let taken = ["10.0.0.0/24", "10.0.1.128/28"].map(net);
            let mut pool = Pool::new(on("10.0.0.0/16", 24), taken.into_iter());
            let lease = pool.lease(&Applicant { remembered: Some(net(remembered)), ..NEWCOMER });
            assert_eq!(lease.unwrap().subnet, Some(net(expected)), "{remembered}");
        }
    }

    #[test]
    fn a_refusal_says_why() {
        let mut pool = Pool::new(on("10.0.0.0/23", 24), [].into_iter());
        let mut refusal = |applicant| pool.lease(&applicant).unwrap().refusal().unwrap_or_default();
        assert!(refusal(Applicant { address: None, ..NEWCOMER }).contains("no IPv4 address"));
        assert_eq!([refusal(NEWCOMER), refusal(NEWCOMER)], ["", ""]);
        assert!(refusal(NEWCOMER).starts_with("every /24 of 10.0.0.0/23 is leased"));
    }

    #[test]
    fn whatever_happens_no_address_is_given_twice_and_none_is_taken_away() {
        let choices = [
            None,
            on("10.0.0.0/21", 24),
            on("10.0.0.0/21", 23),
            on("10.0.4.0/22", 26),
            on("10.0.0.0/19", 22),
            on("10.9.0.0/23", 24),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let (mut settings, mut leases) = (None, vec![None::<Lease>; 12]);
        let all = |leases: &[Option<Lease>]| -> Vec<_> {
            leases.iter().flatten().flat_map(Lease::subnets).collect()
        };
        for _ in 0..5000 {
            let node = random.usize(..leases.len());
            match random.u8(..20) {
                0 => settings = choices[random.usize(..choices.len())],
                1..4 => leases[node] = None,
                _ => {}
            }
            let (held, before) = (leases[node].clone(), all(&leases));
            let remembered = random.choice(before.clone());
            let applicant = Applicant { held: held.as_ref(), remembered, ..NEWCOMER };
            leases[node] = Pool::new(settings, before.iter().copied()).lease(&applicant);
            assert!(!applicant.is_content(settings) || leases[node] == held);

            let after = all(&leases);
            assert!(before.iter().all(|subnet| after.contains(subnet)));
            let is_alone =
                |it: &Ipv4Net| after.iter().filter(|other| other.contains(it)).count() == 1;
            assert!(after.iter().all(is_alone), "{after:?}");
            let Some(Settings { range, node_prefix }) = settings else { continue };
            match leases[node].as_ref().unwrap().subnet {
                Some(subnet) => assert!(range.contains(&subnet) && subnet != range),
                None => {
                    let pool = Pool::new(settings, after.into_iter());
                    assert!(!range.subnets(node_prefix).unwrap().any(|it| pool.is_free(it)));
                }
            }
        }
    }
}
