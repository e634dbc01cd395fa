//! Text to a [`Filter`].

use std::collections::BTreeSet;
use std::str::FromStr;

use regexp::Regexp;

use crate::{Error, Expression, Filter, MAX_STEPS, Selector, Test};

const MAX_BYTES: usize = 4096;
const MAX_NESTING: usize = 32;
/// Each multiplies the work by the size of its list. Four reach a check's header from its job.
const MAX_LOOP_NESTING: usize = 4;

type Parsed<T> = Result<T, String>;

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parser = Parser { rest: text, nesting: 0, loops: 0, roots: BTreeSet::new() };
        let expression = parser.whole().map_err(|cause| {
            let read = &text[..text.len() - parser.rest.len()];
            Error::Syntax { position: read.chars().count() + 1, cause }
        })?;
        Ok(Self { expression, roots: parser.roots, steps_left: MAX_STEPS.into() })
    }
}

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
    loops: usize,
    roots: BTreeSet<String>,
}

/// Either side of an operator. Which it is depends on the operator.
enum Operand {
    Quoted(String),
    Bare(Selector),
}

impl Operand {
    fn into_text(self) -> String {
        match self {
            Self::Quoted(text) => text,
            Self::Bare(parts) => parts.join("."),
        }
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_/-".contains(c)
}

fn negated(is_negated: bool, expression: Expression) -> Expression {
    if is_negated { Expression::Not(expression.into()) } else { expression }
}

impl Parser<'_> {
    fn whole(&mut self) -> Parsed<Expression> {
        if self.rest.len() > MAX_BYTES {
            return Err(format!("it is longer than the limit of {MAX_BYTES} bytes"));
        }
        let expression = self.alternatives()?;
        self.rest.is_empty().then_some(expression).ok_or("expected `and`, `or` or the end".into())
    }

    fn alternatives(&mut self) -> Parsed<Expression> {
        self.series("or", |it| it.series("and", Self::term).map(Expression::And))
            .map(Expression::Or)
    }

    fn series(
        &mut self,
        joint: &str,
        part: fn(&mut Self) -> Parsed<Expression>,
    ) -> Parsed<Vec<Expression>> {
        let mut parts = vec![part(self)?];
        while self.keyword(joint) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn term(&mut self) -> Parsed<Expression> {
        if self.nesting == MAX_NESTING {
            return Err(format!("it is nested more than {MAX_NESTING} deep"));
        }
        self.nesting += 1;
        let term = if self.keyword("not") {
            negated(true, self.term()?)
        } else if self.sign("(") {
            let inner = self.alternatives()?;
            self.require(")")?;
            inner
        } else if self.keyword("any") {
            self.each(false)?
        } else if self.keyword("all") {
            self.each(true)?
        } else {
            self.comparison()?
        };
        self.nesting -= 1;
        Ok(term)
    }

    fn each(&mut self, all: bool) -> Parsed<Expression> {
        if self.loops == MAX_LOOP_NESTING {
            return Err(format!("`any` and `all` are nested more than {MAX_LOOP_NESTING} deep"));
        }
        let over = self.operand()?;
        let over = self.selector(over)?;
        if !self.keyword("as") {
            return Err("expected `as`".into());
        }
        let mut names = vec![self.word()?];
        if self.sign(",") {
            names.push(self.word()?);
        }
        self.require("{")?;
        self.loops += 1;
        let body = self.alternatives()?.into();
        self.loops -= 1;
        self.require("}")?;
        Ok(Expression::Each { all, over, names, body })
    }

    fn comparison(&mut self) -> Parsed<Expression> {
        let mut subject = self.operand()?;
        let mut is_negated = self.keyword("not");
        let test = if self.keyword("in") {
            Test::Contains(std::mem::replace(&mut subject, self.operand()?).into_text())
        } else if self.keyword("contains") {
            Test::Contains(self.operand()?.into_text())
        } else if self.keyword("matches") {
            let pattern = self.operand()?.into_text();
            let built = Regexp::new(&pattern);
            Test::Matches(built.map_err(|cause| format!("the pattern {pattern:?}: {cause}"))?)
        } else if is_negated {
            return Err("expected `in`, `contains` or `matches`".into());
        } else if self.sign("==") {
            Test::Equals(self.operand()?.into_text())
        } else if self.sign("!=") {
            is_negated = true;
            Test::Equals(self.operand()?.into_text())
        } else if self.keyword("is") {
            is_negated = self.keyword("not");
            let states = [("empty", Test::IsEmpty), ("nil", Test::IsNil)];
            let state = states.into_iter().find(|(word, _)| self.keyword(word));
            state.ok_or("expected `empty` or `nil`")?.1
        } else {
            return Err("expected ==, !=, `is`, `in`, `contains` or `matches`".into());
        };
        Ok(negated(is_negated, Expression::Match(self.selector(subject)?, test)))
    }

    /// A quoted one is a JSON pointer.
    fn selector(&mut self, operand: Operand) -> Parsed<Selector> {
        let parts = match operand {
            Operand::Bare(parts) => parts,
            Operand::Quoted(text) => {
                let path = text.strip_prefix('/');
                let path = path.ok_or_else(|| format!("{text:?} stands where a field should"))?;
                path.split('/').map(|part| part.replace("~1", "/").replace("~0", "~")).collect()
            }
        };
        self.roots.extend(parts.first().cloned());
        Ok(parts)
    }

    fn operand(&mut self) -> Parsed<Operand> {
        if let Some(text) = self.quoted()? {
            return Ok(Operand::Quoted(text));
        }
        let mut parts = vec![self.word()?];
        loop {
            if self.sign(".") {
                parts.push(self.word()?);
            } else if self.sign("[") {
                parts.push(self.quoted()?.ok_or("expected a key in quotes")?);
                self.require("]")?;
            } else {
                return Ok(Operand::Bare(parts));
            }
        }
    }

    fn quoted(&mut self) -> Parsed<Option<String>> {
        if self.sign("`") {
            let (text, rest) = self.rest.split_once('`').ok_or("the ` is not closed")?;
            self.rest = rest;
            return Ok(Some(text.to_owned()));
        } else if !self.rest.starts_with('"') {
            return Ok(None);
        }
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter();
        let text = values.next().and_then(Result::ok);
        let text = text.ok_or("the string is not closed, or has an unknown escape")?;
        self.rest = &self.rest[values.byte_offset()..];
        Ok(Some(text))
    }

    fn word(&mut self) -> Parsed<String> {
        self.rest = self.rest.trim_start();
        let rest = self.rest.trim_start_matches(is_in_word);
        let word = self.rest[..self.rest.len() - rest.len()].to_owned();
        self.rest = rest;
        if word.is_empty() { Err("expected a field or a value".into()) } else { Ok(word) }
    }

    fn keyword(&mut self, word: &str) -> bool {
        self.rest = self.rest.trim_start();
        let rest = self.rest.strip_prefix(word).filter(|rest| !rest.starts_with(is_in_word));
        rest.map(|rest| self.rest = rest).is_some()
    }

    fn sign(&mut self, sign: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn require(&mut self, sign: &str) -> Parsed<()> {
        if self.sign(sign) { Ok(()) } else { Err(format!("expected {sign}")) }
    }
}
