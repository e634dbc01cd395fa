//! What the HTTP API takes and answers, in Nomad's field names and shapes.
//!
//! Reading is tolerant, so that the same types read a real Nomad: an unknown field is passed over,
//! and one that is missing or `null` takes its default.

mod acl;
mod agent;
mod allocation;
mod control;
mod deployment;
mod drain;
mod evaluation;
mod host;
mod inside;
mod intention;
mod job;
mod key;
mod last_lines;
mod member;
mod node;
mod partition;
mod plan;
mod request;
mod resources;
mod search;
mod service;
mod task;
mod variable;

pub use acl::*;
pub use agent::*;
pub use allocation::*;
pub use control::*;
pub use deployment::*;
pub use drain::*;
pub use evaluation::*;
pub use host::*;
pub use inside::*;
pub use intention::{Intention, IntentionCheck};
pub use job::*;
pub use key::*;
pub use last_lines::*;
pub use member::*;
pub use node::*;
pub use partition::*;
pub use plan::*;
pub use request::*;
pub use resources::*;
pub use search::*;
pub use service::*;
pub use task::*;
pub use variable::*;

use model::Timestamp;
use serde::{Deserialize, Deserializer};

/// Nanoseconds since 1970.
pub type UnixNanos = i64;

pub fn unix_nanos(time: Timestamp) -> UnixNanos {
    time.as_nanosecond().try_into().unwrap_or(UnixNanos::MAX)
}

/// Nomad writes an absent id or address as an empty string.
fn text_or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn null_as_default<'de, T, D>(deserializer: D) -> Result<T, D::Error>
where
    T: Deserialize<'de> + Default,
    D: Deserializer<'de>,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Declares structs with public, tolerantly read fields. A field's key is its name in PascalCase,
/// unless `as` gives another.
macro_rules! views {
    ($(
        $(#[$doc:meta])*
        struct $name:ident {
            $($(#[$each:meta])* $field:ident $(as $key:literal)?: $type:ty,)*
        }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "PascalCase")]
        pub struct $name {$(
            $(#[$each])*
            $(#[serde(rename = $key)])?
            #[serde(deserialize_with = "super::null_as_default")]
            pub $field: $type,
        )*}
    )*};
}

use views;

#[cfg(test)]
mod tests;
