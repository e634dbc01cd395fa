//! Opens a websocket to the agent.

use std::io;

use axum::body::{Body, to_bytes};
use hyper::upgrade::Upgraded;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_util::either::Either;

use super::{CONNECT_TIMEOUT, Client, Error, MAX_REFUSAL_BYTES, Route};

pub(crate) type Socket = WebSocketStream<TokioIo<Upgraded>>;

enum Answer {
    Accepted(Upgraded),
    Refused(StatusCode, Vec<u8>),
}

impl Client {
    /// It goes straight to the agent, through no proxy.
    pub(crate) async fn open_socket(&self, route: Route) -> Result<Socket, Error> {
        let open = async {
            let url = self.url(route).replacen("http", "ws", 1);
            let mut request = url.into_client_request().map_err(io::Error::other)?;
            if let Some(token) = &self.connection.token {
                let token = token.parse().map_err(io::Error::other)?;
                request.headers_mut().insert("X-Nomad-Token", token);
            }
            let host = request.uri().host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
            let port =
                request.uri().port_u16().unwrap_or(if self.secure.is_some() { 443 } else { 80 });
            let connect = async {
                let plain = TcpStream::connect((host, port)).await?;
                plain.set_nodelay(true)?;
                let Some(secure) = self.secure.clone() else { return Ok(Either::Left(plain)) };
                TlsConnector::from(secure.config)
                    .connect(secure.name, plain)
                    .await
                    .map(Either::Right)
            };
            let stream = tokio::time::timeout(CONNECT_TIMEOUT, connect).await??;
            upgrade(request, stream).await.map_err(io::Error::other)
        };
        match open.await.map_err(|cause| self.unreachable(&cause))? {
            Answer::Accepted(stream) => {
                Ok(Socket::from_raw_socket(TokioIo::new(stream), Role::Client, None).await)
            }
            Answer::Refused(status, body) => Err(self.refusal(status.as_u16(), &body)),
        }
    }
}

/// tungstenite's own handshake keeps only as much of a refusal as came with the headers.
async fn upgrade(
    mut request: Request<()>,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<Answer, axum::BoxError> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    *request.uri_mut() = request.uri().path_and_query().cloned().ok_or("no path")?.into();
    let answer = sender.send_request(request.map(|()| Body::empty())).await?;
    let status = answer.status();
    if status == StatusCode::SWITCHING_PROTOCOLS {
        return Ok(Answer::Accepted(hyper::upgrade::on(answer).await?));
    }
    let body = to_bytes(Body::new(answer.into_body()), MAX_REFUSAL_BYTES.try_into()?).await?;
    Ok(Answer::Refused(status, body.into()))
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn a_refusal_that_comes_a_byte_at_a_time_is_read_whole() {
        let (ours, mut agent) = duplex(1);
        let refuse = async {
            let mut request = Vec::new();
            while !request.ends_with(b"\r\n\r\n") {
                request.push(agent.read_u8().await.unwrap());
            }
            assert!(request.starts_with(b"GET /v1/exec?tty=false HTTP/1.1\r\n"));
            let answer = b"HTTP/1.1 400 Bad Request\r\ncontent-length: 8\r\n\r\nno shell";
            agent.write_all(answer).await.unwrap();
        };
        let request = "ws://agent/v1/exec?tty=false".into_client_request().unwrap();
        let (answer, ()) = tokio::join!(upgrade(request, ours), refuse);
        let Ok(Answer::Refused(status, body)) = answer else { panic!("it was not refused") };
        assert_eq!((status.as_u16(), &*body), (400, &b"no shell"[..]));
    }
}
