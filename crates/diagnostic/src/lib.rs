//! Errors that point into a source file. Internal to Bowline.

use std::fmt;
use std::ops::Range;

/// The most characters of a source line that are shown.
const SHOWN: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// One thing wrong with a file: what, where, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub help: Option<String>,
    pub place: Option<Box<Place>>,
}

/// A position in a file, with the line's text, so that the file need not be kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
    excerpt: String,
    marked: Range<usize>,
}

impl Place {
    /// `span` is in bytes of `source`; one that is out of range is clamped.
    pub fn new(file: &str, source: &str, span: Range<usize>) -> Self {
        let start = source.floor_char_boundary(span.start);
        let line_start = source[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = source[start..].find('\n').map_or(source.len(), |length| start + length);
        let end = source.floor_char_boundary(span.end).clamp(start, line_end);
        let before = source[line_start..start].chars().count();
        let skipped = before.saturating_sub(SHOWN / 2);
        // Control characters would move the marker, or drive the terminal.
        let excerpt: String = source[line_start..line_end]
            .chars()
            .skip(skipped)
            .take(SHOWN)
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let from = before - skipped;
        let width = source[start..end].chars().count().clamp(1, SHOWN - from);
        Self {
            file: file.to_owned(),
            line: source[..start].matches('\n').count() + 1,
            column: before + 1,
            excerpt: excerpt.trim_end().to_owned(),
            marked: from..from + width,
        }
    }
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), help: None, place: None }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    pub fn at(self, place: Place) -> Self {
        Self { place: Some(Box::new(place)), ..self }
    }

    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.severity {
            Severity::Error => "Error",
            Severity::Warning => "Warning",
        };
        write!(f, "{label}: {}", self.message)?;
        if let Some(place) = &self.place {
            let Place { file, line, column, excerpt, marked } = &**place;
            let gutter = " ".repeat(line.to_string().len());
            let (indent, marker) = (" ".repeat(marked.start), "^".repeat(marked.len()));
            write!(f, "\n {gutter}--> {file}:{line}:{column}")?;
            if !excerpt.is_empty() {
                write!(f, "\n {line} | {excerpt}\n {gutter} | {indent}{marker}")?;
            }
        }
        match &self.help {
            Some(help) => write!(f, "\n  {help}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Diagnostic {}

/// `Did you mean "bridge"?`, if one of `candidates` is near enough to `word` to be a slip.
pub fn did_you_mean<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let word: String = word.to_lowercase().chars().take(SHOWN).collect();
    let allowed = (word.chars().count() / 3).max(2);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, candidate)| *distance <= allowed && *distance < candidate.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| format!("Did you mean \"{candidate}\"?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_file_line_text_and_cure() {
        let source = "# café\r\n\tmode = \"brigde\"\r\n";
        let start = source.find('"').unwrap();
        let shown = Diagnostic::error("unknown mode")
            .at(Place::new("web.hcl", source, start..start + 8))
            .help(did_you_mean("brigde", ["host", "bridge", "none"]));
        assert_eq!(
            shown.to_string(),
            "Error: unknown mode\n  --> web.hcl:2:9\n 2 |  mode = \"brigde\"\n   |         ^^^^^^^^\n  Did you mean \"bridge\"?"
        );
    }

    #[test]
    fn a_blank_line_is_only_named() {
        let shown = Diagnostic::error("no job").at(Place::new("f", "a\n  ", 4..4));
        assert_eq!(shown.to_string(), "Error: no job\n  --> f:2:3");
    }

    #[test]
    fn a_long_line_is_cut_around_the_fault() {
        let source = format!("{}fault{}", "a".repeat(5000), "b".repeat(5000));
        let place = Place::new("f", &source, 5000..5005);
        assert_eq!(&place.excerpt[place.marked.clone()], "fault");
        assert_eq!(place.excerpt.len(), SHOWN);
    }

    #[test]
    fn a_span_outside_the_text_is_clamped() {
        assert_eq!(Place::new("f", "é", 1..99).column, 1);
        assert_eq!(Place::new("f", "é", 50..99).column, 2);
    }

    #[test]
    fn a_far_word_gets_no_suggestion() {
        assert_eq!(did_you_mean("kubernetes", ["host", "bridge"]), None);
    }
}
