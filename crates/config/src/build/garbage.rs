//! The keys that say when what is over is removed.

use std::time::Duration;

use model::{Keep, Retention};

use super::Reader;
use super::values::duration;
use crate::Garbage;

const MINUTE: Duration = Duration::from_secs(60);

/// Unless a threshold is set, so that a burst of batch work cannot fill the server's memory.
const MOST_KEPT: usize = 1000;

const MOST_EVENTS: u64 = 100_000;

pub(super) fn retention(reader: &mut Reader) -> Retention {
    let interval = reader.parse("server.job_gc_interval", interval).unwrap_or(5 * MINUTE);
    let expired_tokens = reader.parse("server.acl_token_gc_threshold", duration);
    let nodes = reader.parse("server.node_gc_threshold", duration).unwrap_or(24 * 60 * MINUTE);
    let events = events(reader);
    let mut keep = |key, hours: u32| match reader.parse(key, duration) {
        Some(age) => Keep { age, most: usize::MAX },
        None => Keep { age: hours * 60 * MINUTE, most: MOST_KEPT },
    };
    Retention {
        interval,
        expired_tokens: expired_tokens.unwrap_or(60 * MINUTE),
        nodes,
        jobs: keep("server.job_gc_threshold", 4),
        evaluations: keep("server.eval_gc_threshold", 1),
        batch_evaluations: keep("server.batch_eval_gc_threshold", 24),
        events,
    }
}

fn events(reader: &mut Reader) -> Option<usize> {
    let key = "server.event_buffer_size";
    let size = reader.merged.limit(key).unwrap_or(100);
    if size > MOST_EVENTS {
        reader.reject(key, &format!("{size} is more than the limit of {MOST_EVENTS}"), None);
    }
    size.try_into()
        .ok()
        .filter(|_| reader.merged.switch("server.enable_event_broker") != Some(false))
}

pub(super) fn of_client(reader: &mut Reader) -> Garbage {
    let max_allocs = reader.merged.limit("client.gc_max_allocs").unwrap_or(50);
    Garbage {
        interval: reader.parse("client.gc_interval", interval).unwrap_or(MINUTE),
        max_allocs: max_allocs.try_into().unwrap_or(usize::MAX),
        disk_percent: percent(reader, "client.gc_disk_usage_threshold").unwrap_or(80),
        inode_percent: percent(reader, "client.gc_inode_usage_threshold").unwrap_or(70),
    }
}

fn interval(text: &str) -> Result<Duration, String> {
    let long_enough = Some(duration(text)?).filter(|found| *found >= Duration::from_millis(100));
    long_enough.ok_or_else(|| format!("{text:?} is less than 100ms"))
}

fn percent(reader: &mut Reader, key: &str) -> Option<u64> {
    let number = reader.merged.limit(key)?;
    if number > 100 {
        reader.reject(key, &format!("{number} is not a percentage from 0 to 100"), None);
    }
    Some(number)
}
