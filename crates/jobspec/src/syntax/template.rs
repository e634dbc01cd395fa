//! Quoted strings and heredocs, with their interpolations and directives.

use super::{Cursor, Expr, Form, Loop, Part};
use crate::problem::{Problem, Result, Span};

const ESCAPE_IT: &str = "To pass \"${\" on as text, say to a shell, write \"$${\".";

/// A template before its directives are paired up. In a heredoc, each line is a piece of text.
pub(super) enum Piece {
    Text(String),
    Tag(Tag, Span),
}

pub(super) enum Tag {
    Interpolation(Expr),
    If(Expr),
    For(Box<Loop>),
    /// `else`, `endif` or `endfor`.
    End(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum Until<'a> {
    Quote,
    Line(&'a str),
    End,
}

pub(super) fn plain_text(pieces: &[Piece]) -> Option<String> {
    let texts = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => Some(text.as_str()),
        Piece::Tag(..) => None,
    });
    texts.collect()
}

impl Cursor<'_> {
    pub(super) fn quoted_template(&mut self) -> Result<Form> {
        let pieces = self.quoted_pieces()?;
        assemble(pieces)
    }

    pub(super) fn quoted_pieces(&mut self) -> Result<Vec<Piece>> {
        self.at += 1;
        self.pieces(self.at - 1, Until::Quote)
    }

    pub(super) fn bare_template(&mut self) -> Result<Expr> {
        let pieces = self.pieces(0, Until::End)?;
        let form = assemble(pieces)?;
        Ok(self.node(0, form))
    }

    pub(super) fn heredoc(&mut self, start: usize) -> Result<Form> {
        let indented = self.take("-");
        let marker = self.word();
        self.take_while(|c| c == ' ' || c == '\t');
        let Some(marker) = marker.filter(|_| self.take("\n")) else {
            let help = "Write <<EOF or <<-EOF with nothing after it on the line.";
            return Err(self.problem(start, "this heredoc does not start properly").help(help));
        };
        let mut pieces = self.pieces(start, Until::Line(marker))?;
        if indented {
            unindent(&mut pieces);
        }
        assemble(pieces)
    }

    fn pieces(&mut self, start: usize, until: Until) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        let mut strip_next = false;
        let outer_depth = self.depth;
        while !self.closes(start, until)? {
            if !self.rest().starts_with("${") && !self.rest().starts_with("%{") {
                let text = self.text_run(until == Until::Quote)?;
                let kept = if strip_next { text.trim_start().to_owned() } else { text };
                pieces.push(Piece::Text(kept));
                strip_next = false;
                continue;
            }
            let opening = self.at;
            let is_directive = self.peek() == Some('%');
            self.at += 2;
            if self.take("~")
                && let Some(Piece::Text(text)) = pieces.last_mut()
            {
                text.truncate(text.trim_end().len());
            }
            self.refuse_shell_syntax(opening)?;
            let tag;
            (tag, strip_next) = self.nested(true, |cursor| cursor.tag(is_directive))?;
            // What a directive holds is one level deeper.
            self.depth = match tag {
                Tag::If(_) | Tag::For(_) => self.depth + 1,
                Tag::End("endif" | "endfor") if self.depth > outer_depth => self.depth - 1,
                _ => self.depth,
            };
            pieces.push(Piece::Tag(tag, self.since(opening)));
        }
        self.depth = outer_depth;
        Ok(pieces)
    }

    /// In `${#list}` or `${name#prefix}` a comment would hide the brace, and the error would
    /// surface lines later.
    fn refuse_shell_syntax(&self, opening: usize) -> Result<()> {
        let after_name = self.rest().trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        if after_name.starts_with('#')
            && after_name.lines().next().is_some_and(|line| line.contains('}'))
        {
            return Err(self.problem(opening, "this is not an HCL expression").help(ESCAPE_IT));
        }
        Ok(())
    }

    fn closes(&mut self, start: usize, until: Until) -> Result<bool> {
        match until {
            Until::End => Ok(self.rest().is_empty()),
            Until::Quote if matches!(self.peek(), None | Some('\n')) => Err(self
                .problem(start, "this string is not closed on its line")
                .help("For text of several lines, use \\n or a heredoc: <<EOF.")),
            Until::Quote => Ok(self.take("\"")),
            Until::Line(marker) if self.rest().is_empty() => Err(self
                .problem(start, "this heredoc is never closed")
                .help(format!("End it with a line that holds only {marker}."))),
            Until::Line(_) if !self.text[..self.at].ends_with('\n') => Ok(false),
            Until::Line(marker) => {
                let line = self.rest().split('\n').next().unwrap_or_default();
                let closes = line.trim() == marker;
                self.at += if closes { line.len() } else { 0 };
                Ok(closes)
            }
        }
    }

    /// Reads up to a tag, a closing quote, or the end of the line.
    fn text_run(&mut self, in_quotes: bool) -> Result<String> {
        let mut text = String::new();
        loop {
            text.push_str(self.take_while(|c| !matches!(c, '$' | '%' | '"' | '\\' | '\n')));
            let (length, literal) = match self.rest().as_bytes() {
                [] | [b'$' | b'%', b'{', ..] => return Ok(text),
                [b'"' | b'\n', ..] if in_quotes => return Ok(text),
                [b'\\', ..] if in_quotes => {
                    text.push(self.escape()?);
                    continue;
                }
                [b'$', b'$', b'{', ..] => (3, "${"),
                [b'%', b'%', b'{', ..] => (3, "%{"),
                _ => (1, &self.rest()[..1]),
            };
            self.at += length;
            text.push_str(literal);
            if literal == "\n" {
                return Ok(text);
            }
        }
    }

    fn escape(&mut self) -> Result<char> {
        let start = self.at;
        self.at += 1;
        let selector = self.peek();
        self.at += selector.map_or(0, char::len_utf8);
        let escaped = match selector {
            Some('n') => Some('\n'),
            Some('r') => Some('\r'),
            Some('t') => Some('\t'),
            Some('"' | '\\') => selector,
            Some('u') => self.hexadecimal(4).and_then(char::from_u32),
            Some('U') => self.hexadecimal(8).and_then(char::from_u32),
            _ => None,
        };
        let help = if selector == Some('$') { ESCAPE_IT } else { "Write a backslash as \\\\." };
        escaped.ok_or_else(|| self.problem(start, "this escape is not valid").help(help))
    }

    fn hexadecimal(&mut self, length: usize) -> Option<u32> {
        let digits = self.rest().get(..length)?;
        let code = digits.chars().try_fold(0, |code, c| Some(code << 4 | c.to_digit(16)?))?;
        self.at += length;
        Some(code)
    }

    /// Reads to the closing brace, and says whether `~` precedes it.
    fn tag(&mut self, is_directive: bool) -> Result<(Tag, bool)> {
        let tag =
            if is_directive { self.directive() } else { self.expression().map(Tag::Interpolation) };
        let closed = tag.and_then(|tag| {
            let strips = self.eat("~}");
            if !strips {
                self.expect("}")?;
            }
            Ok((tag, strips))
        });
        let help =
            if is_directive { "To pass \"%{\" on as text, write \"%%{\"." } else { ESCAPE_IT };
        closed.map_err(|problem| if problem.help.is_some() { problem } else { problem.help(help) })
    }

    fn directive(&mut self) -> Result<Tag> {
        if self.eat_keyword("if") {
            return self.expression().map(Tag::If);
        }
        if self.eat_keyword("for") {
            return Ok(Tag::For(Box::new(self.loop_head()?)));
        }
        let end = ["else", "endif", "endfor"].into_iter().find(|word| self.eat_keyword(word));
        end.map(Tag::End).ok_or_else(|| self.expected("if, else, endif, for or endfor"))
    }
}

fn assemble(pieces: Vec<Piece>) -> Result<Form> {
    if let Some(text) = plain_text(&pieces) {
        return Ok(Form::Literal(text.into()));
    }
    let mut parts = match pair_up(&mut pieces.into_iter())? {
        (parts, None) => parts,
        (_, Some((word, span))) => {
            return Err(Problem::new(format!("this \"{word}\" matches nothing")).at(span));
        }
    };
    let alone = parts.len() == 1;
    Ok(match parts.pop_if(|part| alone && matches!(part, Part::Interpolation(_))) {
        Some(Part::Interpolation(expression)) => Form::Group(Box::new(expression)),
        _ => Form::Template(parts),
    })
}

type Ending = Option<(&'static str, Span)>;

/// Reads parts up to a tag that ends them, and gives that too.
fn pair_up(pieces: &mut impl Iterator<Item = Piece>) -> Result<(Vec<Part>, Ending)> {
    let mut parts = Vec::new();
    while let Some(piece) = pieces.next() {
        let (tag, span) = match piece {
            Piece::Text(text) => {
                parts.push(Part::Text(text));
                continue;
            }
            Piece::Tag(tag, span) => (tag, span),
        };
        let closed_by = |wanted: &str, (inner, ending): (Vec<Part>, Ending)| match ending {
            Some((word, _)) if word == wanted => Ok(inner),
            _ => Err(Problem::new(format!("this directive has no %{{ {wanted} }}")).at(span)),
        };
        parts.push(match tag {
            Tag::Interpolation(expression) => Part::Interpolation(expression),
            Tag::For(head) => Part::For(head, closed_by("endfor", pair_up(pieces)?)?),
            Tag::If(condition) => match pair_up(pieces)? {
                (yes, Some(("else", _))) => {
                    Part::If(condition, yes, closed_by("endif", pair_up(pieces)?)?)
                }
                yes => Part::If(condition, closed_by("endif", yes)?, Vec::new()),
            },
            Tag::End(word) => return Ok((parts, Some((word, span)))),
        });
    }
    Ok((parts, None))
}

/// Removes the indentation that all lines share. Blank lines neither count nor change.
fn unindent(pieces: &mut [Piece]) {
    let mut lines = Vec::new();
    let mut at_line_start = true;
    for piece in pieces {
        let Piece::Text(text) = piece else {
            if at_line_start {
                return;
            }
            continue;
        };
        let ends_line = text.ends_with('\n');
        if at_line_start && !(ends_line && text.trim().is_empty()) {
            lines.push(text);
        }
        at_line_start = ends_line;
    }
    let indents = lines.iter().map(|line| line.chars().take_while(|c| c.is_whitespace()).count());
    let shared = indents.min().unwrap_or(0);
    for line in lines {
        line.drain(..line.chars().take(shared).map(char::len_utf8).sum::<usize>());
    }
}
