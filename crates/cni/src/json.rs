//! JSON read as Go reads it, which callers and plugins rely on.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Object;

/// The value of a key in any letter case, unless it is null.
pub(crate) fn get<'a>(object: &'a Object, key: &str) -> Option<&'a Value> {
    let loosely = || object.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|it| it.1);
    object.get(key).or_else(loosely).filter(|value| !value.is_null())
}

/// Like [`get`], but empty unless the value is a string.
pub(crate) fn text<'a>(object: &'a Object, key: &str) -> &'a str {
    get(object, key).and_then(Value::as_str).unwrap_or_default()
}

/// Keys reach `T` in lower case, and null or an empty string is as good as absent.
pub(crate) fn read<T: DeserializeOwned>(object: &Object) -> Result<T, String> {
    serde_path_to_error::deserialize(fold(object)).map_err(|error| error.to_string())
}

fn fold(object: &Object) -> Value {
    fn fold_value(value: &Value) -> Value {
        match value {
            Value::Object(object) => fold(object),
            Value::Array(items) => items.iter().map(fold_value).collect(),
            plain => plain.clone(),
        }
    }
    let present = object.iter().filter(|(_, value)| !value.is_null() && *value != "");
    present.map(|(key, value)| (key.to_ascii_lowercase(), fold_value(value))).collect()
}
