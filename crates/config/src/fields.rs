//! Small files in the agent's syntax, such as a namespace's specification.

use hcl1::{Data, Node};

/// Each value in `text`, with the keys that lead to it. An error starts with its line.
pub fn read_fields(text: &str) -> Result<Vec<(Vec<String>, String)>, String> {
    let items = hcl1::parse(text).map_err(|fault| {
        let line = text.bytes().take(fault.span.start).filter(|byte| *byte == b'\n').count() + 1;
        format!("line {line}: {}", fault.message)
    })?;
    let mut fields = Vec::new();
    flatten(Node { data: Data::Object(items), span: 0..text.len() }, &[], &mut fields);
    Ok(fields)
}

fn flatten(node: Node, path: &[String], fields: &mut Vec<(Vec<String>, String)>) {
    match node.data {
        Data::Null => {}
        Data::Scalar(value) => fields.push((path.to_vec(), value)),
        Data::List(nodes) => nodes.into_iter().for_each(|node| flatten(node, path, fields)),
        // The key of an empty block may be a name.
        Data::Object(items) if items.is_empty() => fields.push((path.to_vec(), String::new())),
        Data::Object(items) => {
            for item in items {
                flatten(item.value, &[path, &[item.key]].concat(), fields);
            }
        }
    }
}
