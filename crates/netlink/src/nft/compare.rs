//! Whether a table is still what a batch made of it.

use super::batch::{CHAIN_POLICY, NEW_CHAIN, NEW_RULE};
use super::expression::DROP;
use super::query::{GET_CHAIN, GET_RULE, GET_TABLE};
use super::{Batch, Datatype, Element, Nftables, Set, Table};
use crate::message::{Attributes, replies};
use crate::{During, Errno, Error};

const TABLE_FLAGS: u16 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    Absent,
    Different,
    Same,
}

impl Nftables {
    /// Compares the table's flags, chains and rules with those that `blueprint` would make.
    pub fn compare(&mut self, table: &Table, blueprint: &Batch) -> Result<Likeness, Error> {
        let mut wire = Vec::new();
        blueprint.messages.iter().for_each(|message| message.encode(0, &mut wire));
        let planned = |kind: u16| replies(&wire).filter(move |it| it.kind & 0xff == kind);
        // Older kernels list the chains of every table.
        let own = |body: &[u8]| {
            let attributes = Attributes::after(4, body);
            (attributes.text(1)? == table.name).then(|| attributes.0.to_vec())
        };
        let mut compare = || {
            let flags = |body: &[u8]| Attributes::after(4, body).big(TABLE_FLAGS);
            let flags = match self.socket.get(table.message(GET_TABLE), flags) {
                Err(Errno::NOENT) => return Ok(Likeness::Absent),
                flags => flags?,
            };
            let chains = self.socket.dump(table.message(GET_CHAIN), own)?;
            let rules = self.socket.dump(table.message(GET_RULE), own)?;
            let matches = |kind, found: &[Vec<u8>]| {
                planned(kind).count() == found.len()
                    && (planned(kind).zip(found))
                        .all(|(sent, found)| holds(found, Attributes::after(4, sent.body).0))
            };
            let drops = chains.iter().any(|it| Attributes(it).big(CHAIN_POLICY) == Some(DROP));
            let same =
                flags == 0 && !drops && matches(NEW_CHAIN, &chains) && matches(NEW_RULE, &rules);
            Ok(if same { Likeness::Same } else { Likeness::Different })
        };
        compare().during(|| format!("read nftables table {table}"))
    }
}

/// The kernel gives back what it was sent in an order of its own, with additions such as handles.
fn holds(found: &[u8], sent: &[u8]) -> bool {
    // It also numbers a register by the old scheme, wherever that has a number for it.
    if let ([0, 0, 0, old], [0, 0, 0, new @ (8 | 12 | 16 | 20)]) = (found, sent) {
        return old == new || *old == new / 4 - 1;
    }
    let values = |all, kind| Attributes(all).all().filter(move |it| it.0 == kind).map(|it| it.1);
    let holds_each = |(kind, _)| {
        values(found, kind).count() == values(sent, kind).count()
            && values(found, kind).zip(values(sent, kind)).all(|(found, sent)| holds(found, sent))
    };
    let mut parts = Attributes(sent).all().peekable();
    found == sent || sent.is_empty() || (parts.peek().is_some() && parts.all(holds_each))
}

impl Set {
    /// False for an element of another set that had the same name.
    pub fn fits(&self, element: &Element) -> bool {
        let length =
            |parts: &[Datatype]| parts.iter().map(|it| it.length() as usize).sum::<usize>();
        (element.key.len(), element.value.len()) == (length(self.key), length(self.value))
    }
}
