//! A task's templates: rendered before each run, and followed during it.

mod change;
mod ledger;
mod site;
mod slot;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use drivers::TaskFile;
use futures_util::future::select_all;
use model::{EventKind, Template};
use template::Outcome;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::event;
use super::task::Task;
use crate::blocking;
use ledger::{Basis, Ledger};
use site::Site;
use slot::Slot;

/// How long a task that has its files from an earlier run waits for fresher data.
const PATIENCE: Duration = Duration::from_secs(1);

/// A folder in which a task writes all the time must not keep the agent busy.
const FOLDER_PAUSE: Duration = Duration::from_millis(50);

struct Templates<'a> {
    task: &'a Task<'a>,
    site: Arc<Site>,
    slots: Vec<Slot>,
    ledger: Ledger,
    answers: watch::Receiver<()>,
}

impl Task<'_> {
    /// Returns once every file is in place.
    pub(super) async fn render_templates(&self) -> Result<(), String> {
        let Some(mut templates) = Templates::of(self)? else { return Ok(()) };
        let (dir, name) = (self.allocation.dir.clone(), self.name.clone());
        blocking(move || dir.create_task(&name)).await.map_err(|error| error.to_string())?;
        templates.prepare().await
    }

    /// Renders again when what was read changes. A fault leaves the last good file, and the task.
    pub(super) async fn follow_templates(&self) -> Infallible {
        match Templates::of(self) {
            Ok(Some(mut templates)) => templates.follow().await,
            Ok(None) => {}
            Err(cause) => self.note(&cause),
        }
        std::future::pending().await
    }

    /// What the files of its `env = true` templates say now.
    pub(super) fn template_env(&self) -> Result<BTreeMap<String, String>, String> {
        let Some(Templates { slots, .. }) = Templates::of(self)? else {
            return Ok(BTreeMap::new());
        };
        let mut env = BTreeMap::new();
        for slot in slots.iter().filter(|slot| slot.template.env) {
            let text = site::read_text(&slot.file).map_err(|why| failure(&slot.template, &why))?;
            env.extend(slot.read_env(&text)?);
        }
        Ok(env)
    }

    /// Unless it is the last thing that was said.
    fn note(&self, message: &str) {
        let event = event(EventKind::Template, message);
        if self.state().events.last().is_none_or(|last| last.message != event.message) {
            self.update(|task, _| task.record(event));
        }
    }
}

fn failure(template: &Template, why: &str) -> String {
    format!("Template {:?} failed: {why}", template.destination.raw())
}

impl<'a> Templates<'a> {
    fn of(task: &'a Task<'a>) -> Result<Option<Self>, String> {
        let spec = task.allocation.wanted.borrow().spec.clone();
        let Some(shape) = spec.replace.tasks.get(task.name).filter(|it| !it.templates.is_empty())
        else {
            return Ok(None);
        };
        let site = Arc::new(Site::new(task, &spec.replace, shape));
        let slot = |it: &Template| Slot::new(it, &site).map_err(|why| failure(it, &why));
        let slots = shape.templates.iter().map(slot).collect::<Result<_, _>>()?;
        let path = task.allocation.private_dir().join(format!("{}.templates", task.name));
        let ledger = Ledger::load(path, &site.node.boot_id);
        Ok(Some(Self { task, answers: site.node.answers.arrived.subscribe(), site, slots, ledger }))
    }

    async fn prepare(&mut self) -> Result<(), String> {
        let afresh = self.task.tuning().restart.render_templates;
        let slots = &self.slots;
        self.ledger.written.retain(|position, _| {
            !afresh && slots.get(*position).is_some_and(|slot| slot.file.metadata().is_ok())
        });
        let give_up = Instant::now() + PATIENCE;
        loop {
            let (mut missing, mut is_waiting) = (Vec::new(), false);
            for position in 0..self.slots.len() {
                let has_file = self.ledger.written.contains_key(&position);
                let slot = &mut self.slots[position];
                if has_file && slot.template.once {
                    continue;
                }
                slot.render(&self.site).await;
                match &slot.outcome {
                    Outcome::Text(_) => self.write(position, false)?,
                    Outcome::Unanswered => is_waiting |= !has_file || Instant::now() < give_up,
                    Outcome::Missing(_) | Outcome::Failed(_) if has_file => {}
                    Outcome::Missing(queries) => {
                        missing.extend(queries.iter().map(ToString::to_string));
                        is_waiting = true;
                    }
                    // It may read the file of an earlier one, which has yet to be written.
                    Outcome::Failed(_) if is_waiting => {}
                    Outcome::Failed(fault) => return Err(failure(&slot.template, fault)),
                }
            }
            if !is_waiting {
                self.ledger.owed.clear();
                return self.ledger.save();
            }
            missing.sort();
            missing.dedup();
            if !missing.is_empty() {
                self.task.note(&format!("Missing: {}", missing.join(", ")));
            } else if Instant::now() >= give_up {
                self.task.note("Waiting for the server to send what the templates read");
            }
            self.news(Some(give_up).filter(|time| *time > Instant::now())).await;
        }
    }

    /// Returns if nothing can ever change.
    async fn follow(&mut self) {
        let mut act_at = None;
        loop {
            for position in 0..self.slots.len() {
                if !self.slots[position].template.once
                    && let Err(cause) = self.refresh(position).await
                {
                    self.task.note(&cause);
                }
            }
            if act_at.is_none() && !self.ledger.owed.is_empty() {
                act_at = Some(Instant::now() + change::splay(self.owed()));
            }
            if act_at.take_if(|time| *time <= Instant::now()).is_some() {
                failpoint::reach(failpoint::Step::TemplateChanged);
                change::carry_out(self.task, &self.site, self.owed().cloned().collect()).await;
                self.ledger.owed.clear();
                self.ledger.save().unwrap_or_else(|cause| self.task.note(&cause));
            }
            let next = self.slots.iter().filter_map(Slot::due).chain(act_at).min();
            if next.is_none() && self.slots.iter().all(Slot::is_constant) {
                return;
            }
            self.news(next).await;
        }
    }

    async fn refresh(&mut self, position: usize) -> Result<(), String> {
        let slot = &mut self.slots[position];
        let is_new = slot.render(&self.site).await;
        match &slot.outcome {
            Outcome::Text(_) if slot.basis.as_ref() != self.ledger.written.get(&position) => {
                return if slot.has_waited(is_new) { self.write(position, true) } else { Ok(()) };
            }
            Outcome::Missing(queries) if is_new => {
                let missing: Vec<_> = queries.iter().map(ToString::to_string).collect();
                self.task.note(&format!("Missing: {}. The last file stays", missing.join(", ")));
            }
            Outcome::Failed(fault) if is_new => {
                self.task.note(&failure(&slot.template, &format!("{fault}. The last file stays")));
            }
            _ => {}
        }
        slot.stop_waiting();
        Ok(())
    }

    /// Only if what it read has changed, so that one which tells the time restarts nothing.
    fn write(&mut self, position: usize, task_runs: bool) -> Result<(), String> {
        let slot = &self.slots[position];
        let (Outcome::Text(text), Some(basis)) = (&slot.outcome, &slot.basis) else {
            return Ok(());
        };
        if self.ledger.written.get(&position) == Some(basis) {
            return Ok(());
        }
        let Template { env, perms, uid, gid, .. } = *slot.template;
        if env {
            slot.read_env(text)?;
        }
        if !task_runs || !slot.file.read(text.len()).is_ok_and(|old| old == text.as_bytes()) {
            // First, since once the file is written nothing else shows that the task has not seen it.
            let is_newly_owed = task_runs && self.ledger.owed.insert(position);
            let saved = if is_newly_owed { self.ledger.save() } else { Ok(()) };
            let is_mounted = self.site.mounted.contains(&slot.file);
            let put = if is_mounted { TaskFile::overwrite } else { TaskFile::replace };
            let replace = |()| {
                put(&slot.file, text.as_bytes(), perms, [uid, gid]).map_err(|it| it.to_string())
            };
            if let Err(why) = saved.and_then(replace) {
                self.ledger.owed.retain(|owed| !is_newly_owed || *owed != position);
                return Err(failure(&slot.template, &format!("cannot write it: {why}")));
            }
        }
        self.ledger.written.insert(position, Basis::clone(basis));
        if task_runs { self.ledger.save() } else { Ok(()) }
    }

    fn owed(&self) -> impl Iterator<Item = &Arc<Template>> {
        self.ledger.owed.iter().filter_map(|position| Some(&self.slots.get(*position)?.template))
    }

    /// Returns when an answer or a file may have changed, or at `deadline`.
    async fn news(&mut self, deadline: Option<Instant>) {
        let folders = self.slots.iter_mut().flat_map(|slot| &mut slot.folders);
        let folders: Vec<_> = folders.map(|folder| Box::pin(folder.changed())).collect();
        let has_folders = !folders.is_empty();
        tokio::select! {
            _ = self.answers.changed() => {}
            () = async { drop(select_all(folders).await) }, if has_folders => sleep(FOLDER_PAUSE).await,
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
        }
    }
}
