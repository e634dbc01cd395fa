//! Our nftables table: its rules, and its elements.

use std::collections::{BTreeSet, HashMap, HashSet};

use netlink::Family;
use netlink::nft::{Batch, Element, Likeness};

use super::{Findings, Pass, note};
use crate::host::blockers::Blockers;
use crate::host::changes::Record;
use crate::host::edit::Edit;
use crate::host::elements::{port_of, target_of};
use crate::host::{forwarding, input, layout};
use crate::portmap::VIA;
use crate::{Error, firewall};

impl Pass<'_> {
    pub(super) fn table(&mut self) -> Result<(), Error> {
        let rules = &self.host.rules;
        let mut blueprint = Batch::default();
        layout::install(&rules.table, &mut blueprint);
        let likeness = rules.edit_foreign(|it, _| Ok(it.compare(&rules.table, &blueprint)?))?;
        // Held to the end, so that the record of forwarding stays true.
        let mut changes = self.host.changes()?;
        let (mut found, blockers, likeness) = rules.edit(|edit| {
            let mut found = Findings::default();
            // It may have been deleted since the comparison.
            let likeness = if edit.has_table() { likeness } else { Likeness::Absent };
            if likeness == Likeness::Different {
                edit.reinstall();
            }
            self.remove_false_elements(edit, &mut found)?;
            self.add_missing_elements(edit, &mut found);
            close_other_routes(edit, &mut changes.record, &mut found);
            self.correct_host_ports(edit, &mut found);
            self.are_all_harmed |= likeness != Likeness::Same;
            if self.claims.correct_resolvers(edit) {
                self.are_all_harmed = true;
                note(&mut found.mended, "the bridge's port 53 did not lead to DNS".into(), []);
            }
            Ok((found, edit.blockers().clone(), likeness))
        })?;

        let users: Vec<_> =
            self.live.iter().filter(|(_, it)| !it.elements.is_empty()).map(|(id, _)| *id).collect();
        match likeness {
            // With no table, that its elements were missing goes without saying.
            Likeness::Absent if !found.mended.is_empty() => {
                self.mended(format!("nftables table {} had been deleted", rules.table), &users);
                found.mended.clear();
            }
            Likeness::Different => {
                self.mended(
                    format!("the rules in nftables table {} had been changed", rules.table),
                    &users,
                );
                self.false_ports
                    .extend(self.live.values().flat_map(|it| &it.udp_ports).map(|it| it.number));
            }
            Likeness::Absent | Likeness::Same => {}
        }
        self.findings.mended.append(&mut found.mended);
        self.findings.lasting.append(&mut found.lasting);
        self.name_blockers(&blockers);
        Ok(())
    }

    /// Those that no live workload can own, and those in our workloads' names that they never had.
    /// A mapping is made after its link and removed before it, whoever its owner is.
    fn remove_false_elements(
        &mut self,
        edit: &mut Edit,
        found: &mut Findings,
    ) -> Result<(), Error> {
        let owners: HashMap<_, _> =
            self.live.iter().map(|(id, it)| (&*it.owner, (*id, *it))).collect();
        for set in layout::attachment_sets() {
            let mut doomed = HashSet::new();
            for element in edit.elements(set) {
                let (owner, link) = element.comment.split_once(VIA).unzip();
                if let Some((id, claim)) = owner.and_then(|owner| owners.get(owner)) {
                    if claim.elements.iter().any(|it| it.0.name == set.name && it.1 == *element) {
                        continue;
                    }
                    let is_hairpin =
                        Family::BOTH.iter().any(|it| layout::no_hairpin(*it).name == set.name);
                    let text = if is_hairpin {
                        super::links::NO_HAIRPIN
                    } else {
                        "a port mapping had been changed"
                    };
                    note(&mut found.mended, text.into(), [*id]);
                } else if let Some(link) = link
                    && (!cni::is_interface_name(link)
                        || self.links.contains_key(link)
                        || self.routing.link(link)?.is_some())
                {
                    continue;
                } else {
                    note(
                        &mut found.mended,
                        "there were port mappings of no live workload".into(),
                        [],
                    );
                }
                doomed.insert(element.key.clone());
            }
            for element in edit.remove(set, |element| doomed.contains(&element.key)) {
                self.doubt_flows_of(&element);
            }
        }
        Ok(())
    }

    fn add_missing_elements(&mut self, edit: &mut Edit, found: &mut Findings) {
        let mut missing = Vec::new();
        for (id, claim) in &self.live {
            for (set, element) in &claim.elements {
                match edit.get(*set, &element.key) {
                    None => missing.push((*id, *set, element)),
                    Some(held) if held.value != element.value => {
                        let holder = held.comment.split(VIA).next().unwrap_or_default();
                        let text = format!(
                            "one of its ports has been taken by {holder}; stop that workload"
                        );
                        note(&mut found.lasting, text, [*id]);
                    }
                    Some(_) => {}
                }
            }
        }
        for (id, set, element) in missing {
            let text = match element.value.is_empty() {
                true => format!("an element of nftables set {} was missing", set.name),
                false => "a port mapping was missing".into(),
            };
            note(&mut found.mended, text, [id]);
            edit.add(set, element.clone());
            self.doubt_flows_of(element);
        }
    }

    fn correct_host_ports(&self, edit: &mut Edit, found: &mut Findings) {
        let ids = self.claims.host_ports.keys().filter(|_| edit.is_intact());
        let elements = |id| self.claims.host_port_elements(id).map(move |it| (id, it));
        let wanted: Vec<_> = ids.map(String::as_str).flat_map(elements).collect();
        let keys: HashSet<_> = wanted.iter().map(|(_, (_, it))| (&it.key, &it.comment)).collect();
        let ours = self.claims.host_port_owner("");
        let is_stale =
            |it: &Element| it.comment.starts_with(&ours) && !keys.contains(&(&it.key, &it.comment));
        for set in Family::BOTH.map(input::host_ports) {
            if !edit.remove(set, is_stale).is_empty() {
                note(
                    &mut found.mended,
                    "ports of no live workload were open to the bridge".into(),
                    [],
                );
            }
        }
        for (id, (set, element)) in &wanted {
            // With no container of ours, the table may just have been made for another agent's.
            if edit.get(*set, &element.key).is_none() && !self.live.is_empty() {
                note(&mut found.mended, "a host port was not open to the bridge".into(), [*id]);
            }
            edit.add(*set, element.clone());
        }
    }

    fn doubt_flows_of(&mut self, element: &Element) {
        let Some(target) = target_of(element) else { return };
        self.false_targets.push(target.ip());
        self.false_ports.extend(port_of(element));
    }

    fn name_blockers(&mut self, blockers: &Blockers) {
        let groups =
            self.grouped(|claim| claim.passages.iter().map(|it| (&claim.facing, it.family)));
        for ((facing, family), ids) in groups {
            let blockers = blockers.of(facing);
            for chain in
                blockers.iter().filter(|it| it.table.family().is_none_or(|it| it == family))
            {
                note(
                    &mut self.findings.lasting,
                    firewall::warning(chain, facing),
                    ids.iter().copied(),
                );
            }
        }
    }
}

/// Forwarding stays on after the last container has gone, so this is kept up even then.
fn close_other_routes(edit: &mut Edit, record: &mut Record, found: &mut Findings) {
    for family in Family::BOTH {
        let noted = forwarding::noted(record, family).as_ref();
        let closed: BTreeSet<_> = noted.map(|it| it.unrouted.clone()).unwrap_or_default();
        if !closed.is_subset(&edit.links(layout::unrouted(family))) {
            note(
                &mut found.mended,
                "the host had become a router between its other networks".into(),
                [],
            );
        }
        edit.set_links(layout::unrouted(family), &closed);
    }
}
