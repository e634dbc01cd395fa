//! Snapshots of the store, and the list of servers.

use acl::Level::Read;
use api::view::{Member, Members};
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use tokio::task::spawn_blocking;

use super::Rule::{Management, Node, Open};
use super::query::{Query, index_headers};
use super::{Api, Failure, Rule, Table};
use crate::snapshot::{MAX_ARCHIVE_BYTES, Snapshot};

pub(super) const SNAPSHOT: &str = "/v1/operator/snapshot";

pub(super) fn routes() -> Table {
    Table::default()
        .get(SNAPSHOT, Rule::Snapshot, save)
        .put(SNAPSHOT, Management, restore)
        .get("/v1/agent/members", Node(Read), members)
        .get("/v1/status/peers", Open, peers)
}

async fn save(query: Query) -> Result<Response, Failure> {
    let snapshot = query.on_leader(|leader| Ok(leader.snapshot()?)).await?;
    let index = snapshot.index;
    let packed = spawn_blocking(|| snapshot.pack()).await.map_err(Failure::internal)?;
    let archive = packed.map_err(Failure::internal)?;
    let sum = format!("sha-256={}", BASE64_STANDARD.encode(digest(&SHA256, &archive)));
    Ok((index_headers(index), [("digest", sum)], archive).into_response())
}

async fn restore(query: Query, body: Body) -> Result<(), Failure> {
    let unfit = |why| Failure::bad_request(format!("nothing was restored: {why}"));
    let archive = axum::body::to_bytes(body, MAX_ARCHIVE_BYTES).await.map_err(|_| {
        unfit(format!("it broke off, or is over the limit of {} MiB", MAX_ARCHIVE_BYTES >> 20))
    })?;
    let unpacked = spawn_blocking(move || Snapshot::unpack(&archive)).await;
    let snapshot = unpacked.map_err(Failure::internal)?.map_err(unfit)?;
    query.on_leader(|leader| leader.restore(snapshot)).await
}

async fn members(State(api): State<Api>) -> Json<Members> {
    let identity = &api.identity;
    Json(Members {
        server_name: identity.name.clone(),
        server_region: identity.region.clone(),
        server_datacenter: identity.datacenter.clone(),
        members: identity.servers.borrow().iter().map(Member::from).collect(),
    })
}

async fn peers(State(api): State<Api>) -> Json<Vec<String>> {
    Json(api.identity.servers.borrow().iter().map(|server| server.address.clone()).collect())
}
