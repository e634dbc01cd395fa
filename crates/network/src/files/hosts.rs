//! `/etc/hosts`.

use std::net::IpAddr;

use linux::etc::entries;

use super::HostFiles;
use crate::Attachment;

const LOOPBACK_NAMES: [&str; 3] = ["localhost", "ip6-localhost", "ip6-loopback"];

impl HostFiles {
    /// The hosts file of a sandbox: localhost, `hostname` at the sandbox's own addresses, and the
    /// host's other entries.
    pub fn hosts(&self, hostname: &str, sandbox: &Attachment) -> String {
        let own = sandbox.ipv4.map(IpAddr::V4).into_iter().chain(sandbox.ipv6.map(IpAddr::V6));
        render(&self.hosts, hostname, &own.collect::<Vec<_>>())
    }
}

fn render(host_file: &str, hostname: &str, own: &[IpAddr]) -> String {
    // Whatever the name holds, it makes no entry of its own.
    let hostname = hostname.split_whitespace().next().unwrap_or("localhost");
    let mut text = format!("127.0.0.1\tlocalhost\n::1\t{}\n", LOOPBACK_NAMES.join(" "));
    let unconnected = [IpAddr::from([127, 0, 1, 1])];
    for address in if own.is_empty() { &unconnected } else { own } {
        text += &format!("{address}\t{hostname}\n");
    }
    for (address, mut names) in entries(host_file) {
        let ours = || LOOPBACK_NAMES.iter().chain([&hostname]);
        names.retain(|name| !ours().any(|ours| ours.eq_ignore_ascii_case(name)));
        if !names.is_empty() {
            text += &format!("{address}\t{}\n", names.join(" "));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n";

    #[test]
    fn the_hostname_leads_only_to_the_sandbox_and_other_entries_stay() {
        let host =
            "\u{feff}127.0.0.1 localhost\r\n127.0.1.1 Web # us\r\n\r\n10.0.0.5\tdb web db.lan";
        let own = ["172.26.64.2".parse().unwrap(), "fd00::2".parse().unwrap()];
        let rest = "172.26.64.2\tweb\nfd00::2\tweb\n10.0.0.5\tdb db.lan\n";
        assert_eq!(render(host, "web", &own), format!("{HEAD}{rest}"));
    }

    #[test]
    fn an_unconnected_sandbox_still_resolves_its_name_and_a_name_adds_no_line() {
        assert_eq!(render("", "web\n10.0.0.1 bank", &[]), format!("{HEAD}127.0.1.1\tweb\n"));
    }
}
