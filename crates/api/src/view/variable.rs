//! A variable, with and without its items.

use model::{Index, Items, VariableHeader};

use super::{UnixNanos, unix_nanos};

super::views! {
    struct VariableStub {
        namespace: String,
        path: String,
        create_index: Index,
        modify_index: Index,
        create_time: UnixNanos,
        modify_time: UnixNanos,
    }
}

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Variable {
    #[serde(flatten)]
    pub stub: VariableStub,
    #[serde(deserialize_with = "super::null_as_default")]
    pub items: Items,
}

impl From<&VariableHeader> for VariableStub {
    fn from(VariableHeader { id, stamps }: &VariableHeader) -> Self {
        Self {
            namespace: id.namespace.to_string(),
            path: id.path.clone(),
            create_index: stamps.create_index,
            modify_index: stamps.modify_index,
            create_time: unix_nanos(stamps.create_time),
            modify_time: unix_nanos(stamps.modify_time),
        }
    }
}
