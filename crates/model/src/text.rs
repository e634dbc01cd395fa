//! Text that may still hold run-time references.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Text from a job, in which `${attr.kernel.name}` or `${NOMAD_PORT_http}` is not yet replaced.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Text(String);

impl Text {
    /// As written.
    pub fn raw(&self) -> &str {
        &self.0
    }

    /// The name inside, if the whole text is one reference.
    pub fn as_reference(&self) -> Option<&str> {
        self.0.strip_prefix("${")?.strip_suffix('}').filter(|name| !name.contains('}'))
    }

    pub fn has_references(&self) -> bool {
        self.0.contains("${")
    }

    /// Replaces each reference that `lookup` knows and leaves the others, which may be meant for a
    /// shell. Values are not searched again.
    pub fn resolve<V: AsRef<str>>(&self, mut lookup: impl FnMut(&str) -> Option<V>) -> String {
        let mut resolved = String::with_capacity(self.0.len());
        let mut pieces = self.0.split("${");
        resolved.extend(pieces.next());
        for piece in pieces {
            match piece.split_once('}').and_then(|(name, rest)| Some((lookup(name.trim())?, rest)))
            {
                Some((value, rest)) => resolved.extend([value.as_ref(), rest]),
                None => resolved.extend(["${", piece]),
            }
        }
        resolved
    }
}

impl<T: Into<String>> From<T> for Text {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(text: &str) -> String {
        Text::from(text).resolve(|name| (name == "A").then_some("${A}!"))
    }

    #[test]
    fn known_references_are_replaced_once() {
        assert_eq!(resolve("x${A}y${ A }"), "x${A}!y${A}!");
    }

    #[test]
    fn everything_else_stays_text() {
        assert_eq!(resolve("$A ${B} ${B:-${A}} ${"), "$A ${B} ${B:-${A}!} ${");
    }
}
