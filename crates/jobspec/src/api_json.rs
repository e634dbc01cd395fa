//! Job files in the JSON of Nomad's API: `{"Job": {...}}`, or the bare job.

use std::collections::HashSet;

use crate::eval::Evaluator;
use crate::limits::Budget;
use crate::problem::{Problem, Result, quoted};
use crate::syntax::{Expr, Form};
use crate::tree::Node;

/// Whether `document` is HCL in its JSON syntax instead, where `job` holds one named block.
pub(crate) fn is_hcl(document: &Expr) -> bool {
    let holds_blocks =
        |job: &Expr| entries(job).iter().all(|(_, value)| !matches!(value.form, Form::Literal(_)));
    entries(document)
        .iter()
        .any(|(key, job)| key.literal_text() == Some("job") && holds_blocks(job))
}

fn entries(object: &Expr) -> &[(Expr, Expr)] {
    if let Form::Object(entries) = &object.form { entries } else { &[] }
}

pub(crate) fn decode(document: &Expr, warnings: &mut Vec<Problem>) -> Result<Node> {
    let is_job = |key: &Expr| key.literal_text().is_some_and(|key| key.eq_ignore_ascii_case("Job"));
    let (wrapped, beside): (Vec<_>, Vec<_>) =
        entries(document).iter().partition(|(key, _)| is_job(key));
    let job = wrapped.last().map_or(document, |(_, job)| job);
    if !wrapped.is_empty() {
        let unused = beside.iter().map(|(key, _)| key.span);
        warnings.extend(
            unused
                .map(|key| Problem::new("only \"Job\" is read from a file, not this key").at(key)),
        );
    }
    find_repeated_keys(document, warnings);
    Node::from_value(&Evaluator::constant(&Budget::default()).evaluate(job)?, job.span, Some(job))
}

fn find_repeated_keys(expr: &Expr, warnings: &mut Vec<Problem>) {
    if let Form::Tuple(items) = &expr.form {
        items.iter().for_each(|item| find_repeated_keys(item, warnings));
    }
    let mut seen = HashSet::new();
    for (key, value) in entries(expr) {
        let name = key.literal_text().unwrap_or_default();
        if !seen.insert(name) {
            warnings.push(
                Problem::new(format!("this replaces an earlier {}", quoted(name))).at(key.span),
            );
        }
        find_repeated_keys(value, warnings);
    }
}
