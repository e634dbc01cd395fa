//! One HTTP request, streams and websockets included, over a connection between two agents.

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, copy_bidirectional};

pub trait Channel: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Channel for S {}

/// Answers until the other end hangs up, which is its own to report.
pub async fn serve(stream: impl Channel, router: Router) {
    let builder = hyper::server::conn::http1::Builder::new();
    let serving = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let _ = serving.with_upgrades().await;
}

/// Sends `request` on, and gives the answer as it comes. It is cut off once `abandoned` returns.
pub async fn pass(
    mut request: Request,
    stream: impl Channel,
    abandoned: impl Future<Output = ()> + Send + 'static,
) -> Result<Response, hyper::Error> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let near = hyper::upgrade::on(&mut request);
    let (hand_over, far) = tokio::sync::oneshot::channel::<hyper::upgrade::OnUpgrade>();
    let carry = async move {
        connection.with_upgrades().await.ok()?;
        let (near, far) = tokio::try_join!(near, far.await.ok()?).ok()?;
        copy_bidirectional(&mut TokioIo::new(near), &mut TokioIo::new(far)).await.ok()
    };
    tokio::spawn(async move {
        tokio::select! {
            biased;
            _ = carry => {}
            () = abandoned => {}
        }
    });
    let mut response = sender.send_request(request).await?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let _ = hand_over.send(hyper::upgrade::on(&mut response));
    }
    Ok(response.map(Body::new))
}
