//! Changes to the nftables ruleset.
//!
//! A copy of what matters is kept, and read afresh only when someone else has made a change. Each
//! transaction is conditional on the copy being current, so processes need no lock between them.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};

use netlink::Family;
use netlink::nft::{
    Batch, Element, Expression, ForwardChain, Generation, InstalledRule, Nftables, Set, Table,
};

use super::layout::{self, ACCEPT_MARK, VERSION};
use crate::Error;

const ATTEMPTS: usize = 200;
const NAME_LENGTH: usize = 16;

pub(crate) struct Rules {
    table: Table,
    /// The comment on the one rule that goes into iptables' chains.
    pub(crate) tag: String,
    connection: Mutex<Option<(Nftables, Option<View>)>>,
}

struct View {
    generation: Generation,
    exists: bool,
    intact: bool,
    elements: HashMap<&'static str, HashMap<Vec<u8>, Element>>,
    /// iptables' FORWARD chains, with the handles of our rule in each.
    iptables: Vec<(ForwardChain, Vec<u64>)>,
    /// Other owners' chains that drop what they do not know.
    blockers: Vec<ForwardChain>,
}

impl Rules {
    pub(super) fn new(name: &str) -> Self {
        Self {
            table: Table { family: None, name: name.to_owned() },
            tag: format!("{name}: accepted by table inet {name}"),
            connection: Mutex::default(),
        }
    }

    /// Makes the changes that `plan` asks for, in one transaction. It may be run more than once.
    pub(crate) fn edit<T>(
        &self,
        mut plan: impl FnMut(&mut Edit) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let (nftables, kept) = match &mut *connection {
            Some(open) => open,
            closed => closed.insert((Nftables::open()?, None)),
        };
        for _ in 0..ATTEMPTS {
            let generation = nftables.generation()?;
            let Some(view) = kept.take().filter(|view| view.generation == generation) else {
                // The next round checks that nothing changed while this was read.
                *kept = Some(self.survey(nftables, generation)?);
                continue;
            };
            let mut edit = Edit { rules: self, view, batch: Batch::default(), reshaped: false };
            let outcome = plan(&mut edit)?;
            if let Some(generation) = nftables.commit(edit.batch, generation)? {
                *kept = (!edit.reshaped).then_some(View { generation, ..edit.view });
                return Ok(outcome);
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
        let mut view = View {
            generation,
            exists: nftables.has_table(&self.table)?,
            intact: versions == vec![VERSION; expected],
            elements: HashMap::new(),
            iptables: Vec::new(),
            blockers: Vec::new(),
        };
        for set in layout::sets() {
            let elements = nftables.elements(&self.table, set.name)?.into_iter();
            view.elements.insert(set.name, elements.map(|it| (it.key.clone(), it)).collect());
        }
        for chain in nftables.forward_chains()?.into_iter().filter(|it| it.table != self.table) {
            let rules = nftables.rules(&chain.table, Some(&chain.name))?;
            if chain.table.family.is_some()
                && chain.table.name == "filter"
                && chain.name == "FORWARD"
            {
                let ours = rules.iter().filter(|rule| rule.comment == self.tag);
                view.iptables.push((chain, ours.map(|rule| rule.handle).collect()));
            } else if blocks(&chain, &rules) {
                view.blockers.push(chain);
            }
        }
        Ok(view)
    }
}

/// A transaction being planned. Reading it shows the changes so far.
pub(crate) struct Edit<'a> {
    rules: &'a Rules,
    view: View,
    batch: Batch,
    /// More than elements changed, which the copy does not follow.
    reshaped: bool,
}

impl Edit<'_> {
    pub(crate) fn elements(&self, set: Set) -> impl Iterator<Item = &Element> {
        self.view.elements.get(set.name).into_iter().flat_map(HashMap::values)
    }

    pub(crate) fn get(&self, set: Set, key: &[u8]) -> Option<&Element> {
        self.view.elements.get(set.name)?.get(key)
    }

    /// Adds an element unless its key is there, and first whatever is missing of the table.
    pub(crate) fn add(&mut self, set: Set, element: Element) {
        self.install();
        if self.get(set, &element.key).is_none() {
            self.batch.add_element(&self.rules.table, set.name, &element);
            self.view.elements.entry(set.name).or_default().insert(element.key.clone(), element);
        }
    }

    /// Removes the elements that `doomed` picks, and gives them.
    pub(crate) fn remove(&mut self, set: Set, doomed: impl Fn(&Element) -> bool) -> Vec<Element> {
        let elements = self.view.elements.entry(set.name).or_default();
        let removed: Vec<_> = elements.extract_if(|_, it| doomed(it)).map(|(_, it)| it).collect();
        for element in &removed {
            self.batch.delete_element(&self.rules.table, set.name, &element.key);
        }
        removed
    }

    pub(crate) fn add_link(&mut self, set: Set, name: &str) {
        let mut padded = name.as_bytes().to_vec();
        padded.resize(NAME_LENGTH, 0);
        self.add(set, Element { key: padded.repeat(2), value: Vec::new(), comment: String::new() });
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
        let (table, batch) = (&self.rules.table, &mut self.batch);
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

    /// Puts our one rule into iptables' FORWARD chain, if there is such a chain. It matches only a
    /// mark: iptables cannot list a table that has a native conntrack match.
    pub(crate) fn pass_iptables(&mut self, family: Family) {
        let rule = [Expression::Marked(ACCEPT_MARK), Expression::Count, Expression::Accept];
        for (chain, ours) in &self.view.iptables {
            if chain.table.family == Some(family) && ours.is_empty() {
                self.batch.prepend_rule(&chain.table, &chain.name, &rule, &self.rules.tag);
                self.reshaped = true;
            }
        }
    }

    pub(crate) fn blockers(&self) -> &[ForwardChain] {
        &self.view.blockers
    }

    /// Removes the table, and our rule from iptables' chains.
    pub(super) fn uninstall(&mut self) {
        self.reshaped = true;
        if self.view.exists {
            self.batch.delete_table(&self.rules.table);
        }
        for (chain, ours) in &self.view.iptables {
            for handle in ours {
                self.batch.delete_rule(&chain.table, &chain.name, *handle);
            }
        }
    }
}

/// Whether a packet with our mark meets a blanket refusal before a rule that accepts the mark.
fn blocks(chain: &ForwardChain, rules: &[InstalledRule]) -> bool {
    let decides =
        |rule: &&InstalledRule| rule.refuses_all || rule.accepts_mark == Some(ACCEPT_MARK);
    rules.iter().find(decides).map_or(chain.policy_drops, |rule| rule.refuses_all)
}

fn link_name(element: &Element) -> String {
    let name = element.key.split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(name).into_owned()
}
