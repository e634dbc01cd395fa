//! Copies between a service's socket and another proxy, each way on its own.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use rustix::net::sockopt;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::buffer::Buffer;

/// For what one end had sent before it stopped reading.
const LAST_WORDS: Duration = Duration::from_secs(30);
/// Before the kernel asks whether the other end of a quiet connection is still there.
const QUIET: Duration = Duration::from_secs(60);

enum Broken {
    Source,
    Sink,
}

pub(crate) fn tune(socket: &TcpStream) {
    // These fail only on a socket that is dead, which its next use shows.
    let _ = socket.set_nodelay(true);
    let _ = sockopt::set_socket_keepalive(socket, true);
    let _ = sockopt::set_tcp_keepidle(socket, QUIET);
}

/// Resets it, so that the service cannot take a broken stream for a whole one.
pub(crate) fn abort(socket: TcpStream) {
    let _ = sockopt::set_socket_linger(&socket, Some(Duration::ZERO));
}

pub(crate) async fn relay(mut local: TcpStream, remote: impl AsyncRead + AsyncWrite) {
    let is_whole = {
        let (from_local, to_local) = local.split();
        let (from_remote, to_remote) = tokio::io::split(remote);
        let mut outward = pin!(copy(from_local, to_remote));
        let mut inward = pin!(copy(from_remote, to_local));
        tokio::select! {
            first = &mut outward => finish(first, inward).await,
            first = &mut inward => finish(first, outward).await,
        }
    };
    if !is_whole {
        abort(local);
    }
}

async fn finish(
    first: Result<(), Broken>,
    other: impl Future<Output = Result<(), Broken>>,
) -> bool {
    match first {
        Ok(()) => other.await.is_ok(),
        Err(Broken::Sink) => matches!(timeout(LAST_WORDS, other).await, Ok(Ok(()))),
        Err(Broken::Source) => false,
    }
}

/// Reads no more until what it has is written, so a slow reader slows the writer.
async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> Result<(), Broken> {
    loop {
        let (buffer, end) = read(&mut from).await;
        to.write_all(buffer.filled()).await.map_err(|_| Broken::Sink)?;
        drop(buffer);
        to.flush().await.map_err(|_| Broken::Sink)?;
        if let Some(end) = end {
            end.map_err(|_| Broken::Source)?;
            return to.shutdown().await.map_err(|_| Broken::Sink);
        }
    }
}

/// All that has come, and how the stream ended, if it has.
async fn read(from: &mut (impl AsyncRead + Unpin)) -> (Buffer, Option<io::Result<()>>) {
    poll_fn(|context| {
        let mut buffer = Buffer::new();
        while !buffer.is_full() {
            match buffer.poll_fill(context, from) {
                Poll::Ready(Ok(1..)) => {}
                Poll::Ready(end) => return Poll::Ready((buffer, Some(end.map(drop)))),
                Poll::Pending if buffer.filled().is_empty() => return Poll::Pending,
                Poll::Pending => break,
            }
        }
        Poll::Ready((buffer, None))
    })
    .await
}
