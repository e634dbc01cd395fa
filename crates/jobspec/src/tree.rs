//! A job's JSON, in which every value remembers where in the file it came from.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::limits::ITEM_BYTES;
use crate::problem::{Problem, Result, Span};
use crate::syntax::{Expr, Form};
use crate::value::Value;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub span: Span,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Scalar(Json),
    List(Vec<Node>),
    Object(Object),
}

pub(crate) type Object = BTreeMap<String, Node>;

impl Node {
    pub(crate) fn scalar(span: Span, scalar: impl Into<Json>) -> Self {
        Self { span, content: Content::Scalar(scalar.into()) }
    }

    pub(crate) fn list(span: Span, items: Vec<Node>) -> Self {
        Self { span, content: Content::List(items) }
    }

    pub(crate) fn object(span: Span, entries: Object) -> Self {
        Self { span, content: Content::Object(entries) }
    }

    /// Where `written` spells out the items of `value`, each gets its own span.
    pub(crate) fn from_value(
        value: &Value,
        span: Span,
        mut written: Option<&Expr>,
    ) -> Result<Self> {
        while let Some(Expr { form: Form::Group(inner), .. }) = written {
            written = Some(inner);
        }
        let form = written.map(|expr| &expr.form);
        Ok(match value {
            Value::Null => Self::scalar(span, Json::Null),
            Value::Bool(truth) => Self::scalar(span, *truth),
            Value::String(text) => Self::scalar(span, &**text),
            Value::Number(number) => match number.to_i64() {
                Some(whole) => Self::scalar(span, whole),
                None if number.to_f64().is_finite() => Self::scalar(span, number.to_f64()),
                None => return Err(Problem::new("this number is too large for JSON").at(span)),
            },
            Value::Sequence(_, items) => {
                let exprs = if let Some(Form::Tuple(exprs)) = form { &exprs[..] } else { &[] };
                let nodes = items.content.iter().enumerate().map(|(index, item)| {
                    let expr = exprs.get(index);
                    Self::from_value(item, expr.map_or(span, |expr| expr.span), expr)
                });
                Self::list(span, nodes.collect::<Result<_>>()?)
            }
            Value::Mapping(_, entries) => {
                let exprs = if let Some(Form::Object(exprs)) = form { &exprs[..] } else { &[] };
                let by_key: BTreeMap<_, _> = exprs
                    .iter()
                    .map(|(key, value)| (key.literal_text(), (key.span.to(value.span), value)))
                    .collect();
                let nodes = entries.content.iter().map(|(key, item)| {
                    let (own_span, expr) = by_key.get(&Some(key.as_str())).copied().unzip();
                    Ok((key.clone(), Self::from_value(item, own_span.unwrap_or(span), expr)?))
                });
                Self::object(span, nodes.collect::<Result<_>>()?)
            }
        })
    }

    pub(crate) fn to_json(&self) -> Json {
        match &self.content {
            Content::Scalar(scalar) => scalar.clone(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Object(entries) => {
                entries.iter().map(|(key, node)| (key.clone(), node.to_json())).collect()
            }
        }
    }

    pub(crate) fn size(&self) -> usize {
        ITEM_BYTES
            + match &self.content {
                Content::Scalar(scalar) => scalar.as_str().map_or(0, str::len),
                Content::List(items) => items.iter().map(Self::size).sum(),
                Content::Object(entries) => {
                    entries.iter().map(|(key, node)| key.len() + node.size()).sum()
                }
            }
    }

    pub(crate) fn depth(&self) -> usize {
        match &self.content {
            Content::Scalar(_) => 0,
            Content::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Content::Object(entries) => 1 + entries.values().map(Self::depth).max().unwrap_or(0),
        }
    }

    pub(crate) fn as_scalar(&self) -> &Json {
        match &self.content {
            Content::Scalar(scalar) => scalar,
            _ => &Json::Null,
        }
    }

    pub(crate) fn get(&self, key: &str) -> &Json {
        match &self.content {
            Content::Object(entries) => entries.get(key).map_or(&Json::Null, Self::as_scalar),
            _ => &Json::Null,
        }
    }

    /// The span of what `path` names, or of the nearest thing around it.
    pub(crate) fn locate(&self, path: &str) -> Span {
        let path = path.strip_prefix('.').unwrap_or(path);
        let step = match &self.content {
            Content::Scalar(_) => None,
            Content::List(items) => {
                match path.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                    Some((index, rest)) => {
                        index.parse().ok().and_then(|index: usize| items.get(index)).zip(Some(rest))
                    }
                    // A block in `config` is a list of one object.
                    None => items.first().filter(|_| !path.is_empty()).zip(Some(path)),
                }
            }
            Content::Object(entries) => {
                // A key may hold dots, so the longest that fits wins; then the one in the same case.
                let fitting = entries.iter().filter_map(|(key, node)| {
                    let (head, rest) = path.split_at_checked(key.len())?;
                    let whole = rest.is_empty() || rest.starts_with(['.', '[']);
                    (whole && head.eq_ignore_ascii_case(key))
                        .then_some(((key.len(), head == key), (node, rest)))
                });
                fitting.max_by_key(|(rank, _)| *rank).map(|(_, step)| step)
            }
        };
        step.map_or(self.span, |(node, rest)| node.locate(rest))
    }
}

/// Adds to the list at `key`.
pub(crate) fn push(object: &mut Object, key: &str, item: Node) {
    let list = object.entry(key.to_owned()).or_insert_with(|| Node::list(item.span, Vec::new()));
    if let Content::List(items) = &mut list.content {
        items.push(item);
    }
}

/// Removes the list at `key`.
pub(crate) fn take_list(object: &mut Object, key: &str) -> Vec<Node> {
    match object.remove(key) {
        Some(Node { content: Content::List(items), .. }) => items,
        _ => Vec::new(),
    }
}
