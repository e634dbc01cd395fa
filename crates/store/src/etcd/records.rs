//! The records in etcd, as one leader sees them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Error;
use super::campaign::Place;
use super::client::Client;
use super::messages::{Compact, Compare, Entry, Range, Step, Txn, end_of};
use crate::batch::{Operation, check_size, pack};
use crate::{Records, Store};

const WRITE_PATIENCE: Duration = Duration::from_secs(2);
const READ_PATIENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(50);
const PAGE: i64 = 10_000;
/// History is kept for between one and two of whichever comes first.
const COMMITS_PER_COMPACTION: u64 = 1000;
const BYTES_PER_COMPACTION: usize = 64 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Head {
    format: u32,
    index: u64,
    /// A restore fills the next, and then changes this, so that it happens whole or not at all.
    generation: u64,
    /// Of any kind, so that none can take effect twice.
    writes: u64,
    /// The lease of the server that made the last, for whoever audits the history.
    writer: i64,
}

impl Head {
    fn of(entry: &Entry) -> Result<Self, Error> {
        let foreign = |_| Error::Foreign(String::from_utf8_lossy(&entry.key).into_owned());
        serde_json::from_slice(&entry.value).map_err(foreign)
    }

    fn text(self) -> String {
        serde_json::json!(self).to_string()
    }

    fn folder(self, client: &Client) -> String {
        client.key(&format!("records/{}/", self.generation))
    }
}

pub struct Etcd {
    client: Client,
    place: Place,
    head: Head,
    /// As it is stored, which each commit compares.
    head_text: Vec<u8>,
    /// The revision up to which history goes next, and the bytes written since.
    compaction: (i64, usize),
}

impl Etcd {
    pub(super) fn open(
        mut client: Client,
        place: Place,
        format: u32,
    ) -> Result<Self, crate::Error> {
        let (key, new) = (
            client.key("head"),
            Head { format, index: 0, generation: 0, writes: 0, writer: place.lease },
        );
        let found = client.call(
            &Txn {
                when: vec![Compare::created_at(&key, 0)],
                then: vec![Step::put(&key, &new.text(), 0)],
                otherwise: vec![Step::get(&key)],
            },
            WRITE_PATIENCE,
        )?;
        let head = found.entry(0).map_or(Ok(new), Head::of)?;
        let head_text = found.entry(0).map_or(new.text().into(), |entry| entry.value.clone());
        let store = Self { client, place, head, head_text, compaction: (found.header.revision, 0) };
        if head.format > format {
            let (place, found) = (store.place(), head.format);
            return Err(crate::Error::Newer { place, found, known: format });
        }
        Ok(store)
    }

    /// Takes `steps` and moves to `next`, if this server still leads. Gives the revision.
    fn write(&mut self, mut steps: Vec<Step>, next: Head) -> Result<i64, Error> {
        let next = Head { writes: self.head.writes + 1, writer: self.place.lease, ..next };
        let (key, text) = (self.client.key("head"), next.text());
        steps.push(Step::put(&key, &text, 0));
        let Place { key: ours, created, tenure, .. } = &self.place;
        let fenced = Txn {
            when: vec![Compare::created_at(ours, *created), Compare::holds(&key, &*self.head_text)],
            then: steps,
            otherwise: vec![Step::get(ours), Step::get(&key)],
        };
        let started = Instant::now();
        let answer = loop {
            match self.client.call(&fenced, WRITE_PATIENCE) {
                Ok(answer) => break answer,
                Err(Error::Unreachable(_))
                    if tenure.is_held() && started.elapsed() < READ_PATIENCE =>
                {
                    std::thread::sleep(RETRY);
                }
                Err(error @ Error::Unreachable(_)) => return Err(Error::Unsure(error.to_string())),
                Err(refusal) => {
                    let revision = self.revision_despite(refusal, &text)?;
                    (self.head, self.head_text) = (next, text.into());
                    return Ok(revision);
                }
            }
        };
        if !answer.succeeded {
            let head = answer.entry(1).map(|entry| entry.value.as_slice());
            match (answer.entry(0), head) {
                // Only this server can have written it, in an attempt whose answer was lost.
                (Some(_), Some(head)) if head == text.as_bytes() => {}
                (_, Some(head)) if head == self.head_text => return Err(Error::Deposed),
                _ => return Err(Error::Unsure("this server no longer leads".into())),
            }
        }
        (self.head, self.head_text) = (next, text.into());
        Ok(answer.header.revision)
    }

    /// Of the write that would have made `head`. A refusal does not prove that it was not made: an
    /// earlier attempt's answer may have been lost, and a full etcd can refuse what it has applied.
    fn revision_despite(&mut self, refusal: Error, head: &str) -> Result<i64, Error> {
        let found = self.client.call(&Range::one(&self.client.key("head")), WRITE_PATIENCE).ok();
        match found.as_ref().and_then(|it| Some((&it.entries.first()?.value, it.header.revision))) {
            Some((stored, revision)) if stored == head.as_bytes() => Ok(revision),
            Some((stored, _)) if *stored == self.head_text => Err(refusal),
            _ => Err(Error::Unsure(refusal.to_string())),
        }
    }

    fn steps(&self, operations: &[Operation], head: Head) -> Vec<Step> {
        let folder = head.folder(&self.client);
        // etcd refuses a transaction that names a key twice.
        let last: BTreeMap<_, _> = operations.iter().map(|it| (&it.key, &it.value)).collect();
        let step = |(key, value): (&String, &Option<String>)| match value {
            Some(value) => Step::put(&format!("{folder}{key}"), value, 0),
            None => Step::delete(format!("{folder}{key}"), ""),
        };
        last.into_iter().map(step).collect()
    }

    /// Deletes every generation but that of `head`.
    fn clear_all_but(&self, head: Head) -> Vec<Step> {
        let (all, kept) = (self.client.key("records/"), head.folder(&self.client));
        vec![Step::delete(end_of(&kept), end_of(&all)), Step::delete(all, kept)]
    }

    fn compact(&mut self, revision: i64, bytes: usize) {
        self.compaction.1 += bytes;
        let (earlier, written) = self.compaction;
        if written < BYTES_PER_COMPACTION && !self.head.index.is_multiple_of(COMMITS_PER_COMPACTION)
        {
            return;
        }
        self.compaction = (revision, 0);
        match self.client.call(&Compact { revision: earlier }, WRITE_PATIENCE) {
            Err(Error::Refused(why)) if why.contains("has been compacted") => {}
            Err(error) => tracing::warn!("cannot compact etcd's history: {error}"),
            Ok(()) => {}
        }
    }
}

impl Store for Etcd {
    fn place(&self) -> String {
        format!("etcd's {}", self.client.key(""))
    }

    fn index(&self) -> u64 {
        self.head.index
    }

    fn read(&mut self, take: &mut dyn FnMut(Records)) -> Result<(), crate::Error> {
        let head = self.client.call(&Range::one(&self.client.key("head")), READ_PATIENCE)?;
        if head.entries.first().is_none_or(|entry| entry.value != self.head_text) {
            return Err(Error::Deposed.into());
        }
        let folder = self.head.folder(&self.client);
        let mut page =
            Range { limit: PAGE, revision: head.header.revision, ..Range::below(&folder) };
        loop {
            let mut records = Records::new();
            let found = self.client.call(&page, READ_PATIENCE)?;
            let next = found.entries.last().map(|last| [&last.key[..], &[0]].concat());
            for Entry { key, value, .. } in found.entries {
                let key = String::from_utf8_lossy(key.get(folder.len()..).unwrap_or_default());
                let value = String::from_utf8(value);
                let value = value.map_err(|_| Error::Foreign(format!("{folder}{key}")))?;
                records.push((key.into_owned(), value));
            }
            take(records);
            match next.filter(|_| found.more) {
                Some(next) => page.key = next,
                None => return Ok(()),
            }
        }
    }

    fn commit(&mut self, operations: &[Operation]) -> Result<(), crate::Error> {
        check_size(operations)?;
        let next = Head { index: self.head.index + 1, ..self.head };
        let revision = self.write(self.steps(operations, next), next)?;
        self.compact(revision, operations.iter().map(Operation::bytes).sum());
        Ok(())
    }

    fn replace(&mut self, records: Records, index: u64) -> Result<(), crate::Error> {
        let (now, next) =
            (self.head, Head { index, generation: self.head.generation + 1, ..self.head });
        self.write(self.clear_all_but(now), now)?;
        let operations: Vec<_> = records.into_iter().map(Operation::from).collect();
        let mut left = &operations[..];
        while !left.is_empty() {
            let batch = pack(left.iter().map(|operation| vec![operation.clone()])).concat();
            check_size(&batch)?;
            self.write(self.steps(&batch, next), now)?;
            left = &left[batch.len()..];
        }
        self.write(self.clear_all_but(next), next)?;
        Ok(())
    }
}

pub(super) fn read_record(
    client: &mut Client,
    key: &str,
    patience: Duration,
) -> Result<Option<String>, Error> {
    let found = client.call(&Range::one(&client.key("head")), patience)?;
    let Some(head) = found.entries.first().map(Head::of).transpose()? else { return Ok(None) };
    let key = format!("{}{key}", head.folder(client));
    let found =
        client.call(&Range { revision: found.header.revision, ..Range::one(&key) }, patience)?;
    Ok(found.entries.first().map(|entry| String::from_utf8_lossy(&entry.value).into_owned()))
}
