//! Answers what one node's templates ask, and again whenever an answer changes.

use std::collections::{BTreeMap, BTreeSet};

use model::{
    Answer, Asker, Index, Instance, Listing, NodeId, NodeListing, Query, Question, VariableId,
};

use crate::cipher::Cipher;
use crate::state::State;

/// Of one answer, as it is stored.
const MAX_KEYS_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(crate) struct Subscription {
    /// Each with the last answer that was sent, less its secrets.
    questions: BTreeMap<Question, Option<Answer>>,
    /// The commit as of which they are answered.
    answered: Option<Index>,
}

impl Subscription {
    pub(crate) fn replace(&mut self, questions: BTreeSet<Question>) {
        self.questions.retain(|question, _| questions.contains(question));
        for question in questions {
            self.questions.entry(question).or_default();
        }
        self.answered = None;
    }

    /// Whether there may be [`Self::news`].
    pub(crate) fn is_due(&self, state: &State) -> bool {
        !self.questions.is_empty() && Some(last_change(state)) > self.answered
    }

    /// A question for a task that the node is not to run gets no answer at all.
    pub(crate) fn news(
        &mut self,
        state: &State,
        cipher: &Cipher,
        node: NodeId,
    ) -> Vec<(Question, Answer)> {
        self.answered = Some(state.index);
        let mut news = Vec::new();
        for (question, sent) in &mut self.questions {
            let Some(readable) = readable_paths(state, node, &question.asker) else { continue };
            let answer = answer(state, cipher, question, &readable);
            let outline = Some(answer.without_secrets());
            if *sent != outline {
                *sent = outline;
                news.push((question.clone(), answer));
            }
        }
        news
    }
}

/// Of all that a query can be about.
pub(crate) fn last_change(state: &State) -> Index {
    let changed = &state.changed;
    changed.variables.max(changed.catalog).max(changed.nodes).max(changed.keys)
}

fn readable_paths(state: &State, node: NodeId, asker: &Asker) -> Option<[String; 4]> {
    let Asker { job, group, task } = asker;
    let mut open = state.allocations_of(job).filter(|allocation| {
        allocation.node_id == node && allocation.group == *group && allocation.is_assigned()
    });
    open.find_map(|allocation| {
        let job = &state.version_of(allocation)?.job;
        job.group(group)?.tasks.iter().find(|each| each.name == *task)?;
        Some(model::readable_paths(job, group, task))
    })
}

fn answer(state: &State, cipher: &Cipher, question: &Question, readable: &[String]) -> Answer {
    let namespace = &question.asker.job.namespace;
    let instances = || state.catalog.instances_seen_by(&question.asker.job);
    match &question.query {
        Query::Variable(id) if id.namespace != *namespace || !readable.contains(&id.path) => {
            let paths = readable.join(", ");
            Answer::Refused(format!("in its own namespace, this task may read only {paths}"))
        }
        Query::Variable(id) => {
            state.variables.get(id).map_or(Answer::Absent, |record| match cipher.open(record) {
                Ok(items) => Answer::Variable(record.header.clone(), items),
                Err(cause) => Answer::Refused(cause.to_string()),
            })
        }
        Query::Instances(outlook, name) => {
            let named = instances().filter(|it| it.service.name.eq_ignore_ascii_case(name));
            listings(state, named.filter(|it| outlook.sees(it)))
        }
        Query::InstancesOn(node) => {
            listings(state, instances().filter(|it| it.is_global() && it.node == *node))
        }
        Query::Services(outlook) => {
            Answer::Services(model::tags_by_name(instances().filter(|it| outlook.sees(it))))
        }
        Query::Nodes => {
            let mut nodes: Vec<NodeListing> =
                state.nodes.values().map(|it| (&it.node).into()).collect();
            nodes.sort_by(|a, b| a.name.cmp(&b.name));
            Answer::Nodes(nodes)
        }
        Query::Key(key) => Answer::Keys(state.keys.get(key).cloned().into_iter().collect()),
        Query::Keys(prefix) => {
            let size: usize =
                state.keys_under(prefix).map(|it| it.key.len() + it.value.len()).sum();
            if size > MAX_KEYS_BYTES {
                return Answer::Refused(format!(
                    "they take more than {} MiB",
                    MAX_KEYS_BYTES >> 20
                ));
            }
            Answer::Keys(state.keys_under(prefix).cloned().collect())
        }
        Query::Variables(prefix) => {
            let paths = readable.iter().filter(|path| path.starts_with(&prefix.path));
            let id =
                |path: &String| VariableId { namespace: namespace.clone(), path: path.clone() };
            let ids = paths.map(id).filter(|id| id.namespace == prefix.namespace);
            let found = ids.filter_map(|id| state.variables.get(&id));
            Answer::Variables(found.map(|record| record.header.clone()).collect())
        }
    }
}

fn listings<'a>(state: &State, wanted: impl Iterator<Item = &'a Instance>) -> Answer {
    let listing = |it: &Instance| Some(Listing::new(it, &state.nodes.get(&it.node)?.node));
    let mut found: Vec<_> = wanted.filter_map(listing).collect();
    found.sort_by(|a, b| (&a.node.name, &a.id).cmp(&(&b.node.name, &b.id)));
    Answer::Instances(found)
}
