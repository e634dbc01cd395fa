//! A function's arguments.

use std::sync::Arc;

use gotmpl::Value;

use super::Result;
use crate::MAX_BYTES;
use crate::run::Run;
use crate::value::{self, Map};

pub(crate) struct Call<'a> {
    pub run: &'a Run,
    pub arguments: &'a [Value],
}

impl<'a> Call<'a> {
    pub(crate) fn after(&self, skipped: usize) -> Self {
        Self { run: self.run, arguments: self.arguments.get(skipped..).unwrap_or_default() }
    }

    pub(crate) fn value(&self, position: usize) -> &'a Value {
        self.arguments.get(position).unwrap_or(&Value::Nil)
    }

    pub(crate) fn text(&self, position: usize) -> Result<&'a str> {
        self.value(position).as_str().ok_or_else(|| self.mismatch(position, "string"))
    }

    pub(crate) fn integer(&self, position: usize) -> Result<i64> {
        match self.value(position) {
            Value::Int(number) => Ok(*number),
            _ => Err(self.mismatch(position, "whole number")),
        }
    }

    pub(crate) fn count(&self, position: usize) -> Result<usize> {
        let negative = |_| format!("argument {} is negative", position + 1);
        self.integer(position)?.try_into().map_err(negative)
    }

    pub(crate) fn list(&self, position: usize) -> Result<&'a [Value]> {
        match self.value(position) {
            Value::List(items) => Ok(items),
            Value::Nil => Ok(&[]),
            _ => Err(self.mismatch(position, "list")),
        }
    }

    pub(crate) fn map(&self, position: usize) -> Result<&'a Map> {
        static EMPTY: Map = Map::new();
        match self.value(position) {
            Value::Map(entries) => Ok(entries),
            Value::Nil => Ok(&EMPTY),
            _ => Err(self.mismatch(position, "map")),
        }
    }

    pub(crate) fn mismatch(&self, position: usize, wanted: &str) -> String {
        let found = self.value(position).type_name();
        format!("argument {} must be a {wanted}, and is of type {found}", position + 1)
    }

    /// What in Go is a struct: a misspelt field fails the render, where a map's key gives nothing.
    pub(crate) fn record<K: Into<Arc<str>>>(
        &self,
        fields: impl IntoIterator<Item = (K, Value)>,
    ) -> Value {
        let record = value::map(fields);
        self.run.state().members.seal(record)
    }

    /// Call it before making something that may be much larger than the arguments.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<()> {
        if bytes > MAX_BYTES { Err(value::too_large()) } else { self.run.spend(bytes) }
    }
}
