//! Labels in which `*` stands for any text.

/// How well a pattern fits a name. The greater fits better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fit {
    pub is_exact: bool,
    /// How many bytes of the name the pattern spells out.
    pub spelt: usize,
}

impl Fit {
    pub(crate) fn of(pattern: &str, name: &str) -> Option<Self> {
        let Some((first, rest)) = pattern.split_once('*') else {
            return (pattern == name).then_some(Self { is_exact: true, spelt: name.len() });
        };
        let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
        let between = name.strip_prefix(first)?.strip_suffix(last)?;
        middle.split('*').try_fold(between, |left, part| Some(left.split_once(part)?.1))?;
        Some(Self { is_exact: false, spelt: pattern.len() - pattern.matches('*').count() })
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self { is_exact: self.is_exact && other.is_exact, spelt: self.spelt + other.spelt }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_definition(pattern: &[u8], name: &[u8]) -> bool {
        match pattern {
            [] => name.is_empty(),
            [b'*', rest @ ..] => (0..=name.len()).any(|skip| by_definition(rest, &name[skip..])),
            [first, rest @ ..] => name.first() == Some(first) && by_definition(rest, &name[1..]),
        }
    }

    #[test]
    fn a_star_stands_for_any_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [pattern, name] = [&['a', 'b', '*'][..], &['a', 'b']].map(|letters| {
                let length = random.usize(..7);
                (0..length).map(|_| letters[random.usize(..letters.len())]).collect::<String>()
            });
            let expected = by_definition(pattern.as_bytes(), name.as_bytes());
            assert_eq!(Fit::of(&pattern, &name).is_some(), expected, "{pattern} on {name}");
        }
    }
}
