//! One address of one interface: what a template's lists are made of.

use std::net::IpAddr;

use gotmpl::Value;
use ipnet::IpNet;

use crate::Interface;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Entry<'a> {
    pub interface: &'a Interface,
    pub net: IpNet,
}

impl<'a> Entry<'a> {
    pub(super) fn ip(&self) -> IpAddr {
        self.net.addr()
    }

    /// With its prefix length, unless it stands alone.
    pub(super) fn text(&self) -> String {
        if self.host_bits() == 0 { self.ip().to_string() } else { self.net.to_string() }
    }

    pub(super) fn host_bits(&self) -> u8 {
        self.net.max_prefix_len() - self.net.prefix_len()
    }

    /// Has the fields that Go's type shows to a template.
    fn to_value(self) -> Value {
        Value::from_entries([
            ("Name".to_owned(), Value::String(self.interface.name.as_str().into())),
            ("SockAddr".to_owned(), Value::String(self.text().into())),
        ])
    }

    pub(super) fn from_value(value: &Value, interfaces: &'a [Interface]) -> Option<Self> {
        let name = value.field("Name")?.as_str()?;
        Some(Self {
            interface: interfaces.iter().find(|interface| interface.name == name)?,
            net: parse_net(value.field("SockAddr")?.as_str()?)?,
        })
    }
}

pub(super) fn all(interfaces: &[Interface]) -> Vec<Entry<'_>> {
    let nested = interfaces
        .iter()
        .map(|interface| interface.addresses.iter().map(move |&net| Entry { interface, net }));
    nested.flatten().collect()
}

pub(super) fn list_value(entries: Vec<Entry>) -> Value {
    Value::List(entries.into_iter().map(Entry::to_value).collect())
}

/// A CIDR, or an address alone.
pub(super) fn parse_net(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}
