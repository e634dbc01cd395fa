//! `/etc/resolv.conf`.

use std::net::IpAddr;

use linux::etc::entries;

use super::HostFiles;
use crate::Attachment;

/// A job's `dns` block. Each list that is not empty replaces the host's.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Dns {
    pub servers: Vec<String>,
    pub searches: Vec<String>,
    pub options: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResolvConf {
    pub text: String,
    /// Says that names will not resolve, and the cure.
    pub warning: Option<String>,
}

/// Which servers a task can reach.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// In the host's namespace; or unconnected, where it makes no difference.
    AsTheHost,
    Bridged {
        ipv6: bool,
    },
}

impl Dns {
    /// Fills what the job leaves out from a CNI result, if that names servers.
    fn over(&self, offered: Option<&cni::Dns>) -> Self {
        let Some(offered) = offered.filter(|offered| !offered.nameservers.is_empty()) else {
            return self.clone();
        };
        let either = |first: &[String], second: &[String]| {
            if first.is_empty() { second.to_vec() } else { first.to_vec() }
        };
        let domain = Vec::from_iter(Some(offered.domain.clone()).filter(|it| !it.is_empty()));
        Self {
            servers: either(&self.servers, &offered.nameservers),
            searches: either(&self.searches, &either(&offered.search, &domain)),
            options: either(&self.options, &offered.options),
        }
    }
}

impl HostFiles {
    /// The resolver's settings for a task in `sandbox`, or with none for a task in host mode.
    pub fn resolv_conf(&self, job: &Dns, sandbox: Option<&Attachment>) -> ResolvConf {
        let connected = sandbox.filter(|sandbox| sandbox.interface.is_some());
        let bridged = |sandbox: &Attachment| Reach::Bridged { ipv6: sandbox.ipv6.is_some() };
        let offered = sandbox.map(|sandbox| &sandbox.result.dns);
        self.render(&job.over(offered), connected.map_or(Reach::AsTheHost, bridged))
    }

    fn render(&self, job: &Dns, reach: Reach) -> ResolvConf {
        let host = parse(&self.resolv_conf);
        let upstreams = self.upstream_lists.iter().map(|text| parse(text).servers);
        let usable = ([host.servers].into_iter().chain(upstreams))
            .map(|servers| servers.into_iter().filter(|it| reach.includes(it)).collect::<Vec<_>>())
            .find(|servers| !servers.is_empty());
        let choose = |own: &[String], host: Vec<String>| -> Vec<String> {
            let chosen = if own.is_empty() { &host[..] } else { own };
            // Splitting keeps a value from starting a line of its own.
            chosen.iter().flat_map(|value| value.split_whitespace()).map(String::from).collect()
        };
        let servers = choose(&job.servers, usable.unwrap_or_default());

        let mut text: String = servers.iter().map(|it| format!("nameserver {it}\n")).collect();
        let searches = choose(&job.searches, host.searches);
        for (key, words) in [("search", searches), ("options", choose(&job.options, host.options))]
        {
            if !words.is_empty() {
                text += &format!("{key} {}\n", words.join(" "));
            }
        }
        let cut_off = reach != Reach::AsTheHost && !servers.iter().any(|it| reach.includes(it));
        let warning = cut_off.then(|| {
            let whose = if job.servers.is_empty() { "the host's" } else { "the given" };
            format!(
                "none of {whose} DNS servers can be reached from a bridge network, where loopback \
                 is the allocation's own; name one that can in network {{ dns {{ servers }} }}"
            )
        });
        ResolvConf { text, warning }
    }
}

impl Reach {
    fn includes(self, server: &str) -> bool {
        let Self::Bridged { ipv6 } = self else { return true };
        // An address with a zone does not parse, and names an interface that only the host has.
        match server.parse().map(|address: IpAddr| address.to_canonical()) {
            Ok(address) if address.is_loopback() || address.is_unspecified() => false,
            Ok(IpAddr::V4(_)) => true,
            Ok(IpAddr::V6(address)) => ipv6 && !address.is_unicast_link_local(),
            Err(_) => false,
        }
    }
}

fn parse(text: &str) -> Dns {
    let mut dns = Dns::default();
    for (key, words) in entries(text) {
        let words = words.into_iter().map(String::from);
        match key {
            "nameserver" => dns.servers.extend(words.take(1)),
            // The last of these two wins.
            "search" | "domain" => dns.searches = words.collect(),
            "options" => dns.options.extend(words),
            _ => {}
        }
    }
    dns
}

#[cfg(test)]
mod tests {
    use super::*;

    const IPV4: Reach = Reach::Bridged { ipv6: false };
    const STUB: &str = "# managed\nnameserver 127.0.0.53\noptions edns0\nsearch lan\n";

    fn host(resolv_conf: &str, upstream: &str) -> HostFiles {
        let upstream_lists = vec![String::new(), upstream.into()];
        HostFiles { resolv_conf: resolv_conf.into(), upstream_lists, ..HostFiles::default() }
    }

    #[test]
    fn a_loopback_stub_gives_way_to_its_upstreams_except_in_host_mode() {
        let files = host(STUB, "nameserver 192.0.2.53\n");
        let text = "nameserver 192.0.2.53\nsearch lan\noptions edns0\n".into();
        assert_eq!(files.render(&Dns::default(), IPV4), ResolvConf { text, warning: None });
        let unchanged = files.render(&Dns::default(), Reach::AsTheHost);
        assert!(unchanged.text.starts_with("nameserver 127.0.0.53\n"));
    }

    #[test]
    fn a_stub_with_no_upstreams_is_a_warning_with_the_cure() {
        let rendered = host(STUB, "").render(&Dns::default(), IPV4);
        assert!(!rendered.text.contains("nameserver"));
        assert!(rendered.warning.unwrap().contains("dns { servers }"));
    }

    #[test]
    fn ipv6_servers_are_kept_only_on_dual_stack() {
        let files = host("nameserver fe80::1%eth0\nnameserver fd00::53\nnameserver 10.0.0.1", "");
        assert_eq!(files.render(&Dns::default(), IPV4).text, "nameserver 10.0.0.1\n");
        let dual = files.render(&Dns::default(), Reach::Bridged { ipv6: true });
        assert_eq!(dual.text, "nameserver fd00::53\nnameserver 10.0.0.1\n");
    }

    #[test]
    fn each_list_of_the_job_replaces_the_hosts_and_stays_on_its_line() {
        let searches = vec!["a.test\nnameserver".into()];
        let job = Dns { servers: vec!["10.9.9.9".into()], searches, options: Vec::new() };
        let expected = "nameserver 10.9.9.9\nsearch a.test nameserver\noptions edns0\n";
        assert_eq!(host(STUB, "").render(&job, IPV4).text, expected);
    }

    #[test]
    fn the_way_a_file_was_saved_changes_nothing() {
        let odd = "\u{feff}nameserver\t10.0.0.1 ; ours\r\n\r\ndomain old\r\n  search  lan # new";
        let rendered = host(odd, "").render(&Dns::default(), IPV4);
        assert_eq!(rendered.text, "nameserver 10.0.0.1\nsearch lan\n");
    }
}
