//! Types: finding one that fits several values, and converting a value to one.

use std::collections::BTreeMap;

use super::{Entries, MappingKind, SequenceKind, Value};
use crate::limits::check_size;
use crate::problem::{Problem, Result, quoted};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Any,
    Bool,
    Number,
    String,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<String, Field>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field {
    pub of: Type,
    /// What an optional field takes when it is left out.
    pub default: Option<Value>,
}

/// What `any` does to the items of a collection.
#[derive(Clone, Copy, PartialEq)]
enum Any {
    Unifies,
    /// They are being unified already; doing it again at each level would take exponential time.
    Keeps,
}

impl Type {
    /// Null fits any type.
    pub(crate) fn of(value: &Value) -> Self {
        let shared = |items: &mut dyn Iterator<Item = &Value>| {
            Box::new(Self::unify(&items.map(Self::of).collect::<Vec<_>>()).unwrap_or(Self::Any))
        };
        match value {
            Value::Null => Self::Any,
            Value::Bool(_) => Self::Bool,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Sequence(kind, items) => match kind {
                SequenceKind::Tuple => Self::Tuple(items.content.iter().map(Self::of).collect()),
                SequenceKind::List => Self::List(shared(&mut items.content.iter())),
                SequenceKind::Set => Self::Set(shared(&mut items.content.iter())),
            },
            Value::Mapping(MappingKind::Map, map) => Self::Map(shared(&mut map.content.values())),
            Value::Mapping(MappingKind::Object, object) => {
                Self::object(object.content.iter().map(|(name, value)| (name, Self::of(value))))
            }
        }
    }

    fn object<'a>(fields: impl Iterator<Item = (&'a String, Type)>) -> Self {
        Self::Object(fields.map(|(name, of)| (name.clone(), Field { of, default: None })).collect())
    }

    fn members(&self) -> Vec<&Type> {
        match self {
            Self::List(of) | Self::Set(of) | Self::Map(of) => vec![of],
            Self::Tuple(items) => items.iter().collect(),
            Self::Object(fields) => fields.values().map(|field| &field.of).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether both are tuples of one length, or objects with the same names.
    fn same_shape(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tuple(left), Self::Tuple(right)) => left.len() == right.len(),
            (Self::Object(left), Self::Object(right)) => left.keys().eq(right.keys()),
            _ => false,
        }
    }

    /// The type that all of `types` convert to without loss.
    fn unify(types: &[Type]) -> Option<Type> {
        Self::unify_all(types.iter().collect())
    }

    fn unify_all(mut types: Vec<&Type>) -> Option<Type> {
        types.retain(|of| **of != Self::Any);
        let Some(&first) = types.first() else { return Some(Self::Any) };
        let all = |test: &dyn Fn(&Type) -> bool| types.iter().all(|of| test(of));
        if all(&|of| of == first) {
            return Some(first.clone());
        }
        if all(&|of| matches!(of, Self::Bool | Self::Number | Self::String)) {
            return types.contains(&&Self::String).then_some(Self::String);
        }
        let rows: Vec<_> = types.iter().map(|of| of.members()).collect();
        if all(&|of| of.same_shape(first)) {
            let column =
                |index| Self::unify_all(rows.iter().map(|row: &Vec<_>| row[index]).collect());
            let columns = (0..rows[0].len()).map(column).collect::<Option<Vec<_>>>()?;
            return Some(match first {
                Self::Object(fields) => Self::object(fields.keys().zip(columns)),
                _ => Self::Tuple(columns),
            });
        }
        let member = Box::new(Self::unify_all(rows.concat())?);
        let any = |test: fn(&Type) -> bool| types.iter().any(|of| test(of));
        if all(&|of| matches!(of, Self::Map(_) | Self::Object(_))) {
            Some(Self::Map(member))
        } else if !all(&|of| matches!(of, Self::List(_) | Self::Set(_) | Self::Tuple(_))) {
            None
        } else if any(|of| matches!(of, Self::Set(_))) && !any(|of| matches!(of, Self::List(_))) {
            Some(Self::Set(member))
        } else {
            Some(Self::List(member))
        }
    }

    fn is_exact(&self) -> bool {
        *self != Self::Any && self.members().into_iter().all(Self::is_exact)
    }

    pub(crate) fn convert(&self, value: &Value) -> Result<Value> {
        self.cast(value, Any::Unifies)
    }

    fn cast(&self, value: &Value, any: Any) -> Result<Value> {
        Ok(match self {
            _ if matches!(value, Value::Null) => Value::Null,
            Self::Any => value.clone(),
            Self::Bool => Value::Bool(value.to_bool()?),
            Self::Number => Value::Number(value.to_number()?),
            Self::String => Value::String(value.to_text()?),
            Self::List(of) => Value::list(of.cast_all(value.items()?.iter(), any)?),
            Self::Set(of) => {
                Value::sequence(SequenceKind::Set, of.cast_all(value.items()?.iter(), any)?)
            }
            Self::Map(of) => {
                let entries = value.entries()?;
                let values = of.cast_all(entries.values(), any)?;
                Value::mapping(MappingKind::Map, entries.keys().cloned().zip(values).collect())
            }
            Self::Tuple(types) => {
                let items = value.items()?;
                if items.len() != types.len() {
                    let (wanted, found) = (types.len(), items.len());
                    return Err(Problem::new(format!(
                        "expected a list of {wanted}, found {found}"
                    )));
                }
                let converted = types.iter().zip(items).map(|(of, item)| of.cast(item, any));
                Value::tuple(converted.collect::<Result<_>>()?)
            }
            Self::Object(fields) => cast_object(fields, value.entries()?, any)?,
        })
    }

    fn cast_all<'a>(&self, items: impl Iterator<Item = &'a Value>, any: Any) -> Result<Vec<Value>> {
        let (mut converted, mut size) = (Vec::new(), 0);
        for (index, item) in items.enumerate() {
            let item =
                self.cast(item, any).map_err(|problem| problem.within(format!("item {index}")))?;
            size += item.size();
            check_size(size)?;
            converted.push(item);
        }
        if any == Any::Keeps || converted.len() < 2 || self.is_exact() {
            Ok(converted)
        } else {
            unified(&converted)
        }
    }
}

fn cast_object(fields: &BTreeMap<String, Field>, entries: &Entries, any: Any) -> Result<Value> {
    let mut object = Entries::new();
    for (name, field) in fields {
        let value = match (entries.get(name), &field.default) {
            (None | Some(Value::Null), Some(default)) => default.clone(),
            (Some(value), _) => {
                field.of.cast(value, any).map_err(|problem| problem.within(quoted(name)))?
            }
            (None, None) => return Err(Problem::new(format!("{} is missing", quoted(name)))),
        };
        object.insert(name.clone(), value);
    }
    Ok(Value::object(object))
}

/// The values, converted to one type.
pub(crate) fn unified(values: &[Value]) -> Result<Vec<Value>> {
    let types: Vec<_> = values.iter().map(Type::of).collect();
    if types.windows(2).all(|pair| pair[0] == pair[1]) {
        return Ok(values.to_vec());
    }
    let shared = Type::unify(&types).ok_or_else(|| Problem::new("the values differ in type"))?;
    values.iter().map(|value| shared.cast(value, Any::Keeps)).collect()
}
