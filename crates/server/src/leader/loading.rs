//! From the store to the state in memory.

use std::sync::mpsc;
use std::thread;

use model::Timestamp;
use store::{Records, Store};

use crate::record::Change;
use crate::state::State;
use crate::{Error, KEY_RECORD};

/// With the store's key, if it is in the store.
pub(super) fn read(
    store: &mut dyn Store,
    events: Option<usize>,
) -> Result<(State, Option<String>), Error> {
    let mut state = State { index: store.index(), started: Timestamp::now(), ..State::default() };
    state.events.keep(events);
    // A deletion leaves no record, so anything may have changed as late as the last commit.
    let changed = &mut state.changed;
    [changed.jobs, changed.allocations, changed.evaluations, changed.nodes] = [state.index; 4];
    changed.access = state.index;
    changed.partitions = state.index;
    changed.intentions = state.index;
    changed.variables = state.index;
    changed.deployments = state.index;
    changed.catalog = state.index;
    changed.keys = state.index;

    let (place, mut key_record) = (store.place(), None);
    let (pages, inbox) = mpsc::sync_channel::<Records>(1);
    // One page is fetched while the last is taken in, since nothing is answered meanwhile.
    thread::scope(|scope| {
        let fetch = move || store.read(&mut |page| drop(pages.send(page)));
        let fetching = thread::Builder::new().spawn_scoped(scope, fetch).map_err(Error::Thread)?;
        for (key, value) in inbox.into_iter().flatten() {
            if key == KEY_RECORD {
                key_record = Some(value);
                continue;
            }
            let unreadable = |cause| Error::Record { place: place.clone(), key, cause };
            state.apply(Change::Put(serde_json::from_str(&value).map_err(unreadable)?));
        }
        fetching.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok((state, key_record))
    })
}
