//! Passes on another machine's event stream, and says so if it breaks off.

use std::convert::Infallible;
use std::mem;

use axum::body::Body;
use futures_util::{StreamExt, stream};

pub(super) const PATH: &str = "/v1/event/stream";

const ERROR_START: &[u8] = br#"{"Error":"#;
const BROKEN: &str = "{\"Error\":\"the connection to the leader was lost\"}\n";

/// Only whole lines, the last of which is an error: the leader's, or else this agent's.
pub(super) fn ending_in_error(body: Body) -> Body {
    let lines = stream::unfold(Some((body.into_data_stream(), Vec::new())), |state| async {
        let (mut chunks, mut held) = state?;
        while let Some(Ok(chunk)) = chunks.next().await {
            let Some(end) = chunk.iter().rposition(|byte| *byte == b'\n') else {
                held.extend_from_slice(&chunk);
                continue;
            };
            held.extend_from_slice(&chunk[..=end]);
            let whole = mem::replace(&mut held, chunk[end + 1..].to_vec());
            let is_over = whole.split(|byte| *byte == b'\n').any(|it| it.starts_with(ERROR_START));
            return Some((whole, (!is_over).then_some((chunks, held))));
        }
        Some((BROKEN.into(), None))
    });
    Body::from_stream(lines.map(Ok::<Vec<u8>, Infallible>))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn passed_on(chunks: Vec<Result<&'static str, &'static str>>) -> String {
        let body = ending_in_error(Body::from_stream(stream::iter(chunks)));
        let bytes = axum::body::to_bytes(body, usize::MAX).now_or_never().unwrap().unwrap();
        String::from_utf8(bytes.into()).unwrap()
    }

    #[test]
    fn a_stream_ends_with_one_error_and_no_part_of_a_line() {
        let cut = vec![Ok("{"), Ok("}\n{\"Ind"), Err("reset")];
        assert_eq!(passed_on(cut), format!("{{}}\n{BROKEN}"));
        assert_eq!(passed_on(vec![Ok("{}\n")]), format!("{{}}\n{BROKEN}"));
        let told = vec![Ok("{}\n{\"Err"), Ok("or\":\"why\"}\n")];
        assert_eq!(passed_on(told), "{}\n{\"Error\":\"why\"}\n");
    }
}
