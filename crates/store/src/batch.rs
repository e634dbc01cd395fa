//! Operations, and how many fit in one commit.

use crate::Error;

/// etcd refuses 129 operations and 1.6 MB; every back end keeps to the same lower limits.
pub(crate) const MAX_COMMIT_OPERATIONS: usize = 100;
pub const MAX_COMMIT_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub(crate) key: String,
    /// JSON; `None` deletes the key.
    pub(crate) value: Option<String>,
}

impl Operation {
    pub fn put(key: String, record: &impl serde::Serialize) -> Self {
        let json = serde_json::to_string(record).expect("records are plain data with text keys");
        Self { key, value: Some(json) }
    }

    pub fn delete(key: String) -> Self {
        Self { key, value: None }
    }

    pub fn bytes(&self) -> usize {
        self.key.len() + self.value.as_ref().map_or(0, String::len)
    }
}

impl From<(String, String)> for Operation {
    fn from((key, json): (String, String)) -> Self {
        Self { key, value: Some(json) }
    }
}

pub(crate) fn check_size(operations: &[Operation]) -> Result<(), Error> {
    let bytes = operations.iter().map(Operation::bytes).sum();
    if operations.len() > MAX_COMMIT_OPERATIONS || bytes > MAX_COMMIT_BYTES {
        return Err(Error::TooLarge { operations: operations.len(), bytes });
    }
    Ok(())
}

/// The leading `units` that go in the next commit. A unit is never split, so one that is too large
/// alone is still taken, and the commit then refuses it.
pub fn pack(units: impl IntoIterator<Item = Vec<Operation>>) -> Vec<Vec<Operation>> {
    let (mut operations, mut bytes) = (0, 0);
    let fits = |unit: &Vec<Operation>| {
        let is_first = operations == 0;
        operations += unit.len();
        bytes += unit.iter().map(Operation::bytes).sum::<usize>();
        is_first || (operations <= MAX_COMMIT_OPERATIONS && bytes <= MAX_COMMIT_BYTES)
    };
    units.into_iter().take_while(fits).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn units(count: usize, operations: usize, bytes: usize) -> Vec<Vec<Operation>> {
        let operation = Operation { key: String::new(), value: Some("x".repeat(bytes)) };
        vec![vec![operation; operations]; count]
    }

    #[test]
    fn a_commit_takes_whole_units_up_to_either_limit() {
        let taken = |units: Vec<Vec<Operation>>| pack(units).len();
        assert_eq!(taken(units(50, 3, 1)), 33);
        assert_eq!(taken(units(50, 1, 300_000)), 3);
        assert_eq!(taken(units(2, 1, 2 << 20)), 1);
        assert_eq!(taken(units(0, 1, 1)), 0);
    }
}
