//! `dynamic` blocks, which make one block for each item of a collection.

use super::names::{check_labels, check_names, missing, required};
use super::{BLOCK_BYTES, Decoder, Instance};
use crate::problem::{Problem, Result};
use crate::syntax::Block;
use crate::value::{Entries, Value};

pub(super) const DYNAMIC: &str = "dynamic";

type Visit<'v, 'a> = &'v mut dyn FnMut(&mut Decoder<'a>, Instance) -> Result<()>;

/// The name of the blocks that `block` stands for.
pub(super) fn block_name(block: &Block) -> Result<&str> {
    if block.name != DYNAMIC {
        return Ok(&block.name);
    }
    check_labels(DYNAMIC, block.labels.len(), 1)?;
    Ok(&block.labels[0])
}

impl<'a> Decoder<'a> {
    /// Visits `block`, or if it is dynamic, each block that it makes until one has an error.
    pub(super) fn expand(&mut self, block: &Block, visit: Visit<'_, 'a>) -> Result<()> {
        if block.name != DYNAMIC {
            return self.visit(block.into(), visit);
        }
        check_names(block, &["for_each", "iterator", "labels"], &["content"])?;
        let (name, body) = (block_name(block)?, &content(block)?.body);
        let iterator = iterator(block)?.unwrap_or(name);
        let for_each = required(block, "for_each")?;
        let collection = self.evaluator.evaluate(for_each)?;
        let errors_before = self.errors.len();
        for (key, value) in
            collection.pairs().map_err(|problem| problem.within("for_each").at(for_each.span))?
        {
            self.evaluator.budget.spend(iterator.len() + key.size())?;
            let item = Entries::from([("key".to_owned(), key), ("value".to_owned(), value)]);
            self.evaluator.bind(iterator, Value::object(item));
            let outcome = self.labels(block).and_then(|labels| {
                self.visit(Instance { name, labels: &labels, header: block.header, body }, visit)
            });
            self.evaluator.unbind();
            outcome?;
            if self.errors.len() > errors_before {
                break;
            }
        }
        Ok(())
    }

    fn visit(&mut self, block: Instance, visit: Visit<'_, 'a>) -> Result<()> {
        self.grow(
            BLOCK_BYTES + block.name.len() + block.labels.iter().map(String::len).sum::<usize>(),
        )?;
        visit(self, block)
    }

    fn labels(&mut self, dynamic: &Block) -> Result<Vec<String>> {
        let Some(labels) = dynamic.body.attribute("labels") else { return Ok(Vec::new()) };
        self.evaluator.evaluate_as(&labels.value, |labels| {
            labels.items()?.iter().map(|label| Ok(label.to_text()?.to_string())).collect()
        })
    }
}

fn content(dynamic: &Block) -> Result<&Block> {
    match &dynamic.body.blocks[..] {
        [] => Err(missing(DYNAMIC, "content")),
        [content] => check_labels(&content.name, content.labels.len(), 0).map(|()| content),
        [_, second, ..] => {
            Err(Problem::new("there can be only one \"content\" here").at(second.header))
        }
    }
}

fn iterator(dynamic: &Block) -> Result<Option<&str>> {
    let Some(iterator) = dynamic.body.attribute("iterator") else { return Ok(None) };
    let not_a_name =
        || Problem::new("the iterator must be one word, without quotes").at(iterator.value.span);
    iterator.value.word().map(Some).ok_or_else(not_a_name)
}
