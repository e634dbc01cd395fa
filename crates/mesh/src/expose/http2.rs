//! HTTP/2, which gRPC needs. Each stream's path is judged on its own.

use std::convert::Infallible;
use std::error::Error;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use http_body_util::{Either, Empty};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, client, server};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::{ANSWER_TIMEOUT, MAX_REQUEST_BYTES};
use crate::Exposed;
use crate::admission::Arrival;
use crate::inbound::connect;

const MAX_STREAMS: u32 = 4;

pub(super) async fn answer(paths: Arc<[Exposed]>, Arrival { socket, probation, .. }: Arrival) {
    let asked = Notify::new();
    let route = |request: Request<Incoming>| {
        let exposed = paths.iter().find(|it| it.path == request.uri().path());
        // A caller that asks only for other paths stays a stranger.
        exposed.inspect(|_| asked.notify_one());
        respond(exposed.map(|it| it.service), request)
    };
    let mut connection = pin!(
        server::conn::http2::Builder::new(TokioExecutor::new())
            .max_concurrent_streams(MAX_STREAMS)
            .max_header_list_size(MAX_REQUEST_BYTES)
            .initial_connection_window_size(MAX_REQUEST_BYTES)
            .max_send_buf_size(MAX_REQUEST_BYTES as usize)
            .serve_connection(TokioIo::new(socket), service_fn(route))
    );
    let has_asked = probation.during(async {
        tokio::select! {
            () = asked.notified() => true,
            _ = connection.as_mut() => false,
        }
    });
    if has_asked.await == Some(true) {
        // So that the caller takes its next request to a new connection, before this one is cut.
        connection.as_mut().graceful_shutdown();
        // The caller sees the failure, and anyone can cause one.
        let _ = timeout(ANSWER_TIMEOUT, connection).await;
    }
}

async fn respond(
    service: Option<SocketAddr>,
    request: Request<Incoming>,
) -> Result<Response<Either<Incoming, Empty<Bytes>>>, Infallible> {
    let status = match service {
        Some(service) => match pass_on(service, request).await {
            Ok(response) => return Ok(response.map(Either::Left)),
            Err(_) => StatusCode::SERVICE_UNAVAILABLE,
        },
        None => StatusCode::NOT_FOUND,
    };
    let mut refusal = Response::new(Either::Right(Empty::new()));
    *refusal.status_mut() = status;
    Ok(refusal)
}

async fn pass_on(
    service: SocketAddr,
    request: Request<Incoming>,
) -> Result<Response<Incoming>, Box<dyn Error + Send + Sync>> {
    let local = TokioIo::new(connect(service).await?);
    let mut builder = client::conn::http2::Builder::new(TokioExecutor::new());
    builder.initial_connection_window_size(MAX_REQUEST_BYTES);
    let (mut sender, connection) = builder.handshake(local).await?;
    // It ends when the response has been read or dropped.
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?)
}
