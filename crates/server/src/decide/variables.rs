//! Writing and deleting variables, with check-and-set.

use model::{Index, VariableHeader, VariableId};

use crate::record::{Change, Key, Record, Unit, VariableRecord};
use crate::state::State;

pub(crate) enum Outcome {
    Done,
    Conflict,
}

/// No `sealed` deletes. `expected` is the index that the caller last saw, or 0 for no variable.
pub(crate) fn write(
    state: &State,
    id: VariableId,
    sealed: Option<String>,
    expected: Option<Index>,
) -> (Vec<Unit>, Outcome) {
    let old = state.variables.get(&id);
    let stamps = old.map(|old| old.header.stamps).unwrap_or_default();
    if expected.is_some_and(|expected| expected != stamps.modify_index) {
        return (Vec::new(), Outcome::Conflict);
    }
    let change = match sealed {
        Some(sealed) => {
            let header = VariableHeader { id, stamps };
            Change::Put(Record::Variable(VariableRecord { header, sealed }))
        }
        None if old.is_some() => Change::Delete(Key::Variable(id)),
        None => return (Vec::new(), Outcome::Done),
    };
    (vec![vec![change]], Outcome::Done)
}
