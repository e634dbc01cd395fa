//! Opens a websocket to the agent.

use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{WebSocketStream, client_async, tungstenite};
use tokio_util::either::Either;
use ureq::http::HeaderValue;

use super::{CONNECT_TIMEOUT, Client, Error, Route};

pub(crate) type Socket = WebSocketStream<Either<TcpStream, TlsStream<TcpStream>>>;

impl Client {
    /// It goes straight to the agent, through no proxy.
    pub(crate) async fn open_socket(&self, route: Route) -> Result<Socket, Error> {
        let open = async {
            let mut request = self.url(route).replacen("http", "ws", 1).into_client_request()?;
            if let Some(token) = &self.connection.token {
                request.headers_mut().insert("X-Nomad-Token", HeaderValue::from_str(token)?);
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
            let timed = tokio::time::timeout(CONNECT_TIMEOUT, connect).await;
            let stream = timed.map_err(std::io::Error::from)??;
            client_async(request, stream).await
        };
        match open.await {
            Ok((socket, _)) => Ok(socket),
            Err(tungstenite::Error::Http(answer)) => {
                let body = answer.body().as_deref().unwrap_or_default();
                let message = String::from_utf8_lossy(body).trim().to_owned();
                Err(Error::Refused { status: answer.status().as_u16(), message })
            }
            Err(tungstenite::Error::Io(cause)) => Err(self.unreachable(&cause)),
            Err(cause) => Err(self.unreachable(&std::io::Error::other(cause))),
        }
    }
}
