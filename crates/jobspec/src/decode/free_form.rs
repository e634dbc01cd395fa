//! Blocks without a schema, such as a task's `config`.
//!
//! As in Nomad, each inner block is an object in a list, each label adds such a level, and an
//! attribute written as `{ ... }` counts as a block.

use super::{Decoder, Instance, dynamic};
use crate::limits::check_depth;
use crate::problem::{Problem, Result};
use crate::syntax::{Attribute, Form};
use crate::tree::{self, Content, Node, Object};

impl Decoder<'_> {
    pub(super) fn free_form(&mut self, block: Instance) -> Result<Node> {
        let mut object = self.free_object(block)?;
        object.retain(|_, node| !matches!(node.content, Content::Scalar(serde_json::Value::Null)));
        let node = Node::object(block.header, object);
        check_depth(node.depth())?;
        Ok(node)
    }

    fn free_object(&mut self, block: Instance) -> Result<Object> {
        let mut object = Object::new();
        for inner in &block.body.blocks {
            let outcome = dynamic::block_name(inner).and_then(|name| {
                self.expand(inner, &mut |decoder, instance| {
                    tree::push(&mut object, name, decoder.labelled(instance)?);
                    Ok(())
                })
            });
            self.recover(outcome.map_err(|problem| problem.at(inner.header)))?;
        }
        for attribute in &block.body.attributes {
            if object.contains_key(&attribute.name) {
                self.warn(
                    Problem::new("a block of the same name replaces this").at(attribute.span()),
                );
                continue;
            }
            let node = self.free_attribute(attribute);
            self.recover(node.map(|node| drop(object.insert(attribute.name.clone(), node))))?;
        }
        Ok(object)
    }

    fn labelled(&mut self, block: Instance) -> Result<Node> {
        let span = block.header;
        let mut node = Node::object(span, self.free_object(block)?);
        check_depth(node.depth() + 2 * block.labels.len())?;
        for label in block.labels.iter().rev() {
            node =
                Node::object(span, Object::from([(label.clone(), Node::list(span, vec![node]))]));
        }
        Ok(node)
    }

    fn free_attribute(&mut self, attribute: &Attribute) -> Result<Node> {
        let node =
            Node::from_value(&self.value(attribute)?, attribute.span(), Some(&attribute.value))?;
        Ok(match attribute.value.form {
            Form::Object(_) => Node::list(attribute.span(), vec![node]),
            _ => node,
        })
    }
}
