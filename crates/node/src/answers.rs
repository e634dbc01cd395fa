//! What this node's templates ask of the server, and its answers. They are kept only in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use model::{Answer, Question};
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Answers {
    entries: Mutex<BTreeMap<Question, Entry>>,
    /// Says that [`Answers::questions`] may have changed.
    pub asked: watch::Sender<()>,
    pub arrived: watch::Sender<()>,
}

#[derive(Default)]
struct Entry {
    askers: usize,
    answer: Option<Arc<Answer>>,
}

impl Answers {
    /// Forgets what nobody asks any more. Only now, since the server does not repeat an answer
    /// until it has been told that the question was dropped.
    pub(crate) fn questions(&self) -> BTreeSet<Question> {
        let mut entries = self.entries();
        entries.retain(|_, entry| entry.askers > 0);
        entries.keys().cloned().collect()
    }

    pub(crate) fn receive(&self, news: Vec<(Question, Answer)>) {
        let mut entries = self.entries();
        for (question, answer) in news {
            if let Some(entry) = entries.get_mut(&question) {
                entry.answer = Some(Arc::new(answer));
            }
        }
        self.arrived.send_replace(());
    }

    pub(crate) fn ask(self: &Arc<Self>, question: Question) -> Asking {
        let mut entries = self.entries();
        if !entries.contains_key(&question) {
            self.asked.send_replace(());
        }
        entries.entry(question.clone()).or_default().askers += 1;
        Asking { answers: self.clone(), question }
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<Question, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// While this is held, the answer to its question is kept up to date.
pub(crate) struct Asking {
    answers: Arc<Answers>,
    question: Question,
}

impl Asking {
    pub(crate) fn answer(&self) -> Option<Arc<Answer>> {
        self.answers.entries().get(&self.question)?.answer.clone()
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        if let Some(entry) = self.answers.entries().get_mut(&self.question) {
            entry.askers -= 1;
            if entry.askers == 0 {
                self.answers.asked.send_replace(());
            }
        }
    }
}
