//! Lists the leaves of the job specification, by reading a job from a source that has them all.

use std::cell::RefCell;

use serde::Deserialize;
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde_json::{Value, json};

/// Stands for any key of a map, as `0` does for any item of a list.
pub(super) const ANY_KEY: &str = "KEY";

/// Each leaf's JSON pointer, with a value of its type that is not zero.
pub(super) fn leaves() -> Vec<(String, Value)> {
    let found = RefCell::default();
    api::job::Job::deserialize(Source { pointer: String::new(), found: &found }).expect("a job");
    found.into_inner()
}

struct Source<'a> {
    pointer: String,
    found: &'a RefCell<Vec<(String, Value)>>,
}

impl Source<'_> {
    fn below(&self, step: &str) -> Self {
        Self { pointer: format!("{}/{step}", self.pointer), found: self.found }
    }

    fn note(self, sample: Value) {
        self.found.borrow_mut().push((self.pointer, sample));
    }
}

impl IntoDeserializer<'_> for Source<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! scalars {
    ($visit:ident($sample:expr): $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.note(json!($sample));
            visitor.$visit($sample)
        }
    )*};
}

impl<'de> Deserializer<'de> for Source<'_> {
    type Error = Error;

    scalars!(visit_str("x"): deserialize_any);
    scalars!(visit_bool(true): deserialize_bool);
    scalars!(visit_u8(1): deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    scalars!(visit_u8(1): deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new([self.below("0")].into_iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_struct("", &[ANY_KEY], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(MapDeserializer::new(fields.iter().map(|it| (*it, self.below(it)))))
    }

    serde::forward_to_deserialize_any! {
        f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct
        enum identifier ignored_any
    }
}
