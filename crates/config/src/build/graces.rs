//! The keys that say how long a node may be out of touch.

use std::time::Duration;

use model::Graces;

use super::{Reader, values};

/// Nomad's 10 s count from the end of a heartbeat's own 10 s.
const HEARTBEAT: Duration = Duration::from_secs(20);
const FAILOVER: Duration = Duration::from_secs(300);

pub(super) fn graces(reader: &mut Reader) -> Graces {
    let mut read = |key| reader.parse(key, values::duration);
    Graces {
        heartbeat: read("server.heartbeat_grace").unwrap_or(HEARTBEAT),
        failover: read("server.failover_heartbeat_ttl").unwrap_or(FAILOVER),
    }
}
