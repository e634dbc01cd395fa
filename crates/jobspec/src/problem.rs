//! A fault in a file, before its line has been looked up.

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// A range of bytes in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub(crate) fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Problem {
    pub message: String,
    pub help: Option<String>,
    pub span: Option<Span>,
    pub kind: Kind,
}

/// `try`, `can` and a branch not taken hide only an ordinary problem.
#[derive(Debug, PartialEq)]
pub(crate) enum Kind {
    Ordinary,
    Limit,
    /// The named local has to be evaluated first.
    Awaits(String),
}

impl Problem {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, span: None, kind: Kind::Ordinary }
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self { kind: Kind::Limit, ..Self::new(message) }
    }

    /// The first span given stays, since it is the narrowest.
    pub(crate) fn at(self, span: Span) -> Self {
        Self { span: self.span.or(Some(span)), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Offers the candidate nearest to `word`, if there is one.
    pub(crate) fn suggest<'a>(self, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let plausible = known.into_iter().filter(|name| name.len() <= word.len() * 2 + 2);
        Self { help: diagnostic::did_you_mean(word, plausible).or(self.help), ..self }
    }

    pub(crate) fn within(self, context: impl std::fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

/// Users' text, quoted and cut short, for a message.
pub(crate) fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(60).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}
