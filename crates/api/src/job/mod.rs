//! Nomad's job JSON, field for field and in Nomad's order.
//!
//! A field that Nomad may leave unset is an `Option`. An empty list or map is written as `null`.
//! Read what users send with [`from_json`].

mod connect;
mod decode;
mod gateway;
mod policy;
mod resources;
mod root;
mod service;
mod task;

pub use connect::*;
pub use decode::{DecodeError, from_json, strictly};
pub use gateway::*;
pub use policy::*;
pub use resources::*;
pub use root::*;
pub use service::*;
pub use task::*;

pub type Nanoseconds = i64;

/// Free-form settings, such as a task's `config`.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// Writes an empty collection as `null`, and reads it back.
mod nil {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<T, S>(collection: &T, serializer: S) -> Result<S::Ok, S::Error>
    where
        T: Serialize,
        for<'a> &'a T: IntoIterator,
        S: Serializer,
    {
        match collection.into_iter().next() {
            Some(_) => collection.serialize(serializer),
            None => serializer.serialize_none(),
        }
    }

    pub(super) fn deserialize<'de, T, D>(deserializer: D) -> Result<T, D::Error>
    where
        T: Deserialize<'de> + Default,
        D: Deserializer<'de>,
    {
        Option::deserialize(deserializer).map(Option::unwrap_or_default)
    }
}
