//! The connection to nftables, and the retrying of transactions that lose a race.
//!
//! A copy of what matters is kept, and read afresh only when someone else has made a change. Each
//! transaction is conditional on the copy being current, so processes need no lock between them.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use netlink::nft::{Batch, Domain, Generation, Nftables, Set, Table};

use super::Lock;
use super::edit::{Edit, View};
use super::iptables::JUMP_NOTE;
use super::layout;
use crate::Error;
use crate::doomed::Doomed;

const ATTEMPTS: usize = 200;

pub(crate) struct Rules {
    pub(super) table: Table,
    /// The comment on the rule in iptables' chains that accepts our mark.
    pub(super) tag: String,
    /// A folder that processes lock after losing a race, so that a crowd of them takes turns.
    turn: Option<PathBuf>,
    connection: Mutex<Option<(Nftables, Option<View>)>>,
}

impl Rules {
    pub(super) fn new(name: &str, turn: Option<PathBuf>) -> Self {
        Self {
            table: Table::new(Domain::Inet, name),
            tag: format!("{name}: accepted by table inet {name}"),
            turn,
            connection: Mutex::default(),
        }
    }

    pub(super) fn jump_tag(&self, chain: &str) -> String {
        format!("{}{JUMP_NOTE}{chain}", self.table.name)
    }

    /// Whether this is the comment of one of our rules in iptables' chains.
    pub(super) fn tags(&self, comment: &str) -> bool {
        comment == self.tag || comment.starts_with(&self.jump_tag(""))
    }

    /// Makes the changes that `plan` asks for, in one transaction. It may be run more than once.
    pub(crate) fn edit<T>(
        &self,
        plan: impl FnMut(&mut Edit) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.edit_sets(&layout::sets().collect::<Vec<_>>(), plan)
    }

    /// The same for a plan that touches only sets of links. It spares reading every port.
    pub(crate) fn edit_links<T>(
        &self,
        plan: impl FnMut(&mut Edit) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.edit_sets(&layout::link_sets().collect::<Vec<_>>(), plan)
    }

    /// Takes the links that these attachments alone use out of these sets.
    pub(crate) fn remove_links(&self, sets: &[Set], doomed: &Doomed) -> Result<(), Error> {
        self.edit_sets(sets, |edit| {
            for set in sets {
                edit.remove(*set, |element| doomed.owns(&element.comment));
            }
            Ok(())
        })
    }

    /// The same as [`Rules::edit`] for other owners' tables, of which no copy is kept.
    pub(crate) fn edit_foreign<T>(
        &self,
        mut plan: impl FnMut(&mut Nftables, &mut Batch) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.retry(|nftables, _, generation| {
            let mut batch = Batch::default();
            let outcome = plan(nftables, &mut batch)?;
            Ok(nftables.commit(batch, generation)?.map(|_| outcome))
        })
    }

    /// The same as [`Rules::edit`] for a plan that reads only these sets, though it may add to any.
    pub(crate) fn edit_sets<T>(
        &self,
        sets: &[Set],
        mut plan: impl FnMut(&mut Edit) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.retry(|nftables, kept, generation| {
            let current = kept.take().filter(|view| view.generation == generation);
            let mut view =
                current.map_or_else(|| View::survey(nftables, &self.table, generation), Ok)?;
            view.read(nftables, &self.table, sets)?;
            // What was read while it changed may have gaps.
            if nftables.generation()? != generation {
                return Ok(None);
            }
            let mut edit = Edit::new(&self.table, nftables, view);
            let outcome = plan(&mut edit)?;
            Ok(edit.commit(kept)?.then_some(outcome))
        })
    }

    /// `attempt` gives None when the ruleset changed under it.
    fn retry<T>(
        &self,
        mut attempt: impl FnMut(
            &mut Nftables,
            &mut Option<View>,
            Generation,
        ) -> Result<Option<T>, Error>,
    ) -> Result<T, Error> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let (nftables, kept) = match &mut *connection {
            Some(open) => open,
            closed => closed.insert((Nftables::open()?, None)),
        };
        let mut turn = None;
        for _ in 0..ATTEMPTS {
            let generation = nftables.generation()?;
            if let Some(outcome) = attempt(nftables, kept, generation)? {
                return Ok(outcome);
            }
            if let (None, Some(folder)) = (&turn, &self.turn) {
                turn = Some(Lock::folder(folder, true)?);
            }
        }
        Err(Error::Contended)
    }
}
