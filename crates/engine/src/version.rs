//! Which version of the API a request names.
//!
//! With none, which is deprecated, a daemon takes its newest. No one version is served by both
//! Docker 20.10 and 29.0, and a shim may outlive such an upgrade, so each request asks afresh.

use std::io;

use crate::http::status;

/// 1.44, which came with Docker 25. From 1.52 on, a container's own `MacAddress` is refused.
const PREFERRED: u8 = 44;

/// The start of a path, with the version nearest to ours that the daemon serves. `ping` gives the
/// head of the answer to a GET.
pub(crate) fn agree(ping: impl Fn(&str) -> io::Result<Vec<u8>>) -> io::Result<String> {
    let prefix = |minor| format!("/v1.{minor}");
    let newest = newest(&ping("/_ping")?).unwrap_or(PREFERRED);
    // `/version` would name the oldest, but it runs several programs to answer.
    for minor in PREFERRED..newest {
        if status(&ping(&format!("{}/_ping", prefix(minor)))?) != Some(400) {
            return Ok(prefix(minor));
        }
    }
    Ok(prefix(newest))
}

fn newest(head: &[u8]) -> Option<u8> {
    let mut headers = str::from_utf8(head).ok()?.lines().filter_map(|line| line.split_once(':'));
    let (_, version) = headers.find(|(name, _)| name.eq_ignore_ascii_case("Api-Version"))?;
    version.trim().strip_prefix("1.")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::ops::RangeInclusive;
    use std::os::unix::net::UnixListener;
    use std::thread;

    use crate::Engine;

    /// Answers pings as a daemon with these versions does, and then one call. Gives its path.
    fn serve(listener: &UnixListener, minors: &RangeInclusive<u8>) -> String {
        loop {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let named = path.strip_prefix("/v1.").map(|rest| rest[..2].parse().unwrap());
            let status = if named.is_none_or(|minor| minors.contains(&minor)) { 200 } else { 400 };
            let answer = format!("HTTP/1.0 {status} -\r\nApi-Version: 1.{}\r\n\r\n", minors.end());
            stream.write_all(answer.as_bytes()).unwrap();
            if !path.ends_with("/_ping") {
                return path.to_owned();
            }
        }
    }

    #[test]
    fn each_call_names_the_nearest_version_that_the_present_daemon_serves() {
        let dir = tempfile::tempdir().unwrap();
        let socket = dir.path().join("docker.sock");
        let (listener, engine) = (UnixListener::bind(&socket).unwrap(), Engine::new(socket));
        for (minors, version) in [
            (12..=41, "1.41"),
            (24..=44, "1.44"),
            (44..=52, "1.44"),
            (47..=60, "1.47"),
            (60..=60, "1.60"),
            (12..=43, "1.43"),
        ] {
            let engine = engine.clone();
            let call = thread::spawn(move || engine.start("web"));
            assert_eq!(serve(&listener, &minors), format!("/v{version}/containers/web/start"));
            call.join().unwrap().unwrap();
        }
    }
}
