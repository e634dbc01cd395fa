//! A copy of our table, and one transaction that is planned on it.

use std::collections::{BTreeSet, HashMap};

use netlink::nft::{Batch, Element, Generation, Nftables, Set, Table};

use super::blockers::Blockers;
use super::elements::{link_key, link_name};
use super::layout::{self, VERSION};
use crate::Error;

pub(super) struct View {
    pub(super) generation: Generation,
    exists: bool,
    intact: bool,
    /// The sets that have been read.
    elements: HashMap<&'static str, HashMap<Vec<u8>, Element>>,
    /// Other owners' chains that drop what they do not know.
    blockers: Blockers,
}

impl View {
    pub(super) fn survey(
        nftables: &mut Nftables,
        table: &Table,
        generation: Generation,
    ) -> Result<Self, Error> {
        let rules = nftables.rules(table, None)?;
        let version = |comment: &str| comment.strip_prefix('v')?.split_once(':')?.0.parse().ok();
        let versions: Vec<u32> = rules.iter().filter_map(|rule| version(&rule.comment)).collect();
        if versions.iter().any(|found| *found > VERSION) {
            return Err(Error::Newer(format!("nftables table {table}")));
        }
        let expected = layout::chains().iter().map(|chain| chain.rules.len()).sum();
        let blockers = Blockers::find(nftables, table)?;
        Ok(Self {
            generation,
            exists: nftables.has_table(table)?,
            intact: versions == vec![VERSION; expected],
            elements: HashMap::new(),
            blockers,
        })
    }

    /// Reads those of the sets that it lacks.
    pub(super) fn read(
        &mut self,
        nftables: &mut Nftables,
        table: &Table,
        sets: &[Set],
    ) -> Result<(), Error> {
        for set in sets {
            if !self.elements.contains_key(set.name) {
                let elements = nftables.elements(table, set.name)?.into_iter();
                self.elements.insert(set.name, elements.map(|it| (it.key.clone(), it)).collect());
            }
        }
        Ok(())
    }
}

/// A transaction being planned. Reading it shows the changes so far.
pub(crate) struct Edit<'a> {
    table: &'a Table,
    nftables: &'a mut Nftables,
    view: View,
    batch: Batch,
    /// Something changed that the copy does not follow.
    reshaped: bool,
}

impl<'a> Edit<'a> {
    pub(super) fn new(table: &'a Table, nftables: &'a mut Nftables, view: View) -> Self {
        Self { table, nftables, view, batch: Batch::default(), reshaped: false }
    }

    /// False if the ruleset has changed since the view. Otherwise the view is `kept`, if it is
    /// still true.
    pub(super) fn commit(self, kept: &mut Option<View>) -> Result<bool, Error> {
        let Self { nftables, view, batch, reshaped, .. } = self;
        let Some(generation) = nftables.commit(batch, view.generation)? else { return Ok(false) };
        *kept = (!reshaped).then_some(View { generation, ..view });
        Ok(true)
    }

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
            None => Ok(self.nftables.has_element(self.table, set.name, key)?),
        }
    }

    /// Adds an element unless its key is there, and first whatever is missing of the table.
    pub(crate) fn add(&mut self, set: Set, element: Element) {
        self.install();
        if self.get(set, &element.key).is_none() {
            self.batch.add_element(self.table, set.name, &element);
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
            self.batch.delete_element(self.table, set.name, &element.key);
        }
        removed
    }

    /// A link that has an [owner](crate::names::owner) leaves the set with that attachment.
    pub(crate) fn add_link(&mut self, set: Set, name: &str, owner: Option<&str>) {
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
            self.add_link(set, name, None);
        }
    }

    fn install(&mut self) {
        if std::mem::replace(&mut self.view.intact, true) {
            return;
        }
        self.reshaped = true;
        layout::install(self.table, &mut self.batch);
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
            self.batch.delete_table(self.table);
        }
    }
}
