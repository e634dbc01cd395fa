//! One template: its last render, and a watch on all that it read.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use drivers::TaskFile;
use model::{Answer, Query, Question, Template, TemplateSource};
use template::{Outcome, Read};
use tokio::sync::watch;
use tokio::time::Instant;

use super::failure;
use super::ledger::Basis;
use super::site::Site;
use crate::answers::Asking;
use crate::blocking;

/// A template that names other files at each render, after the time say, never settles.
const MAX_ROUNDS: usize = 16;

pub(super) struct Slot {
    pub template: Arc<Template>,
    pub file: TaskFile,
    pub outcome: Outcome,
    /// What `outcome` came from. `None` before the first render.
    pub basis: Option<Basis>,
    pub folders: Vec<watch::Receiver<()>>,
    read: Read,
    asking: BTreeMap<Query, Asking>,
    /// Under `wait`: when the first and the last change came that are not yet written.
    changes: Option<[Instant; 2]>,
}

impl Slot {
    pub(super) fn new(template: &Template, site: &Site) -> Result<Self, String> {
        Ok(Self {
            template: Arc::new(template.clone()),
            file: site.destination(&template.destination)?,
            outcome: Outcome::Unanswered,
            basis: None,
            folders: Vec::new(),
            read: Read::default(),
            asking: BTreeMap::new(),
            changes: None,
        })
    }

    /// Only if what it read has changed; says whether it has.
    pub(super) async fn render(&mut self, site: &Arc<Site>) -> bool {
        // A folder may have been made, or replaced, since the last look.
        self.watch_folders(site);
        let (mut answers, mut basis) = self.look(site);
        if self.basis.as_ref() == Some(&basis) {
            return false;
        }
        for _ in 0..MAX_ROUNDS {
            let (template, there) = (self.template.clone(), site.clone());
            let (outcome, read) = blocking(move || render(&template, &there, answers)).await;
            self.outcome = outcome;
            // What is newly read was not watched yet, and may have changed meanwhile.
            if read == self.read {
                break;
            }
            self.watch(site, read);
            (answers, basis) = self.look(site);
        }
        self.basis = Some(basis);
        true
    }

    fn look(&self, site: &Site) -> (BTreeMap<Query, Arc<Answer>>, Basis) {
        let answered =
            self.asking.iter().filter_map(|(query, it)| Some((query.clone(), it.answer()?)));
        let answers: BTreeMap<_, _> = answered.collect();
        let stamp = |path| {
            let found = site.file(path).ok()?.metadata().ok()?;
            Some((found.ino(), found.len(), found.mtime(), found.mtime_nsec()))
        };
        let basis = Basis {
            answers: answers
                .iter()
                .map(|(query, it)| (query.clone(), it.without_secrets()))
                .collect(),
            files: self.read.files.iter().map(|path| (path.clone(), stamp(path))).collect(),
        };
        (answers, basis)
    }

    fn watch(&mut self, site: &Site, read: Read) {
        let ask = |query: &Query| {
            let question = Question { asker: site.asker.clone(), query: query.clone() };
            (query.clone(), site.node.answers.ask(question))
        };
        self.asking = read.queries.iter().map(ask).collect();
        self.read = read;
        self.watch_folders(site);
    }

    fn watch_folders(&mut self, site: &Site) {
        let watch = |path: &String| {
            let folder = site.file(path).ok()?.folder().ok()?;
            let watched = site.node.changes.watch(&linux::fs::path_of(&folder).join("."));
            watched.inspect_err(|why| tracing::warn!("cannot watch a template's file: {why}")).ok()
        };
        self.folders = self.read.files.iter().filter_map(watch).collect();
    }

    pub(super) fn is_constant(&self) -> bool {
        self.read == Read::default()
    }

    /// Whether an outcome that differs from the file may be written now.
    pub(super) fn has_waited(&mut self, is_new: bool) -> bool {
        let now = Instant::now();
        if is_new {
            self.changes = Some([self.changes.map_or(now, |[first, _]| first), now]);
        }
        let is_due = self.due().is_none_or(|due| due <= now);
        is_due && self.changes.take().is_some()
    }

    pub(super) fn stop_waiting(&mut self) {
        self.changes = None;
    }

    pub(super) fn due(&self) -> Option<Instant> {
        let (wait, [first, last]) = self.template.wait.zip(self.changes)?;
        Some((last + wait.min).min(first + wait.max))
    }

    pub(super) fn read_env(&self, text: &str) -> Result<BTreeMap<String, String>, String> {
        template::read_env(text)
            .map_err(|fault| failure(&self.template, &format!("in what it rendered, {fault}")))
    }
}

fn render(
    template: &Template,
    site: &Arc<Site>,
    answers: BTreeMap<Query, Arc<Answer>>,
) -> (Outcome, Read) {
    let Template { source, delimiters, error_on_missing_key, .. } = template;
    let text = match source {
        TemplateSource::Data(text) => Ok(text.clone()),
        TemplateSource::File(path) => {
            site.scope.resolve_strictly(path).and_then(|it| site.read(&it))
        }
    };
    match &text {
        Ok(text) => {
            let error_on_missing_key = *error_on_missing_key;
            let source = template::Source { text, delimiters, error_on_missing_key };
            template::render(source, site.inputs(answers))
        }
        Err(why) => (Outcome::Failed(format!("its source {why}")), Read::default()),
    }
}
