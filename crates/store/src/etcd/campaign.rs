//! Which server leads: each keeps a key under a lease, and the oldest key's wins.
//!
//! The oldest stays so until it goes, so a commit need only test that its writer's key is there.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::client::Client;
use super::messages::{Compare, Entry, Grant, KeepAlive, Range, Revoke, Step, Txn};
use super::records::{Etcd, read_record};
use super::{Error, Settings};

/// How long a silent leader keeps its place. etcd may grant more.
const LEASE_SECONDS: i64 = 3;
/// Short enough that another member can be tried before the lease runs out.
const PATIENCE: Duration = Duration::from_secs(1);
const FORMAT: u32 = 1;

/// How long a server is sure of its place in the queue.
#[derive(Clone, Default)]
pub struct Tenure(Arc<Mutex<Option<Instant>>>);

impl Tenure {
    pub fn is_held(&self) -> bool {
        let end = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        end.is_some_and(|end| Instant::now() < end)
    }

    fn set(&self, end: Option<Instant>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = end;
    }
}

#[derive(Serialize, Deserialize)]
struct Candidate<T> {
    version: u32,
    /// The same for each run of one server.
    id: String,
    server: T,
}

#[derive(Clone)]
pub(super) struct Place {
    pub key: String,
    pub created: i64,
    pub tenure: Tenure,
    pub lease: i64,
}

pub struct Campaign {
    client: Client,
    id: String,
    /// What the others see of this server.
    candidate: String,
    place: Option<Place>,
    is_first: bool,
}

impl Campaign {
    /// Calls nobody yet. A place that an earlier run left under the same `id` will be given up.
    pub fn new(settings: Settings, id: &str, server: &impl Serialize) -> Result<Self, Error> {
        let candidate = Candidate { version: FORMAT, id: id.to_owned(), server };
        let candidate = serde_json::json!(candidate).to_string();
        let client = Client::new(Arc::new(settings), 0)?;
        Ok(Self { client, id: id.to_owned(), candidate, place: None, is_first: false })
    }

    /// Takes or keeps a place, and gives every living server, with the leader first. Call it
    /// several times a second.
    pub fn renew<T: DeserializeOwned>(&mut self) -> Result<Vec<T>, Error> {
        let asked = Instant::now();
        let kept = match &self.place {
            // A tenure that has run out is never revived: its holder may have seen that it did.
            Some(place) if place.tenure.is_held() => {
                self.client.call(&KeepAlive { lease: place.lease }, PATIENCE)?.seconds
            }
            _ => 0,
        };
        let seconds = if kept > 0 { kept } else { self.enter()? };
        // Unlike a renewal, this needs a quorum.
        let queue = self.queue()?;
        let is_ours = |entry: &Entry| self.place.as_ref().is_some_and(|it| it.lease == entry.lease);
        self.is_first = queue.first().is_some_and(is_ours);
        if let Some(place) = self.place.as_ref().filter(|it| kept <= 0 || it.tenure.is_held()) {
            let end = asked + Duration::from_secs(seconds.cast_unsigned());
            place.tenure.set(queue.iter().any(is_ours).then_some(end));
        }
        queue.iter().map(|entry| Ok(read::<T>(entry)?.server)).collect()
    }

    /// Whether etcd has answered within the last lease.
    pub fn has_place(&self) -> bool {
        self.place.as_ref().is_some_and(|place| place.tenure.is_held())
    }

    /// `Some` while this server leads.
    pub fn tenure(&self) -> Option<Tenure> {
        self.lead().map(|place| place.tenure.clone())
    }

    /// The store of the present term. `format` is the version of the caller's records.
    pub fn open(&self, format: u32) -> Result<Etcd, crate::Error> {
        Etcd::open(self.client.another()?, self.lead().ok_or(Error::Deposed)?.clone(), format)
    }

    /// One record, for a server that does not lead.
    pub fn read(&mut self, key: &str) -> Result<Option<String>, Error> {
        read_record(&mut self.client, key, PATIENCE)
    }

    /// Lets the next server lead at once. If etcd cannot be told, the lease runs out by itself.
    pub fn resign(&mut self) {
        if let Some(place) = self.place.take() {
            place.tenure.set(None);
            let _ = self.client.call(&Revoke { lease: place.lease }, PATIENCE);
        }
    }

    /// Ends the lease of the leader, if it is one that `is_dead`. A mistake is safe, as any loss of
    /// a lease is.
    pub fn depose<T: DeserializeOwned>(
        &mut self,
        is_dead: impl Fn(T) -> bool,
    ) -> Result<(), Error> {
        match self.queue()?.first() {
            Some(leader) if is_dead(read(leader)?.server) => {
                self.client.call(&Revoke { lease: leader.lease }, PATIENCE)
            }
            _ => Ok(()),
        }
    }

    fn lead(&self) -> Option<&Place> {
        self.place.as_ref().filter(|place| self.is_first && place.tenure.is_held())
    }

    /// Gives the seconds of the new lease.
    fn enter(&mut self) -> Result<i64, Error> {
        self.place.take().iter().for_each(|old| old.tenure.set(None));
        for entry in self.queue()? {
            if read::<serde_json::Value>(&entry)?.id == self.id {
                // It may have run out meanwhile.
                let _ = self.client.call(&Revoke { lease: entry.lease }, PATIENCE);
            }
        }
        let lease = self.client.call(&Grant { seconds: LEASE_SECONDS }, PATIENCE)?;
        let key = self.client.key(&format!("servers/{:016x}", lease.id));
        let join = Txn {
            when: vec![Compare::created_at(&key, 0)],
            then: vec![Step::put(&key, &self.candidate, lease.id)],
            otherwise: vec![Step::get(&key)],
        };
        let joined = self.client.call(&join, PATIENCE)?;
        let created = joined.entry(0).map_or(joined.header.revision, |entry| entry.created);
        self.place = Some(Place { key, created, tenure: Tenure::default(), lease: lease.id });
        Ok(lease.seconds)
    }

    fn queue(&mut self) -> Result<Vec<Entry>, Error> {
        let all = Range::below(&self.client.key("servers/"));
        let mut entries = self.client.call(&all, PATIENCE)?.entries;
        entries.sort_by_key(|entry| entry.created);
        Ok(entries)
    }
}

fn read<T: DeserializeOwned>(entry: &Entry) -> Result<Candidate<T>, Error> {
    let foreign = |_| Error::Foreign(String::from_utf8_lossy(&entry.key).into_owned());
    serde_json::from_slice(&entry.value).map_err(foreign)
}
