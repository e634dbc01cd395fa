//! Sets of ports, written `"22,80,8500-8600"`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Inclusive ranges, sorted and apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortSet(Vec<(u16, u16)>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a port from 1 to 65535, or a rising range such as \"8500-8600\"")]
pub struct InvalidPorts(String);

impl PortSet {
    fn new(mut ranges: Vec<(u16, u16)>) -> Self {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Self(ranges)
    }

    pub fn contains(&self, port: u16) -> bool {
        self.0.iter().any(|(first, last)| (*first..=*last).contains(&port))
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::new([&self.0[..], &other.0[..]].concat())
    }
}

impl FromStr for PortSet {
    type Err = InvalidPorts;

    fn from_str(text: &str) -> Result<Self, InvalidPorts> {
        let port = |text: &str| text.trim().parse().ok().filter(|port: &u16| *port > 0);
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = port(first).zip(port(last)).filter(|(first, last)| first <= last);
            range.ok_or_else(|| InvalidPorts(part.trim().to_owned()))
        };
        let parts = text.split(',').filter(|part| !part.trim().is_empty());
        parts.map(range).collect::<Result<_, _>>().map(Self::new)
    }
}

impl fmt::Display for PortSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let range = |&(first, last): &(u16, u16)| {
            if first == last { first.to_string() } else { format!("{first}-{last}") }
        };
        f.write_str(&self.0.iter().map(range).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_inclusive_and_merged() {
        let ports: PortSet = "8500-8600, 22,8601,8550".parse().unwrap();
        assert_eq!(ports.to_string(), "22,8500-8601");
        assert!(ports.contains(8500) && ports.contains(8601) && !ports.contains(8602));
    }

    #[test]
    fn the_bad_part_is_named() {
        for part in ["0", "65536", "90-80", "http", "1-2-3"] {
            assert_eq!(format!("22,{part}").parse::<PortSet>(), Err(InvalidPorts(part.into())));
        }
    }
}
