//! Splits a file into tokens.

use std::fmt;
use std::ops::Range;

use super::{Fault, strings};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Token {
    Word(String),
    Text(String),
    Number(String),
    Mark(char),
    End,
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(_) => f.write_str("a bare word"),
            Self::Text(_) => f.write_str("a string"),
            Self::Number(_) => f.write_str("a number"),
            Self::Mark(mark) => write!(f, "\"{mark}\""),
            Self::End => f.write_str("the end of the file"),
        }
    }
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    json: bool,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str, json: bool) -> Self {
        Self { text, at: 0, json }
    }

    pub(super) fn next(&mut self) -> Result<(Token, Range<usize>), Fault> {
        self.skip_blanks()?;
        let start = self.at;
        let rest = &self.text[start..];
        let run = |belongs: fn(char) -> bool| {
            let run = &rest[..rest.find(|c| !belongs(c)).unwrap_or(rest.len())];
            (run.to_owned(), start + run.len())
        };
        let (token, end) = match rest.chars().next() {
            None => (Token::End, start),
            Some(mark @ ('{' | '}' | '[' | ']' | ',' | '=' | ':')) => {
                (Token::Mark(mark), start + 1)
            }
            Some('"') => {
                let (text, end) = strings::quoted(self.text, start, self.json)?;
                (Token::Text(text), end)
            }
            Some('<') if rest.starts_with("<<") && !self.json => {
                let (text, end) = strings::heredoc(self.text, start)?;
                (Token::Text(text), end)
            }
            Some('0'..='9' | '-' | '.') => {
                let (number, end) = run(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
                if !is_number(&number) {
                    return Err(Fault::new("this is not a number", start..end)
                        .help("Put text, such as an address or a duration, in double quotes."));
                }
                (Token::Number(number), end)
            }
            Some(first) if first.is_alphabetic() || first == '_' => {
                let (word, end) = run(is_in_word);
                (Token::Word(word), end)
            }
            Some(other) => {
                let span = start..start + other.len_utf8();
                let fault = Fault::new(format!("unexpected character {other:?}"), span);
                let is_text = "'`/‘’“”".contains(other);
                return Err(if is_text {
                    fault.help("Put text in plain double quotes.")
                } else {
                    fault
                });
            }
        };
        self.at = end;
        Ok((token, start..end))
    }

    fn skip_blanks(&mut self) -> Result<(), Fault> {
        loop {
            let rest = self.text[self.at..].trim_start();
            self.at = self.text.len() - rest.len();
            if rest.starts_with('#') || rest.starts_with("//") {
                self.at += rest.find(['\n', '\r']).unwrap_or(rest.len());
            } else if let Some(comment) = rest.strip_prefix("/*") {
                let unclosed = || Fault::new("this comment is never closed", self.at..self.at + 2);
                self.at += comment.find("*/").ok_or_else(unclosed)? + "/**/".len();
            } else {
                return Ok(());
            }
        }
    }
}

fn is_in_word(c: char) -> bool {
    let is_combining_accent = ('\u{300}'..='\u{36f}').contains(&c);
    c.is_alphanumeric() || "_-.".contains(c) || is_combining_accent
}

fn is_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    match digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
        Some(hex) => !hex.is_empty() && hex.chars().all(|c| c.is_ascii_hexdigit()),
        None => digits.contains(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok(),
    }
}
