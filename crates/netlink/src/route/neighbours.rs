//! The size of the neighbour tables, which all namespaces share.

use super::Routing;
use crate::message::{Attributes, Message, array};
use crate::{During, Error, Family};

const GET_TABLE: u16 = 66;
const HARD_LIMIT: u16 = 4;
const FIGURES: u16 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NeighbourTable {
    pub entries: u32,
    /// `gc_thresh3`, which only the machine's first namespace shows in `/proc`.
    pub limit: u32,
}

impl Routing {
    /// None when the kernel lacks the family.
    pub fn neighbour_table(&mut self, family: Family) -> Result<Option<NeighbourTable>, Error> {
        let read = |body: &[u8]| {
            let table = Attributes::after(4, body);
            let entries = u32::from_ne_bytes(array(table.bytes(FIGURES)?, 4)?);
            Some(NeighbourTable { entries, limit: table.native(HARD_LIMIT)? })
        };
        let found = self.socket.dump(Message::new(GET_TABLE, 0, &[family as u8, 0, 0, 0]), read);
        Ok(found.during(|| "read the neighbour table's limits".into())?.pop())
    }
}
