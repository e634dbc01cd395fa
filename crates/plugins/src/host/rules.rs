//! Changes to the nftables ruleset.
//!
//! A copy of what matters is kept, and read afresh only when someone else has made a change. Each
//! transaction is conditional on the copy being current, so processes need no lock between them.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use netlink::nft::{Batch, Domain, Element, Generation, Nftables, Set, Table};

use super::Lock;
use super::blockers::Blockers;
use super::iptables::JUMP_NOTE;
use super::layout::{self, VERSION};
use crate::Error;
use crate::doomed::Doomed;

const ATTEMPTS: usize = 200;
const NAME_LENGTH: usize = 16;

pub(crate) struct Rules {
    pub(super) table: Table,
    /// The comment on the rule in iptables' chains that accepts our mark.
    pub(super) tag: String,
    /// A folder that processes lock after losing a race, so that a crowd of them takes turns.
    turn: Option<PathBuf>,
    connection: Mutex<Option<(Nftables, Option<View>)>>,
}

struct View {
    generation: Generation,
    exists: bool,
    intact: bool,
    /// The sets that have been read.
    elements: HashMap<&'static str, HashMap<Vec<u8>, Element>>,
    /// Other owners' chains that drop what they do not know.
    blockers: Blockers,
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

    /// The same for a plan that reads only these sets, though it may add to any.
    pub(crate) fn edit_sets<T>(
        &self,
        sets: &[Set],
        mut plan: impl FnMut(&mut Edit) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.retry(|nftables, kept, generation| {
            let current = kept.take().filter(|view| view.generation == generation);
            let mut view = current.map_or_else(|| self.survey(nftables, generation), Ok)?;
            for set in sets {
                if !view.elements.contains_key(set.name) {
                    let elements = nftables.elements(&self.table, set.name)?.into_iter();
                    let by_key = elements.map(|it| (it.key.clone(), it));
                    view.elements.insert(set.name, by_key.collect());
                }
            }
            // What was read while it changed may have gaps.
            if nftables.generation()? != generation {
                return Ok(None);
            }
            let batch = Batch::default();
            let mut edit = Edit { rules: self, nftables, view, batch, reshaped: false };
            let outcome = plan(&mut edit)?;
            let Edit { view, batch, reshaped, .. } = edit;
            Ok(nftables.commit(batch, generation)?.map(|generation| {
                *kept = (!reshaped).then_some(View { generation, ..view });
                outcome
            }))
        })
    }

    /// Adds the table, its sets and its rules to a batch.
    pub(super) fn blueprint(&self, batch: &mut Batch) {
        let table = &self.table;
        batch.add_table(table);
        batch.flush_table(table);
        for set in layout::sets() {
            batch.add_set(table, &set);
        }
        for chain in layout::chains() {
            batch.add_chain(table, chain.name, chain.hook);
            for (why, rule) in &chain.rules {
                batch.append_rule(table, chain.name, rule, &format!("v{VERSION}: {why}"));
            }
        }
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

    fn survey(&self, nftables: &mut Nftables, generation: Generation) -> Result<View, Error> {
        let rules = nftables.rules(&self.table, None)?;
        let version = |comment: &str| comment.strip_prefix('v')?.split_once(':')?.0.parse().ok();
        let versions: Vec<u32> = rules.iter().filter_map(|rule| version(&rule.comment)).collect();
        if versions.iter().any(|found| *found > VERSION) {
            return Err(Error::Newer(format!("nftables table {}", self.table)));
        }
        let expected = layout::chains().iter().map(|chain| chain.rules.len()).sum();
        let blockers = Blockers::find(nftables, &self.table)?;
        Ok(View {
            generation,
            exists: nftables.has_table(&self.table)?,
            intact: versions == vec![VERSION; expected],
            elements: HashMap::new(),
            blockers,
        })
    }
}

/// A transaction being planned. Reading it shows the changes so far.
pub(crate) struct Edit<'a> {
    rules: &'a Rules,
    nftables: &'a mut Nftables,
    view: View,
    batch: Batch,
    /// Something changed that the copy does not follow.
    reshaped: bool,
}

impl Edit<'_> {
    pub(crate) fn elements(&self, set: Set) -> impl Iterator<Item = &Element> {
        self.view.elements.get(set.name).into_iter().flat_map(HashMap::values)
    }

    pub(crate) fn get(&self, set: Set, key: &[u8]) -> Option<&Element> {
        self.view.elements.get(set.name)?.get(key)
    }

    /// Asks the kernel about a set that has not been read.
    pub(crate) fn has(&mut self, set: Set, key: &[u8]) -> Result<bool, Error> {
        match self.view.elements.get(set.name) {
            Some(elements) => Ok(elements.contains_key(key)),
            None => Ok(self.nftables.has_element(&self.rules.table, set.name, key)?),
        }
    }

    /// Adds an element unless its key is there, and first whatever is missing of the table.
    pub(crate) fn add(&mut self, set: Set, element: Element) {
        self.install();
        if self.get(set, &element.key).is_none() {
            self.batch.add_element(&self.rules.table, set.name, &element);
            // A part of a set must not be kept as if it were the whole.
            self.reshaped |= !self.view.elements.contains_key(set.name);
            self.view.elements.entry(set.name).or_default().insert(element.key.clone(), element);
        }
    }

    /// Removes the elements that `doomed` picks, and gives them.
    pub(crate) fn remove(&mut self, set: Set, doomed: impl Fn(&Element) -> bool) -> Vec<Element> {
        let Some(elements) = self.view.elements.get_mut(set.name) else { return Vec::new() };
        let removed: Vec<_> = elements.extract_if(|_, it| doomed(it)).map(|(_, it)| it).collect();
        for element in &removed {
            self.batch.delete_element(&self.rules.table, set.name, &element.key);
        }
        removed
    }

    pub(crate) fn add_link(&mut self, set: Set, name: &str) {
        self.add_link_of(set, name, None);
    }

    /// A link that has an [owner](crate::names::owner) leaves the set with that attachment.
    pub(crate) fn add_link_of(&mut self, set: Set, name: &str, owner: Option<&str>) {
        let comment = owner.unwrap_or_default().to_owned();
        self.add(set, Element { key: link_key(name), value: Vec::new(), comment });
    }

    pub(crate) fn remove_link(&mut self, set: Set, name: &str) {
        self.remove(set, |element| link_name(element) == name);
    }

    pub(crate) fn has_table(&self) -> bool {
        self.view.exists
    }

    pub(crate) fn is_intact(&self) -> bool {
        self.view.intact
    }

    /// Whether the link is in the set, and the rules are all there.
    pub(crate) fn acts_on(&self, set: Set, name: &str) -> bool {
        self.is_intact() && self.get(set, &link_key(name)).is_some()
    }

    pub(super) fn links(&self, set: Set) -> BTreeSet<String> {
        self.elements(set).map(link_name).collect()
    }

    pub(super) fn set_links(&mut self, set: Set, names: &BTreeSet<String>) {
        self.remove(set, |element| !names.contains(&link_name(element)));
        for name in names {
            self.add_link(set, name);
        }
    }

    fn install(&mut self) {
        if std::mem::replace(&mut self.view.intact, true) {
            return;
        }
        self.reshaped = true;
        self.rules.blueprint(&mut self.batch);
    }

    /// Makes the table afresh, whatever was done to it, with the elements that it holds.
    pub(super) fn reinstall(&mut self) {
        let mut kept = std::mem::take(&mut self.view.elements);
        self.uninstall();
        self.view.intact = false;
        self.install();
        for set in layout::sets() {
            let elements = kept.remove(set.name).unwrap_or_default().into_values();
            elements.filter(|it| set.fits(it)).for_each(|it| self.add(set, it));
        }
    }

    pub(crate) fn blockers(&self) -> &Blockers {
        &self.view.blockers
    }

    pub(super) fn uninstall(&mut self) {
        self.reshaped = true;
        if self.view.exists {
            self.batch.delete_table(&self.rules.table);
        }
    }
}

pub(super) fn link_key(name: &str) -> Vec<u8> {
    let mut padded = name.as_bytes().to_vec();
    padded.resize(NAME_LENGTH, 0);
    padded.repeat(2)
}

fn link_name(element: &Element) -> String {
    let name = element.key.split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(name).into_owned()
}
