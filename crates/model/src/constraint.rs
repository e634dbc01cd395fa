//! Conditions that a node must meet.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Constraint {
    pub attribute: Text,
    pub operator: Operator,
    pub value: Text,
}

crate::words! {
    Operator {
        Equal = "=",
        NotEqual = "!=",
        Less = "<",
        LessOrEqual = "<=",
        Greater = ">",
        GreaterOrEqual = ">=",
        Regexp = "regexp",
        SetContains = "set_contains",
        SetContainsAny = "set_contains_any",
        Version = "version",
        Semver = "semver",
        IsSet = "is_set",
        IsNotSet = "is_not_set",
        DistinctHosts = "distinct_hosts",
        DistinctProperty = "distinct_property",
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { attribute, operator, value } = self;
        f.write_str(format!("{attribute} {operator} {value}").trim())
    }
}
