//! Reads job JSON as loosely as Nomad does, except that no setting is dropped in silence.

use std::fmt;

use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::{Map, Value};

use super::Job;

/// Why some JSON is not a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError {
    /// Such as `TaskGroups[0].Count`; empty for the job as a whole.
    pub path: String,
    pub cause: String,
    /// Names the nearest valid key.
    pub help: Option<String>,
}

/// Keys match in any letter case, and `null` or a missing key means the default.
/// An unknown key is an error unless its value is empty.
pub fn from_json(json: Value) -> Result<Job, DecodeError> {
    strictly(json)
}

/// Reads anything else that a user sends, by the rules of [`from_json`].
pub fn strictly<T: de::DeserializeOwned>(json: Value) -> Result<T, DecodeError> {
    if json.is_null() {
        return Err(mismatch("an object", &json));
    }
    T::deserialize(Loose(json))
}

impl DecodeError {
    fn under(mut self, step: &str) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        self.path = format!("{step}{dot}{}", self.path);
        self
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.path.is_empty() { "Job" } else { &self.path };
        write!(f, "{path}: {}", self.cause)?;
        self.help.iter().try_for_each(|help| write!(f, ". {help}"))
    }
}

impl std::error::Error for DecodeError {}

impl de::Error for DecodeError {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self { path: String::new(), cause: cause.to_string(), help: None }
    }
}

fn mismatch(wanted: &str, found: &Value) -> DecodeError {
    let found = match found {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        scalar => scalar.to_string().chars().take(60).collect(),
    };
    de::Error::custom(format!("expected {wanted}, found {found}"))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
    }
}

/// Spells each key as `fields` does.
fn known_fields(
    object: Map<String, Value>,
    fields: &[&str],
) -> Result<Vec<(String, Value)>, DecodeError> {
    let mut known: Vec<(String, Value)> = Vec::new();
    for (key, value) in object {
        let (cause, help) = match fields.iter().find(|field| field.eq_ignore_ascii_case(&key)) {
            Some(_) if value.is_null() => continue,
            Some(field) if known.iter().any(|(seen, _)| seen == field) => {
                (format!("\"{field}\" is given twice, in different letter case"), None)
            }
            Some(field) => {
                known.push(((*field).to_owned(), value));
                continue;
            }
            None if is_empty(&value) => continue,
            None => ("unknown key".into(), diagnostic::did_you_mean(&key, fields.iter().copied())),
        };
        return Err(DecodeError { path: key, cause, help });
    }
    Ok(known)
}

/// A JSON value in which `null` stands for the zero of whatever type is asked for.
struct Loose(Value);

impl Loose {
    fn object(self) -> Result<Map<String, Value>, DecodeError> {
        match self.0 {
            Value::Null => Ok(Map::new()),
            Value::Object(entries) => Ok(entries),
            other => Err(mismatch("an object", &other)),
        }
    }

    fn integer<T: TryFrom<i128> + fmt::Display>(self, min: T, max: T) -> Result<T, DecodeError> {
        let whole = match &self.0 {
            Value::Null => Some(0),
            other => other.as_number().and_then(serde_json::Number::as_i128),
        };
        let whole = whole.ok_or_else(|| mismatch("a whole number", &self.0))?;
        T::try_from(whole).map_err(|_| mismatch(&format!("a number from {min} to {max}"), &self.0))
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
            visitor.$visit(self.integer(<$type>::MIN, <$type>::MAX)?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Loose {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        self.0.deserialize_any(visitor).map_err(de::Error::custom)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match self.0 {
            Value::Null => visitor.visit_bool(false),
            Value::Bool(set) => visitor.visit_bool(set),
            other => Err(mismatch("true or false", &other)),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match self.0 {
            Value::Null => visitor.visit_str(""),
            Value::String(text) => visitor.visit_string(text),
            other => Err(mismatch("a string", &other)),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        let items = match self.0 {
            Value::Null => Vec::new(),
            Value::Array(items) => items,
            other => return Err(mismatch("a list", &other)),
        };
        visitor.visit_seq(Items(items.into_iter().enumerate()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        visitor.visit_map(Entries::new(self.object()?.into_iter().collect()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        visitor.visit_map(Entries::new(known_fields(self.object()?, fields)?))
    }

    integers! {
        deserialize_i8 visit_i8 i8;
        deserialize_i64 visit_i64 i64;
        deserialize_u8 visit_u8 u8;
        deserialize_u16 visit_u16 u16;
        deserialize_u32 visit_u32 u32;
        deserialize_u64 visit_u64 u64;
    }

    forward_to_deserialize_any! {
        i16 i32 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct
        enum identifier ignored_any
    }
}

struct Items(std::iter::Enumerate<std::vec::IntoIter<Value>>);

impl<'de> de::SeqAccess<'de> for Items {
    type Error = DecodeError;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, DecodeError> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(Loose(item)).map(Some).map_err(|error| error.under(&format!("[{index}]")))
    }
}

struct Entries {
    rest: std::vec::IntoIter<(String, Value)>,
    current: (String, Value),
}

impl Entries {
    fn new(entries: Vec<(String, Value)>) -> Self {
        Self { rest: entries.into_iter(), current: Default::default() }
    }
}

impl<'de> de::MapAccess<'de> for Entries {
    type Error = DecodeError;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, DecodeError> {
        let Some(entry) = self.rest.next() else { return Ok(None) };
        self.current = entry;
        seed.deserialize(self.current.0.as_str().into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(
        &mut self,
        seed: V,
    ) -> Result<V::Value, DecodeError> {
        let (key, value) = std::mem::take(&mut self.current);
        seed.deserialize(Loose(value)).map_err(|error| error.under(&key))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_match_in_any_case_and_null_is_the_default() {
        let task = json!({"name": null, "env": {"Empty": null}, "config": {"Args": [null, 1]}});
        let job = from_json(json!({"id": "web", "taskgroups": [{"TASKS": [task]}]})).unwrap();
        let task = &job.task_groups[0].tasks[0];
        assert_eq!(job.id.as_deref(), Some("web"));
        assert_eq!(task.env["Empty"], "");
        assert_eq!(task.config["Args"], json!([null, 1]));
    }

    #[test]
    fn an_unknown_key_is_refused_only_if_it_says_something() {
        assert!(from_json(json!({"VaultToken": "", "Later": {}, "Off": false})).is_ok());
        let error = from_json(json!({"TaskGroups": [{}, {"Cuont": 2}]})).unwrap_err();
        assert_eq!(error.to_string(), "TaskGroups[1].Cuont: unknown key. Did you mean \"Count\"?");
    }

    #[test]
    fn a_wrong_type_names_its_field() {
        let error = from_json(json!({"Spreads": [{"Weight": 300}]})).unwrap_err();
        assert_eq!(error.path, "Spreads[0].Weight");
        assert_eq!(error.cause, "expected a number from -128 to 127, found 300");
    }

    #[test]
    fn one_key_in_two_spellings_is_refused() {
        assert!(from_json(json!({"ID": "a", "id": "b"})).unwrap_err().cause.contains("twice"));
    }

    #[test]
    fn what_is_written_reads_back_with_plain_serde() {
        let job = from_json(json!({"ID": "web", "TaskGroups": [{"Tasks": [{}]}]})).unwrap();
        let written = serde_json::to_value(&job).unwrap();
        assert_eq!(written["Datacenters"], Value::Null);
        assert_eq!(serde_json::from_value::<Job>(written).unwrap(), job);
    }
}
