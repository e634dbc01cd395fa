//! HCL version 1 and JSON, read into one tree. Internal to Bowline.
//!
//! Agent files and policies are not the HCL 2 of job files: keys may be quoted or dotted, commas may separate
//! items, `key = { }` is a block, and `${...}` is plain text.

mod lexer;
mod strings;

use std::ops::Range;

use lexer::{Lexer, Token};

const MAX_DEPTH: usize = 32;

/// `a "b" { }` is read as `a = { b = { } }`.
#[derive(Debug)]
pub struct Item {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: Node,
}

#[derive(Debug)]
pub struct Node {
    pub data: Data,
    pub span: Range<usize>,
}

#[derive(Debug)]
pub enum Data {
    Null,
    /// A string, or a number or boolean as it was written: the key decides what it means.
    Scalar(String),
    List(Vec<Node>),
    Object(Vec<Item>),
}

#[derive(Debug)]
pub struct Fault {
    pub message: String,
    pub span: Range<usize>,
    pub help: Option<&'static str>,
}

impl Fault {
    fn new(message: impl Into<String>, span: Range<usize>) -> Self {
        Self { message: message.into(), span, help: None }
    }

    fn help(self, help: &'static str) -> Self {
        Self { help: Some(help), ..self }
    }
}

/// As in Nomad, the content tells JSON from HCL; the file's name does not.
pub fn parse(text: &str) -> Result<Vec<Item>, Fault> {
    let json = Lexer::new(text, false).next()?.0 == Token::Mark('{');
    let mut lexer = Lexer::new(text, json);
    let (token, span) = lexer.next()?;
    let mut parser = Parser { lexer, token, span, json };
    let open = if json { Some(parser.advance()?.1) } else { None };
    let items = parser.items(open, 0)?;
    match parser.token {
        Token::End => Ok(items),
        _ => Err(parser.expected("the end of the file")),
    }
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    token: Token,
    span: Range<usize>,
    json: bool,
}

impl Parser<'_> {
    /// Returns the token that was current.
    fn advance(&mut self) -> Result<(Token, Range<usize>), Fault> {
        let (token, span) = self.lexer.next()?;
        Ok((std::mem::replace(&mut self.token, token), std::mem::replace(&mut self.span, span)))
    }

    fn eat(&mut self, mark: char) -> Result<bool, Fault> {
        let found = self.token == Token::Mark(mark);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expected(&self, what: &str) -> Fault {
        Fault::new(format!("expected {what}, but found {}", self.token), self.span.clone())
    }

    /// Reads through the brace that closes `open`, or to the end of the file if there is none.
    fn items(&mut self, open: Option<Range<usize>>, depth: usize) -> Result<Vec<Item>, Fault> {
        let mut items = Vec::new();
        loop {
            match (&self.token, &open) {
                (Token::End, None) => return Ok(items),
                (Token::End, Some(open)) => {
                    return Err(Fault::new("this brace is never closed", open.clone()));
                }
                (Token::Mark('}'), Some(_)) => return self.advance().map(|_| items),
                _ => items.push(self.item(depth)?),
            }
            let closes = matches!(self.token, Token::Mark('}') | Token::End);
            if !self.eat(',')? && self.json && !closes {
                return Err(self.expected("\",\" or \"}\""));
            }
        }
    }

    fn item(&mut self, depth: usize) -> Result<Item, Fault> {
        let (Token::Word(key) | Token::Text(key)) = &self.token else {
            return Err(self.expected("a key"));
        };
        let key = key.clone();
        let (_, key_span) = self.advance()?;
        let value = if self.json {
            if !self.eat(':')? {
                return Err(self.expected("\":\""));
            }
            self.value(depth)?
        } else if self.eat('=')? {
            self.value(depth)?
        } else {
            self.block(&key_span, depth)?
        };
        Ok(Item { key, key_span, value })
    }

    /// What follows a key with no `=`: any labels, and a body.
    fn block(&mut self, key_span: &Range<usize>, depth: usize) -> Result<Node, Fault> {
        let mut labels = Vec::new();
        while let Token::Word(label) | Token::Text(label) = &self.token {
            self.check_depth(depth + labels.len())?;
            labels.push((label.clone(), self.advance()?.1));
        }
        if self.token != Token::Mark('{') {
            return Err(Fault::new("expected \"=\" or \"{\" after this key", key_span.clone())
                .help("Write key = value, or key { ... } for a block."));
        }
        let body = self.value(depth + labels.len())?;
        Ok(labels.into_iter().rev().fold(body, |value, (key, key_span)| Node {
            span: key_span.clone(),
            data: Data::Object(vec![Item { key, key_span, value }]),
        }))
    }

    fn value(&mut self, depth: usize) -> Result<Node, Fault> {
        let span = self.span.clone();
        let data = match &self.token {
            Token::Mark(open @ ('{' | '[')) => {
                let is_object = *open == '{';
                self.check_depth(depth)?;
                self.advance()?;
                let data = if is_object {
                    Data::Object(self.items(Some(span.clone()), depth + 1)?)
                } else {
                    Data::List(self.list(depth + 1)?)
                };
                return Ok(Node { data, span });
            }
            Token::Text(text) | Token::Number(text) => Data::Scalar(text.clone()),
            Token::Word(word) if word == "true" || word == "false" => Data::Scalar(word.clone()),
            Token::Word(word) if word == "null" && self.json => Data::Null,
            Token::Word(_) => {
                return Err(self.expected("a value").help(
                    "Put text in double quotes. Only job files have variables and functions.",
                ));
            }
            Token::Mark(_) | Token::End => return Err(self.expected("a value")),
        };
        self.advance()?;
        Ok(Node { data, span })
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>, Fault> {
        let mut nodes = Vec::new();
        while !self.eat(']')? {
            nodes.push(self.value(depth)?);
            if !self.eat(',')? && self.token != Token::Mark(']') {
                return Err(self.expected("\",\" or \"]\""));
            }
        }
        Ok(nodes)
    }

    fn check_depth(&self, depth: usize) -> Result<(), Fault> {
        if depth < MAX_DEPTH {
            return Ok(());
        }
        Err(Fault::new(format!("nested deeper than the limit of {MAX_DEPTH}"), self.span.clone()))
    }
}
