//! A position in the job, and the checks that many fields share.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use model::{InvalidName, Text, Word, format_duration};

use super::Problem;

/// More than this many errors, or warnings, help nobody.
const MAX_FINDINGS: usize = 50;

/// Ten years: beyond real use, and far from overflowing a date.
const MAX_DURATION: Duration = Duration::from_secs(87_600 * 3600);

#[derive(Default)]
pub(super) struct Findings {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

/// A check that fails records an error and gives a stand-in, so that the rest is checked too.
pub(super) struct Field<'a> {
    path: String,
    line: Option<usize>,
    findings: &'a RefCell<Findings>,
}

impl<'a> Field<'a> {
    pub(super) fn root(findings: &'a RefCell<Findings>) -> Self {
        Self { path: String::new(), line: None, findings }
    }

    pub(super) fn key(&self, key: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { path: format!("{}{dot}{key}", self.path), ..*self }
    }

    pub(super) fn item(&self, position: usize) -> Self {
        Self { path: format!("{}[{position}]", self.path), ..*self }
    }

    pub(super) fn line(&self, line: usize) -> Self {
        Self { path: self.path.clone(), line: Some(line), ..*self }
    }

    /// The items of a list, each with its position; none if there are more than `most`.
    pub(super) fn items<'t, T>(
        &self,
        what: &str,
        list: &'t [T],
        most: usize,
    ) -> Vec<(&'t T, Self)> {
        if list.len() > most {
            let message = format!("there are {} {what}; the limit is {most}", list.len());
            self.item(most).error(message, None);
            return Vec::new();
        }
        list.iter().enumerate().map(|(position, item)| (item, self.item(position))).collect()
    }

    pub(super) fn error(&self, message: impl Into<String>, help: impl Into<Option<String>>) {
        self.add(&mut self.findings.borrow_mut().errors, message.into(), help.into());
    }

    pub(super) fn warn(&self, message: impl Into<String>, help: impl Into<Option<String>>) {
        self.add(&mut self.findings.borrow_mut().warnings, message.into(), help.into());
    }

    fn add(&self, list: &mut Vec<Problem>, message: String, help: Option<String>) {
        let problem = Problem { path: self.path.clone(), line: self.line, message, help };
        if list.len() < MAX_FINDINGS && !list.contains(&problem) {
            list.push(problem);
        }
    }

    /// Refuses something that Nomad has and Bowline lacks.
    pub(super) fn refuse(&self, what: &str, cure: &str) {
        self.error(format!("{what} is not supported by this version of Bowline"), cure.to_owned());
    }

    /// Refuses each `(is it used, JSON key, name in a job file, cure)` that is used.
    pub(super) fn refuse_used(&self, features: &[(bool, &str, &str, &str)]) {
        for (_, key, what, cure) in features.iter().filter(|(used, ..)| *used) {
            self.key(key).refuse(&format!("`{what}`"), cure);
        }
    }

    pub(super) fn number<N>(&self, what: &str, value: i64, range: RangeInclusive<N>) -> N
    where
        N: TryFrom<i64> + PartialOrd + Display + Copy,
    {
        N::try_from(value).ok().filter(|number| range.contains(number)).unwrap_or_else(|| {
            let (least, most) = range.into_inner();
            self.error(format!("`{what}` is {value}; it must be from {least} to {most}"), None);
            least
        })
    }

    pub(super) fn duration(&self, what: &str, nanoseconds: i64) -> Duration {
        let duration = u64::try_from(nanoseconds).ok().map(Duration::from_nanos);
        duration.filter(|duration| *duration <= MAX_DURATION).unwrap_or_else(|| {
            let most = format_duration(MAX_DURATION);
            self.error(format!("`{what}` must be from 0s to {most}"), None);
            Duration::ZERO
        })
    }

    pub(super) fn word<W: Word>(&self, what: &str, text: &str) -> W {
        W::from_word(text).unwrap_or_else(|| {
            self.unknown(what, text, W::words());
            W::ALL[0]
        })
    }

    /// Reports a word that is none of `known`, with the nearest one, or else all of them.
    pub(super) fn unknown<'k>(&self, what: &str, text: &str, known: impl Iterator<Item = &'k str>) {
        let known: Vec<_> = known.collect();
        let help = diagnostic::did_you_mean(text, known.iter().copied())
            .unwrap_or_else(|| format!("Use one of: {}.", known.join(", ")));
        self.error(format!("unknown {what} {text:?}"), help);
    }

    pub(super) fn name<N: FromStr<Err = InvalidName>>(&self, what: &str, text: &str) -> Option<N> {
        let parsed = text.parse();
        parsed.map_err(|cause| self.error(format!("the {what} {text:?} {cause}"), None)).ok()
    }

    /// Notes `name` in `seen`, and reports it if it was there already.
    pub(super) fn unique(&self, what: &str, name: &str, seen: &mut BTreeSet<String>) {
        if !seen.insert(name.to_owned()) {
            self.error(format!("the {what} {name:?} is used twice"), None);
        }
    }

    /// Text that a process will be given, which cannot hold a NUL.
    pub(super) fn text(&self, text: &str) -> Text {
        if text.contains('\0') {
            self.error("a task cannot be given text that holds a NUL character", None);
        }
        text.into()
    }

    /// `env` or `meta`: both end up in the environment.
    pub(super) fn variables(&self, map: &BTreeMap<String, String>) -> BTreeMap<String, Text> {
        let read = |(key, value): (&String, &String)| {
            let at = self.key(key);
            if key.is_empty() || key.contains(['=', '\0']) {
                at.error(format!("{key:?} cannot be the name of an environment variable"), None);
            }
            (key.clone(), at.text(value))
        };
        map.iter().map(read).collect()
    }
}

/// Go clients send `""` and `0` for what was never set.
pub(super) fn given<T: Default + PartialEq>(value: &Option<T>) -> Option<&T> {
    value.as_ref().filter(|value| **value != T::default())
}

/// Whether it can be a method, or the name of a header.
pub(super) fn is_http_token(text: &str) -> bool {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    !text.is_empty() && text.chars().all(is_legal)
}
