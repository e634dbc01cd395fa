//! Bounds the connections of one listener, and above all those that have not yet said who they are.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::{log, relay};

/// More wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 10_000;
const MAX_STRANGERS: usize = 256;
/// A stranger has the first for certain, and the second unless its place is needed.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
const MOST_PATIENCE: Duration = Duration::from_secs(10);
/// After a failure to accept, which is for want of descriptors or memory.
const PAUSE: Duration = Duration::from_millis(100);

/// A connection is a stranger until this is dropped.
pub(crate) struct Probation(oneshot::Receiver<()>);

impl Probation {
    /// `None` if the introduction takes too long.
    pub(crate) async fn during<T>(self, introduction: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            outcome = timeout(MOST_PATIENCE, introduction) => outcome.ok(),
            _ = self.0 => None,
        }
    }
}

pub(crate) struct Arrival {
    pub socket: TcpStream,
    pub from: SocketAddr,
    pub probation: Probation,
}

/// Returns once `stop` has changed and the last connection has ended.
pub(crate) async fn serve<F: Future<Output = ()> + 'static>(
    listener: TcpListener,
    mut stop: watch::Receiver<()>,
    handle: impl Fn(Arrival) -> F,
) {
    let (mut connections, mut strangers) = (JoinSet::new(), VecDeque::new());
    let failures = log::Limited::default();
    loop {
        let has_room = connections.len() < MAX_CONNECTIONS;
        let accept = async {
            make_room(&mut strangers).await;
            listener.accept().await
        };
        let accepted = tokio::select! {
            accepted = accept, if has_room => accepted,
            Some(_) = connections.join_next() => continue,
            _ = stop.changed() => break,
        };
        match accepted {
            Ok((socket, from)) => {
                relay::tune(&socket);
                let (place, held) = oneshot::channel();
                strangers.push_back((Instant::now(), place));
                let from = SocketAddr::new(from.ip().to_canonical(), from.port());
                connections.spawn_local(handle(Arrival {
                    socket,
                    from,
                    probation: Probation(held),
                }));
            }
            Err(error) => {
                failures.line(format_args!("cannot accept a connection: {error}"));
                sleep(PAUSE).await;
            }
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

/// The oldest stranger gives way, so that idle ones cannot shut out those who come after.
async fn make_room(strangers: &mut VecDeque<(Instant, oneshot::Sender<()>)>) {
    strangers.retain(|(_, place)| !place.is_closed());
    if strangers.len() >= MAX_STRANGERS
        && let Some((since, place)) = strangers.front_mut()
    {
        let _ = timeout_at(*since + LEAST_PATIENCE, place.closed()).await;
        strangers.pop_front();
    }
}
