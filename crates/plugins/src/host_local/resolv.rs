//! The `resolvConf` key: a file to take the result's DNS settings from.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use cni::Dns;

use crate::Error;

const LONGEST: u64 = 1 << 20;

pub(super) fn read(path: &Path) -> Result<Dns, Error> {
    let mut bytes = Vec::new();
    (File::open(path).and_then(|file| file.take(LONGEST).read_to_end(&mut bytes)))
        .map_err(Error::file("read resolvConf", path))?;
    Ok(parse(&String::from_utf8_lossy(&bytes)))
}

fn parse(text: &str) -> Dns {
    let mut dns = Dns::default();
    for (key, words) in linux::etc::entries(text) {
        let mut words = words.into_iter().map(str::to_owned);
        match key {
            "nameserver" => dns.nameservers.extend(words.next()),
            "domain" => dns.domain = words.next().unwrap_or(dns.domain),
            "search" => dns.search.extend(words),
            "options" => dns.options.extend(words),
            _ => {}
        }
    }
    dns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_line_endings_make_no_difference() {
        let plain = parse("nameserver 10.0.0.1\ndomain a\nsearch b c\noptions ndots:2\n");
        assert_eq!((plain.nameservers.len(), plain.search.len(), &*plain.domain), (1, 2, "a"));
        let odd = "\u{feff} nameserver\t10.0.0.1 # ours\r\n; x\r\n#domain z\r\ndomain a\r\ndomain\r\n\
                   search b\r\nsearch c\r\noptions ndots:2";
        assert_eq!(parse(odd), plain);
    }
}
