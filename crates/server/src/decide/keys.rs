//! Writing and deleting keys. `expected` is the index that the caller last saw, or 0 for no key;
//! the answer is whether that held.

use model::{Index, KeyValue};

use crate::record::{Change, Key, Record, Unit};
use crate::state::State;

pub(crate) fn put(state: &State, mut new: KeyValue, expected: Option<Index>) -> (Vec<Unit>, bool) {
    let old = state.keys.get(&new.key);
    new.stamps = old.map(|old| old.stamps).unwrap_or_default();
    let holds = expected.is_none_or(|expected| expected == new.stamps.modify_index);
    let is_change = holds && old != Some(&new);
    (is_change.then(|| vec![Change::Put(Record::KeyValue(new))]).into_iter().collect(), holds)
}

pub(crate) fn delete(state: &State, key: &str, expected: Option<Index>) -> (Vec<Unit>, bool) {
    match state.keys.get(key) {
        Some(old) if expected.is_some_and(|it| it != old.stamps.modify_index) => (vec![], false),
        old => (old.map(removal).into_iter().collect(), true),
    }
}

pub(crate) fn delete_under(state: &State, prefix: &str) -> (Vec<Unit>, bool) {
    (state.keys_under(prefix).map(removal).collect(), true)
}

fn removal(entry: &KeyValue) -> Unit {
    vec![Change::Delete(Key::Entry(entry.key.clone()))]
}
