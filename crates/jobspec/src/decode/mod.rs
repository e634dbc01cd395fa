//! Turns a job block into the API's JSON, guided by the schema.

mod dynamic;
mod finish;
mod free_form;
pub(crate) mod json_syntax;
mod names;
mod schema;
mod shape;

use crate::eval::Evaluator;
use crate::limits::{MAX_REPORTED, check_size};
use crate::problem::{self, Problem, Result, Span};
use crate::syntax::{Attribute, Block, Body};
use crate::tree::{self, Content, Node, Object};
use crate::value::Value;
pub(crate) use names::{check_labels, check_names, required, unknown};
use schema::{Field, JOB, Kind, Schema, Shape};

/// What a block counts towards the job's size, besides its content.
const BLOCK_BYTES: usize = 256;

/// A block as written, or one that a `dynamic` block makes.
#[derive(Clone, Copy)]
struct Instance<'a> {
    name: &'a str,
    labels: &'a [String],
    header: Span,
    body: &'a Body,
}

impl<'a> From<&'a Block> for Instance<'a> {
    fn from(block: &'a Block) -> Self {
        Self { name: &block.name, labels: &block.labels, header: block.header, body: &block.body }
    }
}

struct Decoder<'a> {
    evaluator: Evaluator<'a>,
    errors: Vec<Problem>,
    warnings: Vec<Problem>,
    /// Of the job so far.
    size: usize,
}

/// Gives the job and any warnings, or else the errors in the order of the file.
pub(crate) fn job(
    block: &Block,
    evaluator: Evaluator,
) -> Result<(Node, Vec<Problem>), Vec<Problem>> {
    let mut decoder = Decoder { evaluator, errors: Vec::new(), warnings: Vec::new(), size: 0 };
    let decoded = check_labels(&block.name, block.labels.len(), 1)
        .and_then(|()| decoder.block(block.into(), &JOB));
    match decoded {
        Ok(job) if decoder.errors.is_empty() => return Ok((job, decoder.warnings)),
        Ok(_) => {}
        Err(last) => decoder.errors.push(last.at(block.header)),
    }
    decoder.errors.sort_by_key(|problem| problem.span.map(|span| span.start));
    Err(decoder.errors)
}

impl Decoder<'_> {
    /// Notes an error and carries on, unless a limit is reached or there are enough.
    fn recover(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Ok(()) => Ok(()),
            Err(problem)
                if problem.kind != problem::Kind::Ordinary
                    || self.errors.len() + 1 >= MAX_REPORTED =>
            {
                Err(problem)
            }
            Err(problem) => {
                self.errors.push(problem);
                Ok(())
            }
        }
    }

    fn warn(&mut self, problem: Problem) {
        if self.warnings.len() < MAX_REPORTED && !self.warnings.contains(&problem) {
            self.warnings.push(problem);
        }
    }

    fn grow(&mut self, bytes: usize) -> Result<()> {
        self.size += bytes;
        check_size(self.size).map_err(|problem| problem.within("the job"))
    }

    fn value(&mut self, attribute: &Attribute) -> Result<Value> {
        let value = self.evaluator.evaluate(&attribute.value)?;
        self.grow(attribute.name.len() + value.size())
            .map_err(|problem| problem.at(attribute.span()))?;
        Ok(value)
    }

    /// None for null, which leaves a setting unset.
    fn shaped(&mut self, attribute: &Attribute, shape: Shape) -> Result<Option<Node>> {
        let value = self.value(attribute)?;
        if value == Value::Null {
            return Ok(None);
        }
        let fitted = shape
            .fit(&value)
            .map_err(|problem| problem.within(&attribute.name).at(attribute.value.span))?;
        Node::from_value(&fitted, attribute.span(), Some(&attribute.value)).map(Some)
    }

    fn block(&mut self, block: Instance, schema: &'static Schema) -> Result<Node> {
        let mut object = Object::new();
        if let Some((key, label)) = schema.label.zip(block.labels.first()) {
            object.insert(key.to_owned(), Node::scalar(block.header, label.as_str()));
        }
        let errors_before = self.errors.len();
        for attribute in &block.body.attributes {
            let outcome = self.attribute(attribute, block.name, schema, &mut object);
            self.recover(outcome)?;
        }
        for inner in &block.body.blocks {
            let outcome = self.inner_block(inner, block.name, schema, &mut object);
            self.recover(outcome.map_err(|problem| problem.at(inner.header)))?;
        }
        let missing =
            schema.fields.iter().find(|field| field.required && !object.contains_key(&field.key()));
        if let Some(field) = missing.filter(|_| self.errors.len() == errors_before) {
            return Err(names::missing(block.name, field.name));
        }
        if let Some(finish) = schema.finish {
            finish(&mut object, block.header, self)?;
        }
        Ok(Node::object(block.header, object))
    }

    fn attribute(
        &mut self,
        attribute: &Attribute,
        parent: &str,
        schema: &Schema,
        object: &mut Object,
    ) -> Result<()> {
        let name = &attribute.name;
        let field =
            names::find(name, parent, schema).map_err(|problem| problem.at(attribute.name_span))?;
        let shape = match field.kind {
            Kind::Attribute(shape) => shape,
            Kind::TableOrMap => Shape::TextMap,
            _ => return Err(names::is_a_block(name, field.kind.labels()).at(attribute.name_span)),
        };
        object.extend(self.shaped(attribute, shape)?.map(|node| (field.key(), node)));
        Ok(())
    }

    fn inner_block(
        &mut self,
        block: &Block,
        parent: &str,
        schema: &Schema,
        object: &mut Object,
    ) -> Result<()> {
        let name = dynamic::block_name(block)?;
        let field = names::find(name, parent, schema)?;
        if let Kind::Attribute(_) = field.kind {
            return Err(names::is_an_attribute(name));
        }
        self.expand(block, &mut |decoder, instance| {
            check_labels(name, instance.labels.len(), field.kind.labels())?;
            decoder.add_block(instance, field, object)
        })
    }

    fn add_block(&mut self, block: Instance, field: &Field, object: &mut Object) -> Result<()> {
        let key = field.key();
        let node = match field.kind {
            Kind::Many(schema) => {
                tree::push(object, &key, self.block(block, schema)?);
                return Ok(());
            }
            Kind::Keyed(schema) => {
                let node = self.block(block, schema)?;
                let keyed =
                    object.entry(key).or_insert_with(|| Node::object(block.header, Object::new()));
                if let Content::Object(entries) = &mut keyed.content
                    && entries.insert(block.labels.concat(), node).is_some()
                {
                    let message =
                        format!("this replaces an earlier {} of the same name", block.name);
                    self.warn(Problem::new(message).at(block.header));
                }
                return Ok(());
            }
            _ if object.contains_key(&key) => {
                return Err(Problem::new(format!("there can be only one \"{}\" here", block.name)));
            }
            Kind::One(schema) => self.block(block, schema)?,
            Kind::FreeForm => self.free_form(block)?,
            Kind::Table(shape) => self.table(block, shape)?,
            Kind::TableOrMap | Kind::Attribute(_) => self.table(block, Shape::Text)?,
        };
        object.insert(key, node);
        Ok(())
    }

    fn table(&mut self, block: Instance, shape: Shape) -> Result<Node> {
        let mut object = Object::new();
        for attribute in block.body.only_attributes()? {
            let null =
                || Problem::new(format!("{} cannot be null", attribute.name)).at(attribute.span());
            let node = self.shaped(attribute, shape).and_then(|node| node.ok_or_else(null));
            self.recover(node.map(|node| drop(object.insert(attribute.name.clone(), node))))?;
        }
        Ok(Node::object(block.header, object))
    }
}
