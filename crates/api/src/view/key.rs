//! The key-value store, in Consul's shape.

use model::{Index, KeyValue};

use super::views;

views! {
    struct KeyPair {
        key: String,
        /// In base64; `None` if it is empty.
        value: Option<String>,
        flags: u64,
        /// Always zero: there are no locks.
        lock_index: Index,
        create_index: Index,
        modify_index: Index,
    }
}

impl From<&KeyValue> for KeyPair {
    fn from(KeyValue { key, value, flags, stamps }: &KeyValue) -> Self {
        Self {
            key: key.clone(),
            value: (!value.is_empty()).then(|| value.clone()),
            flags: *flags,
            lock_index: 0,
            create_index: stamps.create_index,
            modify_index: stamps.modify_index,
        }
    }
}
