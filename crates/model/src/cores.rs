//! Processor cores that are given to one task each.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The most that a Linux kernel can be built for.
pub const MAX_CORES: u16 = 8192;

/// Written as the kernel does: `"0-3,7"`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CoreSet(pub BTreeSet<u16>);

/// What a node has for tasks that ask for `cores`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeCores {
    pub reservable: CoreSet,
    /// What one core takes from the node's `cpu`.
    pub mhz_each: u64,
}

/// The cores that one task was given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskCores {
    pub ids: CoreSet,
    /// What they come to together.
    pub cpu_mhz: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a core's number, below {MAX_CORES}, or a rising range such as \"0-3\"")]
pub struct InvalidCores(String);

impl FromStr for CoreSet {
    type Err = InvalidCores;

    fn from_str(text: &str) -> Result<Self, InvalidCores> {
        let core = |text: &str| text.trim().parse().ok().filter(|core: &u16| *core < MAX_CORES);
        let mut cores = BTreeSet::new();
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match core(first).zip(core(last)) {
                Some((first, last)) if first <= last => cores.extend(first..=last),
                _ => return Err(InvalidCores(part.to_owned())),
            }
        }
        Ok(Self(cores))
    }
}

impl fmt::Display for CoreSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cores: Vec<u16> = self.0.iter().copied().collect();
        let runs = cores.chunk_by(|one, next| next - one == 1).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.write_str(&runs.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_is_written_in_runs() {
        assert_eq!("7, 0-2,3,2\n".parse::<CoreSet>().unwrap().to_string(), "0-3,7");
    }

    #[test]
    fn the_bad_part_is_named() {
        for part in ["8192", "3-1", "all", "1-2-3", "-1"] {
            assert_eq!(format!("0,{part}").parse::<CoreSet>(), Err(InvalidCores(part.into())));
        }
    }
}
