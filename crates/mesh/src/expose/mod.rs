//! HTTP paths that are served without TLS, for checks and metrics.

mod http1;
mod http2;

use std::sync::Arc;
use std::time::Duration;

use crate::Exposed;
use crate::admission::Arrival;

/// In HTTP/2, of a request's head, and of as much of its body as is held at once.
const MAX_REQUEST_BYTES: u32 = 64 << 10;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// `paths` are those of one port.
pub(crate) async fn answer(paths: Arc<[Exposed]>, arrival: Arrival) {
    if paths.iter().any(|path| path.is_http2) {
        Box::pin(http2::answer(paths, arrival)).await;
    } else {
        http1::answer(&paths, arrival).await;
    }
}
