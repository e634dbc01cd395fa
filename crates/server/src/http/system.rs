//! `/v1/system`.

use model::Retention;

use super::Failure;
use super::query::Query;

pub(super) async fn collect(query: Query) -> Result<(), Failure> {
    query.on_leader(|leader| Ok(leader.collect(Retention::NOTHING)?)).await
}
