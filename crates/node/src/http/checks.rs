//! `GET /v1/client/allocation/:id/checks`.

use std::collections::BTreeMap;
use std::sync::Arc;

use api::view::CheckResult;
use axum::Json;
use axum::extract::{Path, State};

use super::{Failure, find};
use crate::Shared;

pub(super) async fn results(
    State(node): State<Arc<Shared>>,
    Path(id): Path<String>,
) -> Result<Json<BTreeMap<String, CheckResult>>, Failure> {
    let allocation = find(&node, &id).await?;
    let name = allocation.wanted.borrow().name();
    let mut results = BTreeMap::new();
    for service in &allocation.progress.borrow().status.services {
        let each = service.checks.iter().map(|check| CheckResult::new(&name, service, check));
        results.extend(each.map(|result| (result.id.clone(), result)));
    }
    Ok(Json(results))
}
