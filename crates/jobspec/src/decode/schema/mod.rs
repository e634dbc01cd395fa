//! Every block and attribute of a job, and the key of the API's JSON that it sets.

mod connect;
mod job;
mod resources;
mod service;
mod task;

use super::finish::Finish;
pub(super) use job::JOB;

pub(super) struct Schema {
    /// The key that the block's label sets, if it takes one.
    pub label: Option<&'static str>,
    pub fields: &'static [Field],
    pub finish: Option<Finish>,
}

pub(super) struct Field {
    pub name: &'static str,
    /// Unless given, the name in Pascal case; the API's keys match in any case.
    key: Option<&'static str>,
    pub kind: Kind,
    pub required: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Attribute(Shape),
    /// A block of freely named attributes that all have one shape.
    Table(Shape),
    /// A table of strings that may also be written as an attribute.
    TableOrMap,
    /// A block whose content only a driver or plugin knows.
    FreeForm,
    One(&'static Schema),
    Many(&'static Schema),
    /// Blocks that the JSON lists by label.
    Keyed(&'static Schema),
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Text,
    Flag,
    Whole,
    Duration,
    Texts,
    Wholes,
    TextMap,
}

impl Schema {
    pub(super) fn field(&self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    const fn label(self, key: &'static str) -> Self {
        Self { label: Some(key), ..self }
    }

    const fn finish(self, finish: Finish) -> Self {
        Self { finish: Some(finish), ..self }
    }
}

impl Field {
    pub(super) fn key(&self) -> String {
        let capitalized = |word: &str| word[..1].to_ascii_uppercase() + &word[1..];
        self.key.map_or_else(|| self.name.split('_').map(capitalized).collect(), str::to_owned)
    }

    const fn sets(self, key: &'static str) -> Self {
        Self { key: Some(key), ..self }
    }

    const fn required(self) -> Self {
        Self { required: true, ..self }
    }
}

impl Kind {
    pub(super) fn schema(self) -> Option<&'static Schema> {
        match self {
            Self::One(schema) | Self::Many(schema) | Self::Keyed(schema) => Some(schema),
            _ => None,
        }
    }

    pub(super) fn labels(self) -> usize {
        self.schema().and_then(|schema| schema.label).iter().len()
    }
}

const fn block(fields: &'static [Field]) -> Schema {
    Schema { label: None, fields, finish: None }
}

const fn field(name: &'static str, kind: Kind) -> Field {
    Field { name, key: None, kind, required: false }
}

const fn text(name: &'static str) -> Field {
    field(name, Kind::Attribute(Shape::Text))
}

const fn flag(name: &'static str) -> Field {
    field(name, Kind::Attribute(Shape::Flag))
}

const fn whole(name: &'static str) -> Field {
    field(name, Kind::Attribute(Shape::Whole))
}

const fn duration(name: &'static str) -> Field {
    field(name, Kind::Attribute(Shape::Duration))
}

const fn texts(name: &'static str) -> Field {
    field(name, Kind::Attribute(Shape::Texts))
}

const fn table(name: &'static str) -> Field {
    field(name, Kind::Table(Shape::Text))
}

const fn one(name: &'static str, schema: &'static Schema) -> Field {
    field(name, Kind::One(schema))
}

const fn many(name: &'static str, key: &'static str, schema: &'static Schema) -> Field {
    field(name, Kind::Many(schema)).sets(key)
}
