//! The syntax tree of HCL, and its parsers.
//!
//! Chains of operators and of accesses are flat lists, and all other nesting is limited, so that
//! walking or dropping a tree cannot overflow the stack.

mod body;
mod cursor;
mod expression;
pub(crate) mod json;
mod template;

use crate::problem::{Problem, Result, Span};
use crate::value::Value;
use cursor::Cursor;

pub(crate) use body::set_twice;
pub(crate) use cursor::is_identifier;

pub(crate) fn parse_file(text: &str) -> Result<Body> {
    Cursor::new(text).file()
}

/// `quoted_at` is the JSON string that holds `text`, if it is not a file of its own.
pub(crate) fn parse_expression(text: &str, quoted_at: Option<Span>) -> Result<Expr> {
    Cursor::embedded(text, quoted_at).lone_expression()
}

pub(crate) fn parse_template(text: &str, quoted_at: Span) -> Result<Expr> {
    Cursor::embedded(text, Some(quoted_at)).bare_template()
}

#[derive(Default)]
pub(crate) struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

impl Body {
    pub(crate) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub(crate) fn only_attributes(&self) -> Result<&[Attribute]> {
        let Some(Block { name, header, .. }) = self.blocks.first() else {
            return Ok(&self.attributes);
        };
        Err(Problem::new("there can be no block here")
            .at(*header)
            .help(format!("Write {name} = VALUE.")))
    }
}

pub(crate) struct Attribute {
    pub name: String,
    pub name_span: Span,
    pub value: Expr,
}

impl Attribute {
    pub(crate) fn span(&self) -> Span {
        self.name_span.to(self.value.span)
    }
}

pub(crate) struct Block {
    pub name: String,
    pub labels: Vec<String>,
    /// The name and the labels.
    pub header: Span,
    pub body: Body,
}

pub(crate) struct Expr {
    pub span: Span,
    pub form: Form,
}

pub(crate) enum Form {
    Literal(Value),
    Template(Vec<Part>),
    /// Parentheses, or a template that is one interpolation and nothing else.
    Group(Box<Expr>),
    Tuple(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Reference(Box<Reference>),
    Access(Box<Expr>, Vec<Step>),
    Call(Box<Call>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    /// Applied from left to right.
    Operations(Box<Expr>, Vec<(Operator, Expr)>),
    /// The condition and its two results.
    Conditional(Box<[Expr; 3]>),
    For(Box<For>),
}

impl Expr {
    /// The name, if this is one bare word.
    pub(crate) fn word(&self) -> Option<&str> {
        match &self.form {
            Form::Reference(reference) if reference.steps.is_empty() => Some(&reference.root),
            _ => None,
        }
    }

    pub(crate) fn literal_text(&self) -> Option<&str> {
        match &self.form {
            Form::Literal(Value::String(text)) => Some(text),
            _ => None,
        }
    }
}

/// A name, and the accesses that follow it.
pub(crate) struct Reference {
    pub root: String,
    pub steps: Vec<Step>,
    /// What it stands for if nothing defines `root`; none if a step is computed.
    pub as_text: Option<String>,
}

pub(crate) struct Step {
    pub span: Span,
    pub form: StepForm,
}

pub(crate) enum StepForm {
    /// `.name`, `.0` or `[key]`.
    Key(Expr),
    /// `[*]` or `.*`, with the steps to take in each element.
    Splat(Vec<Step>),
}

pub(crate) struct Call {
    pub name: String,
    pub name_span: Span,
    pub arguments: Vec<Expr>,
    /// The last argument is followed by `...`.
    pub expands: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// `for key, value in collection`.
pub(crate) struct Loop {
    pub key: Option<String>,
    pub value: String,
    pub collection: Expr,
}

pub(crate) struct For {
    pub head: Loop,
    /// Present if the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    /// `...` gathers the values of equal keys.
    pub groups: bool,
    pub condition: Option<Expr>,
}

pub(crate) enum Part {
    Text(String),
    Interpolation(Expr),
    If(Expr, Vec<Part>, Vec<Part>),
    For(Box<Loop>, Vec<Part>),
}
