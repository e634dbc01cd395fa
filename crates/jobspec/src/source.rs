//! A file's text, from the disk to the line that an error shows.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use diagnostic::{Diagnostic, Place, Severity};

use crate::limits::{MAX_FILE_BYTES, MAX_REPORTED};
use crate::problem::{Problem, Span};

/// Reads a job or variable file, or standard input if `path` is `-`.
pub fn read(path: &Path) -> Result<String, Diagnostic> {
    let (name, bytes) = if path == Path::new("-") {
        ("standard input".to_owned(), read_limited(io::stdin()))
    } else {
        (path.display().to_string(), File::open(path).and_then(read_limited))
    };
    let bytes = bytes.map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    decode(&name, bytes)
}

pub(crate) fn read_limited(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    check_length(bytes.len())?;
    Ok(bytes)
}

fn check_length(bytes: usize) -> io::Result<()> {
    if bytes > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(io::Error::other(format!("it is larger than the limit of {limit} MiB")));
    }
    Ok(())
}

fn decode(name: &str, bytes: Vec<u8>) -> Result<String, Diagnostic> {
    let cure = "Save it as UTF-8.".to_owned();
    if let [0xff, 0xfe, ..]
    | [0xfe, 0xff, ..]
    | [0, 1..=255, 0, 1..=255, ..]
    | [1..=255, 0, 1..=255, 0, ..] = bytes[..]
    {
        return Err(Diagnostic::error(format!("{name} is encoded as UTF-16")).help(cure));
    }
    String::from_utf8(bytes).map_err(|error| {
        let at = error.utf8_error().valid_up_to();
        let place = Place::new(name, &String::from_utf8_lossy(error.as_bytes()), at..at);
        Diagnostic::error("this is not valid UTF-8").at(place).help(cure)
    })
}

/// A named text, without its byte-order mark and with plain line feeds.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    name: String,
    pub text: String,
}

impl Source {
    pub(crate) fn new(name: &str, text: &str) -> Result<Self, Diagnostic> {
        check_length(text.len())
            .map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(Self { name: name.to_owned(), text })
    }

    pub(crate) fn is_json(&self) -> bool {
        self.text.trim_start().starts_with('{')
    }

    pub(crate) fn place(&self, span: Span) -> Place {
        Place::new(&self.name, &self.text, span.start..span.end)
    }

    /// `value` starts in the line that opens the heredoc.
    pub(crate) fn heredoc_line(&self, value: Span, line: usize) -> Option<Span> {
        let mut lines = self.text.get(value.start..)?.split_inclusive('\n');
        let opening = lines.next()?;
        let (_, marker) = opening.split_once("<<").filter(|(before, _)| !before.contains('"'))?;
        let body = lines.take_while(|it| it.trim() != marker.trim_start_matches('-').trim());
        let body: Vec<_> = body.take(line).collect();
        let (found, before) = body.split_last()?;
        let from = value.start + opening.len() + before.concat().len();
        let indent = found.len() - found.trim_start().len();
        Some(Span { start: from + indent, end: from + found.len() })
    }

    pub(crate) fn error(&self, problem: Problem) -> Diagnostic {
        let place = self.place(problem.span.unwrap_or_default());
        Diagnostic::error(problem.message).help(problem.help).at(place)
    }

    pub(crate) fn errors(&self, only: Problem) -> Vec<Diagnostic> {
        vec![self.error(only)]
    }

    pub(crate) fn warnings(&self, problems: Vec<Problem>) -> Vec<Diagnostic> {
        let warning = |problem| Diagnostic { severity: Severity::Warning, ..self.error(problem) };
        problems.into_iter().take(MAX_REPORTED).map(warning).collect()
    }
}
