//! HCL in its JSON syntax. Only the schema tells a block from an attribute there, so this turns
//! such a file into the tree that the native syntax would give.

use std::collections::HashSet;

use super::dynamic::DYNAMIC;
use super::schema::{JOB, Kind, Schema};
use crate::limits::check_name;
use crate::problem::{Problem, Result, Span};
use crate::syntax::{self, Attribute, Block, Body, Expr, Form};
use crate::value::Value;

const COMMENT: &str = "//";

/// What a body belongs to.
#[derive(Clone, Copy)]
enum Context {
    File,
    Variable,
    Constants,
    Attributes,
    Job(&'static Schema),
    /// The object under `"dynamic"`, whose keys name blocks of this schema.
    DynamicNames(&'static Schema),
    Dynamic(Option<&'static Schema>),
}

/// What a key in a body is.
enum Role {
    /// With its number of labels.
    Block(usize, Context),
    Constant,
    Template,
    /// A string that holds an expression, such as a type.
    Code,
}

pub(crate) fn file(document: Expr) -> Result<Body> {
    body(document, Context::File)
}

/// A variable file.
pub(crate) fn constants(document: Expr) -> Result<Body> {
    body(document, Context::Constants)
}

fn inside(schema: Option<&'static Schema>) -> Context {
    schema.map_or(Context::Attributes, Context::Job)
}

fn role(context: Context, name: &str) -> Role {
    match (context, name) {
        (Context::File, "job") => Role::Block(1, Context::Job(&JOB)),
        (Context::File, "variable") => Role::Block(1, Context::Variable),
        (Context::File, "variables") => Role::Block(0, Context::Constants),
        (Context::File, "locals") | (Context::Variable, "validation") => {
            Role::Block(0, Context::Attributes)
        }
        (Context::Variable, "type") | (Context::Dynamic(_), "iterator") => Role::Code,
        (Context::File | Context::Variable | Context::Constants, _) => Role::Constant,
        (Context::Dynamic(schema), "content") => Role::Block(0, inside(schema)),
        (Context::Job(schema), DYNAMIC) => Role::Block(0, Context::DynamicNames(schema)),
        (Context::DynamicNames(schema), _) => Role::Block(
            0,
            Context::Dynamic(schema.field(name).and_then(|field| field.kind.schema())),
        ),
        (Context::Job(schema), _) => match schema.field(name).map(|field| field.kind) {
            None | Some(Kind::Attribute(_) | Kind::TableOrMap) => Role::Template,
            Some(kind) => Role::Block(kind.labels(), inside(kind.schema())),
        },
        (Context::Attributes | Context::Dynamic(_), _) => Role::Template,
    }
}

fn entries(object: Expr) -> Result<impl Iterator<Item = (String, Span, Expr)>> {
    let Form::Object(entries) = object.form else {
        return Err(Problem::new("expected an object").at(object.span));
    };
    let named = |(key, value): (Expr, Expr)| {
        (key.literal_text().unwrap_or_default().to_owned(), key.span, value)
    };
    Ok(entries.into_iter().map(named))
}

fn body(object: Expr, context: Context) -> Result<Body> {
    let (mut body, mut names) = (Body::default(), HashSet::new());
    for (name, name_span, value) in entries(object)?.filter(|(name, ..)| name != COMMENT) {
        let value = match role(context, &name) {
            Role::Block(labels, inner) => {
                let first =
                    Block { name, labels: Vec::new(), header: name_span, body: Body::default() };
                blocks(&first, value, labels, inner, &mut body.blocks)?;
                continue;
            }
            Role::Constant => value,
            // The group keeps an object in `config` from counting as a block.
            Role::Template => {
                Expr { span: value.span, form: Form::Group(Box::new(with_templates(value)?)) }
            }
            Role::Code => syntax::parse_expression(
                value.literal_text().unwrap_or_default(),
                Some(value.span),
            )?,
        };
        if !names.insert(name.clone()) {
            return Err(syntax::set_twice(&name, name_span));
        }
        body.attributes.push(Attribute { name, name_span, value });
    }
    Ok(body)
}

/// Each label is a level of objects, and at every level a list holds several. `head` has the
/// name and the labels so far.
fn blocks(
    head: &Block,
    value: Expr,
    labels: usize,
    context: Context,
    found: &mut Vec<Block>,
) -> Result<()> {
    head.labels
        .iter()
        .chain([&head.name])
        .try_for_each(|name| check_name(name))
        .map_err(|problem| problem.at(head.header))?;
    let copy = |body| Block {
        name: head.name.clone(),
        labels: head.labels.clone(),
        header: head.header,
        body,
    };
    match value.form {
        Form::Literal(Value::Null) => {}
        Form::Tuple(items) => {
            for item in items {
                blocks(head, item, labels, context, found)?;
            }
        }
        _ if labels > 0 => {
            for (label, header, inner) in entries(value)? {
                blocks(
                    &Block { labels: vec![label], header, ..copy(Body::default()) },
                    inner,
                    0,
                    context,
                    found,
                )?;
            }
        }
        _ if matches!(context, Context::DynamicNames(_)) => {
            let dynamic = |block: Block| Block {
                name: DYNAMIC.to_owned(),
                labels: vec![block.name],
                ..block
            };
            found.extend(body(value, context)?.blocks.into_iter().map(dynamic));
        }
        _ => found.push(copy(body(value, context)?)),
    }
    Ok(())
}

fn with_templates(Expr { span, form }: Expr) -> Result<Expr> {
    let form = match form {
        Form::Literal(Value::String(text)) => return syntax::parse_template(&text, span),
        Form::Tuple(items) => {
            Form::Tuple(items.into_iter().map(with_templates).collect::<Result<_>>()?)
        }
        Form::Object(entries) => {
            let both = |(key, value)| Ok((with_templates(key)?, with_templates(value)?));
            Form::Object(entries.into_iter().map(both).collect::<Result<_>>()?)
        }
        other => other,
    };
    Ok(Expr { span, form })
}
