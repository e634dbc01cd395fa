//! Blocks and attributes.

use std::collections::HashSet;

use super::{Attribute, Block, Body, Cursor};
use crate::problem::{Problem, Result, Span};

const AS_A_MAP: &str = "For a key with a dot or other odd characters, use a map: \
                        meta = { \"x.y\" = 1 }.";

impl<'a> Cursor<'a> {
    pub(super) fn file(&mut self) -> Result<Body> {
        let body = self.items()?;
        match self.peek() {
            None => Ok(body),
            Some(_) => Err(self.problem(self.at, "this \"}\" closes nothing")),
        }
    }

    /// Reads up to a closing brace or the end of the text.
    fn items(&mut self) -> Result<Body> {
        let mut body = Body::default();
        let mut names = HashSet::new();
        loop {
            let start = self.skip_lines();
            if matches!(self.peek(), None | Some('}')) {
                return Ok(body);
            }
            let name = self.item_name()?;
            let name_span = self.since(start);
            if self.eat("=") {
                if !names.insert(name) {
                    return Err(set_twice(name, name_span));
                }
                body.attributes.push(self.attribute(name, name_span)?);
            } else {
                body.blocks.push(self.block(name, start)?);
            }
            self.end_of_line()?;
        }
    }

    fn item_name(&mut self) -> Result<&'a str> {
        let start = self.skip();
        if self.peek() == Some('"') {
            self.label()?;
            return Err(self.problem(start, "a name in a block may not be quoted").help(AS_A_MAP));
        }
        let name = self.expect_word("an attribute or a block")?;
        if self.peek() == Some('.') {
            self.take_while(|c| !c.is_whitespace() && c != '=');
            return Err(self.problem(start, "a name in a block may not have a dot").help(AS_A_MAP));
        }
        Ok(name)
    }

    fn attribute(&mut self, name: &str, name_span: Span) -> Result<Attribute> {
        Ok(Attribute { name: name.to_owned(), name_span, value: self.expression()? })
    }

    fn end_of_line(&mut self) -> Result<()> {
        self.skip();
        match self.peek() {
            None | Some('\n') => Ok(()),
            Some(',') => Err(self
                .expected("the end of the line")
                .help("In a block, each setting has a line of its own, with no comma.")),
            Some(_) => Err(self.expected("the end of the line")),
        }
    }

    fn block(&mut self, name: &str, start: usize) -> Result<Block> {
        let mut labels = Vec::new();
        let mut header = self.since(start);
        while !self.eat("{") {
            self.skip();
            labels.push(match self.peek() {
                Some('"') => self.label()?,
                _ if labels.is_empty() => self.expect_word("\"=\" or \"{\"")?.to_owned(),
                _ => self.expect_word("\"{\"")?.to_owned(),
            });
            header = self.since(start);
        }
        self.skip();
        let body = match self.peek() {
            None | Some('\n' | '}') => self.deeper(Self::items)?,
            Some(_) => self.one_line_body()?,
        };
        if !self.eat("}") {
            let problem = Problem::new(format!("this \"{name}\" block is never closed"));
            return Err(problem.at(header).help("A \"}\" is missing, here or in a block inside."));
        }
        Ok(Block { name: name.to_owned(), labels, header, body })
    }

    fn one_line_body(&mut self) -> Result<Body> {
        let help =
            "A block on one line holds one attribute. Otherwise, start a new line after \"{\".";
        let start = self.at;
        let name = self.item_name()?;
        let name_span = self.since(start);
        self.expect("=").map_err(|problem| problem.help(help))?;
        let attribute = self.attribute(name, name_span)?;
        self.skip();
        if self.peek() != Some('}') {
            return Err(self.expected("\"}\"").help(help));
        }
        Ok(Body { attributes: vec![attribute], blocks: Vec::new() })
    }

    fn label(&mut self) -> Result<String> {
        let start = self.at;
        let pieces = self.quoted_pieces()?;
        super::template::plain_text(&pieces).ok_or_else(|| {
            self.problem(start, "a label cannot hold an expression").help(
                "Use a dynamic block with labels = [...], or set the job's \"id\" and \"name\".",
            )
        })
    }
}

pub(crate) fn set_twice(name: &str, second: Span) -> Problem {
    Problem::new(format!("\"{name}\" is set twice in this block")).at(second)
}
