//! Version ranges, as the `version` and `semver` operators read them.

use std::cmp::Ordering;

/// The two differ over pre-releases, and only `Loose` has `~>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionSyntax {
    Loose,
    Semver,
}

/// Comma-separated bounds that must all hold, such as `>= 1.2, < 2`.
#[derive(Clone, Debug)]
pub struct VersionRange {
    syntax: VersionSyntax,
    bounds: Vec<(&'static str, Version)>,
}

impl VersionRange {
    pub fn parse(text: &str, syntax: VersionSyntax) -> Option<Self> {
        let bound = |text: &str| {
            let text = text.trim();
            let (operator, rest) = ["~>", ">=", "<=", "!=", ">", "<", "=", ""]
                .into_iter()
                .find_map(|operator| Some((operator, text.strip_prefix(operator)?)))?;
            let allowed = operator != "~>" || syntax == VersionSyntax::Loose;
            allowed.then_some((operator, Version::parse(rest.trim())?))
        };
        Some(Self { syntax, bounds: text.split(',').map(bound).collect::<Option<_>>()? })
    }

    /// False for text that is no version.
    pub fn contains(&self, version: &str) -> bool {
        let Some(version) = Version::parse(version) else { return false };
        self.bounds.iter().all(|(operator, bound)| {
            let order = version.compare(bound);
            // Loosely, a pre-release meets only a bound on a pre-release of the same version.
            let comparable = self.syntax == VersionSyntax::Semver
                || version.pre.is_empty()
                || (!bound.pre.is_empty() && version.compare_numbers(bound).is_eq());
            match *operator {
                "!=" => order.is_ne(),
                ">" => comparable && order.is_gt(),
                ">=" => comparable && order.is_ge(),
                "<" => comparable && order.is_lt(),
                "<=" => comparable && order.is_le(),
                "~>" => {
                    let fixed = bound.numbers.len() - 1;
                    let same_series = (0..fixed).all(|i| version.number(i) == bound.number(i));
                    comparable && order.is_ge() && same_series
                }
                _ => order.is_eq(),
            }
        })
    }
}

#[derive(Clone, Debug)]
struct Version {
    numbers: Vec<u64>,
    pre: Vec<PreRelease>,
}

/// Numbers sort before words.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum PreRelease {
    Number(u64),
    Word(String),
}

impl Version {
    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let text = text.split_once('+').map_or(text, |(version, _build)| version);
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let (numbers, pre) = text.split_at(end);
        let part = |part: &str| {
            let legal = part.chars().all(|c| c.is_ascii_alphanumeric() || "-~".contains(c));
            legal.then(|| part.parse().map_or(PreRelease::Word(part.into()), PreRelease::Number))
        };
        let pre = pre.strip_prefix('-').unwrap_or(pre).split_terminator('.');
        Some(Self {
            numbers: numbers.split('.').map(|n| n.parse().ok()).collect::<Option<_>>()?,
            pre: pre.map(part).collect::<Option<_>>()?,
        })
    }

    fn number(&self, position: usize) -> u64 {
        self.numbers.get(position).copied().unwrap_or(0)
    }

    fn compare_numbers(&self, other: &Self) -> Ordering {
        let positions = 0..self.numbers.len().max(other.numbers.len());
        positions.clone().map(|i| self.number(i)).cmp(positions.map(|i| other.number(i)))
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.compare_numbers(other)
            .then(self.pre.is_empty().cmp(&other.pre.is_empty()))
            .then_with(|| self.pre.cmp(&other.pre))
    }
}

#[cfg(test)]
mod tests {
    use super::VersionSyntax::{Loose, Semver};
    use super::*;

    #[test]
    fn ranges_hold_the_versions_they_should() {
        for (syntax, range, version, expected) in [
            (Loose, ">= 1.2, < 2", "1.10.0", true),
            (Loose, ">= 1.2, < 2", "2.0", false),
            (Loose, "1.2", "v1.2.0+build", true),
            (Loose, "~> 1.2", "1.9", true),
            (Loose, "~> 1.2.3", "1.3.0", false),
            (Loose, ">= 0.6.1", "1.3.0-beta1", false),
            (Semver, ">= 0.6.1", "1.3.0-beta1", true),
            (Semver, ">= 1.3.0", "1.3.0-beta1", false),
            (Semver, "> 1.0.0-rc.2", "1.0.0-rc.10", true),
            (Semver, "!= 1", "debian", false),
        ] {
            let holds = VersionRange::parse(range, syntax).unwrap().contains(version);
            assert_eq!(holds, expected, "{version} in {range}");
        }
    }

    #[test]
    fn a_malformed_range_is_refused() {
        for range in ["", ">=", "one", "1.2,", "=> 1", "1.2 3"] {
            assert!(VersionRange::parse(range, Loose).is_none(), "{range}");
        }
        assert!(VersionRange::parse("~> 1.2", Semver).is_none());
    }
}
