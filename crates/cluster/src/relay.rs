//! A follower's passing on of a connection. It sees nothing of it: TLS is between the two ends.

use tokio::io::copy;
use tokio::net::TcpStream;

use crate::caller::PATIENCE;
use crate::{Stream, Visitor};

impl Visitor {
    /// `servers` are addresses, with the leader's first.
    pub async fn relay(self, servers: Vec<String>) {
        let Some(leader) = servers.first() else { return self.redirect(servers).await };
        let Ok(Ok(mut far)) = tokio::time::timeout(PATIENCE, TcpStream::connect(leader)).await
        else {
            return self.redirect(servers).await;
        };
        let Ok(mut near) = self.admit(servers).await.map(without_tls) else { return };
        let _ = far.set_nodelay(true);
        let ((mut from_near, mut to_near), (mut from_far, mut to_far)) =
            (near.split(), far.split());
        // Neither end closes only its half, and one that has vanished must not be waited for.
        tokio::select! {
            _ = copy(&mut from_near, &mut to_far) => {}
            _ = copy(&mut from_far, &mut to_near) => {}
        }
    }
}

/// Only straight after the greeting, when neither side has read ahead.
pub(crate) fn without_tls(stream: Stream) -> TcpStream {
    match stream {
        Stream::Client(stream) => stream.into_inner().0,
        Stream::Server(stream) => stream.into_inner().0,
    }
}
