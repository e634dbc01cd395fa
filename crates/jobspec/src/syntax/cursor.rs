//! A position in a text, and the steps that all the parsers share.

use unicode_normalization::char::is_combining_mark;

use super::{Expr, Form};
use crate::limits::{MAX_TERMS, check_depth, check_name};
use crate::problem::{Problem, Result, Span, quoted};

pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
    /// Inside brackets a line break is mere space.
    multiline: bool,
    pub depth: usize,
    terms: usize,
    /// Every span, if the text came out of a JSON string.
    quoted_at: Option<Span>,
}

fn word_length(text: &str) -> usize {
    if !text.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return 0;
    }
    let continues = |c: char| c.is_alphanumeric() || c == '_' || c == '-' || is_combining_mark(c);
    text.find(|c| !continues(c)).unwrap_or(text.len())
}

pub(crate) fn is_identifier(text: &str) -> bool {
    !text.is_empty() && word_length(text) == text.len()
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, at: 0, multiline: false, depth: 0, terms: 0, quoted_at: None }
    }

    pub(super) fn embedded(text: &'a str, quoted_at: Option<Span>) -> Self {
        Self { multiline: true, quoted_at, ..Self::new(text) }
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub(super) fn since(&self, start: usize) -> Span {
        self.quoted_at.unwrap_or(Span { start, end: self.at })
    }

    pub(super) fn node(&self, start: usize, form: Form) -> Expr {
        Expr { span: self.since(start), form }
    }

    /// Takes `token` if it is the very next thing.
    pub(super) fn take(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// Passes spaces and comments, and gives the new position.
    pub(super) fn skip(&mut self) -> usize {
        self.skip_space(self.multiline)
    }

    pub(super) fn skip_lines(&mut self) -> usize {
        self.skip_space(true)
    }

    fn skip_space(&mut self, lines: bool) -> usize {
        loop {
            match self.text.as_bytes()[self.at..] {
                [b' ' | b'\t', ..] => self.at += 1,
                [b'\n', ..] if lines => self.at += 1,
                [b'#', ..] | [b'/', b'/', ..] => drop(self.take_while(|c| c != '\n')),
                [b'/', b'*', ..] => match self.rest()[2..].find("*/") {
                    Some(length) => self.at += length + 4,
                    None => return self.at,
                },
                _ => return self.at,
            }
        }
    }

    /// Takes `token` if it comes next after any space; otherwise does not move.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.attempt(|cursor| cursor.take(token).then_some(())).is_some()
    }

    pub(super) fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.attempt(|cursor| cursor.word().filter(|word| *word == keyword)).is_some()
    }

    pub(super) fn attempt<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = self.at;
        self.skip();
        let parsed = parse(self);
        if parsed.is_none() {
            self.at = before;
        }
        parsed
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("\"{token}\""))) }
    }

    pub(super) fn word(&mut self) -> Option<&'a str> {
        let word = &self.rest()[..word_length(self.rest())];
        self.at += word.len();
        (!word.is_empty()).then_some(word)
    }

    pub(super) fn expect_word(&mut self, what: &str) -> Result<&'a str> {
        let word = self.attempt(Self::word).ok_or_else(|| self.expected(what))?;
        check_name(word).map_err(|problem| problem.at(self.since(self.at - word.len())))?;
        Ok(word)
    }

    pub(super) fn count_term(&mut self) -> Result<()> {
        self.terms += 1;
        if self.terms > MAX_TERMS {
            let problem =
                Problem::limit(format!("this goes beyond the limit of {MAX_TERMS} values"));
            return Err(problem.at(self.since(self.at)));
        }
        Ok(())
    }

    /// Parses one level down, with its own rule for line breaks.
    pub(super) fn nested<T>(
        &mut self,
        multiline: bool,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.multiline, multiline);
        let parsed = self.deeper(parse);
        self.multiline = outer;
        parsed
    }

    pub(super) fn deeper<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        check_depth(self.depth + 1).map_err(|problem| problem.at(self.since(self.at)))?;
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub(super) fn problem(&self, start: usize, message: impl Into<String>) -> Problem {
        Problem::new(message).at(self.since(start))
    }

    pub(super) fn expected(&mut self, what: &str) -> Problem {
        let start = self.skip();
        let rest = self.rest();
        let found = match (self.word(), rest.chars().next()) {
            (Some(word), _) => quoted(word),
            (_, None) => "the end of the file".to_owned(),
            (_, Some('\n')) => "the end of the line".to_owned(),
            (_, Some(c)) if c.is_ascii_graphic() => quoted(&c.to_string()),
            (_, Some(c)) => format!("the character U+{:04X}", u32::from(c)),
        };
        let problem = self.problem(start, format!("expected {what}, found {found}"));
        Problem { help: hint(rest).map(str::to_owned), ..problem }
    }
}

/// Explains a slip that `rest` starts with.
fn hint(rest: &str) -> Option<&'static str> {
    Some(match rest.chars().next()? {
        '\'' | '`' | '“' | '”' | '‘' | '’' => {
            "Strings take straight double quotes: \"text\"."
        }
        ';' => "Put each setting on a line of its own, with no semicolon.",
        '\r' => "Lines must end with LF or CRLF, not with CR alone.",
        '/' if rest.starts_with("/*") => "This comment is never closed with \"*/\".",
        '$' if rest.starts_with("${") => "\"${...}\" belongs inside a quoted string.",
        c if c != '\n' && c.is_whitespace() => "Replace it with an ordinary space.",
        _ => return None,
    })
}
