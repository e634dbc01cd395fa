//! Operations, and how many fit in one commit.

/// etcd refuses 129 operations and 1.6 MB; every back end keeps to the same lower limits.
pub(crate) const MAX_COMMIT_OPERATIONS: usize = 100;
pub const MAX_COMMIT_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub key: String,
    /// JSON; `None` deletes the key.
    pub value: Option<String>,
}

impl Operation {
    pub fn bytes(&self) -> usize {
        self.key.len() + self.value.as_ref().map_or(0, String::len)
    }
}

/// How many of the leading `units` go in the next commit. A unit is never split, so one that is
/// too large alone is still counted, and the commit then refuses it.
pub fn pack<'a>(units: impl IntoIterator<Item = &'a [Operation]>) -> usize {
    let (mut operations, mut bytes) = (0, 0);
    let fits = |(position, unit): &(usize, &[Operation])| {
        operations += unit.len();
        bytes += unit.iter().map(Operation::bytes).sum::<usize>();
        *position == 0 || (operations <= MAX_COMMIT_OPERATIONS && bytes <= MAX_COMMIT_BYTES)
    };
    units.into_iter().enumerate().take_while(fits).count()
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
        let taken = |units: Vec<Vec<Operation>>| pack(units.iter().map(Vec::as_slice));
        assert_eq!(taken(units(50, 3, 1)), 33);
        assert_eq!(taken(units(50, 1, 300_000)), 3);
        assert_eq!(taken(units(2, 1, 2 << 20)), 1);
        assert_eq!(taken(units(0, 1, 1)), 0);
    }
}
