//! Where a setting came from.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use diagnostic::{Diagnostic, Place};

use crate::secrets::masked;

pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

/// Leaves out the text, which may hold secrets.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    File(Arc<Source>, Range<usize>),
    Flag(&'static str),
}

impl Origin {
    pub(crate) fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.locate(Diagnostic::error(message))
    }

    pub(crate) fn warning(&self, message: impl Into<String>) -> Diagnostic {
        self.locate(Diagnostic::warning(message))
    }

    /// Only names the line: it may hold a token, and warnings are logged at each start.
    pub(crate) fn discreet_warning(&self, message: String) -> Diagnostic {
        let Self::File(source, span) = self else { return self.warning(message) };
        let blank = |c| if c == '\n' { c } else { ' ' };
        let text: String = source.text[..span.start].chars().map(blank).collect();
        Diagnostic::warning(message).at(Place::new(&source.name, &text, text.len()..text.len()))
    }

    /// For a value that is a secret: its line is named, and not shown.
    pub(crate) fn secret_error(&self, message: &str) -> Diagnostic {
        Diagnostic::error(format!("{self}: {message}"))
    }

    fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        match self {
            Self::File(source, span) => {
                diagnostic.at(Place::new(&source.name, &masked(&source.text), span.clone()))
            }
            Self::Flag(flag) => Diagnostic {
                message: format!("{} (given by {flag})", diagnostic.message),
                ..diagnostic
            },
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(source, span) => {
                let line = source.text[..span.start].matches('\n').count() + 1;
                write!(f, "{}:{line}", source.name)
            }
            Self::Flag(flag) => f.write_str(flag),
        }
    }
}
