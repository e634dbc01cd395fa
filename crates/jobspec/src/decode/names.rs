//! What is wrong when a name, a label or a required setting is not as the schema has it.

use super::schema::{Field, JOB, Schema};
use crate::problem::{Problem, Result, quoted};
use crate::syntax::{Block, Expr};

pub(crate) fn unknown<'a>(
    name: &str,
    place: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Problem {
    let known: Vec<_> = known.into_iter().collect();
    if known.contains(&name) {
        return Problem::new(format!("\"{name}\" is written in the wrong form"))
            .help("A block has braces and no \"=\"; an attribute has \"=\".");
    }
    let mut homes = Vec::new();
    find_homes(name, "job", &JOB, &mut homes);
    homes.sort_unstable();
    homes.dedup();
    let help = match homes.len() {
        0 => None,
        _ => Some(format!("It belongs in: {}.", homes.join(", "))),
    };
    let problem =
        Problem::new(format!("{} is not known in {place}", quoted(name))).suggest(name, known);
    let helps: Vec<_> = problem.help.iter().cloned().chain(help).collect();
    if helps.is_empty() { problem } else { problem.help(helps.join(" ")) }
}

/// The blocks in which `name` is valid.
fn find_homes(name: &str, block: &'static str, schema: &Schema, homes: &mut Vec<&'static str>) {
    homes.extend(schema.field(name).map(|_| block));
    for field in schema.fields {
        if let Some(inner) = field.kind.schema() {
            find_homes(name, field.name, inner, homes);
        }
    }
}

pub(super) fn find(name: &str, parent: &str, schema: &Schema) -> Result<&'static Field> {
    let known = schema.fields.iter().map(|field| field.name);
    schema.field(name).ok_or_else(|| unknown(name, &format!("\"{parent}\""), known))
}

/// For the blocks of the language itself, such as `variable` and `dynamic`.
pub(crate) fn check_names(block: &Block, attributes: &[&str], blocks: &[&str]) -> Result<()> {
    let Block { name: parent, body, .. } = block;
    let stray_attribute = body
        .attributes
        .iter()
        .map(|a| (&a.name, a.name_span))
        .find(|(name, _)| !attributes.contains(&name.as_str()));
    let stray_block = body
        .blocks
        .iter()
        .map(|b| (&b.name, b.header))
        .find(|(name, _)| !blocks.contains(&name.as_str()));
    match stray_attribute.or(stray_block) {
        Some((name, span)) => {
            Err(unknown(name, &format!("\"{parent}\""), [attributes, blocks].concat()).at(span))
        }
        None => Ok(()),
    }
}

pub(crate) fn required<'a>(block: &'a Block, name: &str) -> Result<&'a Expr> {
    let attribute = block.body.attribute(name);
    attribute.map(|found| &found.value).ok_or_else(|| missing(&block.name, name).at(block.header))
}

pub(super) fn missing(block: &str, name: &str) -> Problem {
    Problem::new(format!("this \"{block}\" block needs \"{name}\""))
}

pub(crate) fn check_labels(name: &str, given: usize, wanted: usize) -> Result<()> {
    if given == wanted {
        return Ok(());
    }
    let count = if wanted == 0 { "no label" } else { "one label" };
    Err(Problem::new(format!("\"{name}\" takes {count} here")).help(how_to_write(name, wanted)))
}

pub(super) fn is_a_block(name: &str, labels: usize) -> Problem {
    Problem::new(format!("\"{name}\" is a block, not an attribute"))
        .help(how_to_write(name, labels))
}

pub(super) fn is_an_attribute(name: &str) -> Problem {
    Problem::new(format!("\"{name}\" is an attribute, not a block"))
        .help(format!("Write {name} = VALUE."))
}

fn how_to_write(name: &str, labels: usize) -> String {
    format!("Write {name}{} {{ ... }}.", " \"NAME\"".repeat(labels))
}
