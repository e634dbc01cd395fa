//! A namespace or a node pool.

use std::collections::BTreeMap;

use model::Index;

super::views! {
    struct Partition {
        name: String,
        description: String,
        meta: BTreeMap<String, String>,
        create_index: Index,
        modify_index: Index,
    }
}

impl From<&model::Partition> for Partition {
    fn from(partition: &model::Partition) -> Self {
        Self {
            name: partition.name.to_string(),
            description: partition.description.clone(),
            meta: partition.meta.clone(),
            create_index: partition.stamps.create_index,
            modify_index: partition.stamps.modify_index,
        }
    }
}
