//! Downloads for tasks.

mod git;
mod guards;
mod web;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use testkit::Host;

use crate::harness::story::with_task;
use crate::harness::{Agent, NO_RETRY, batch_job};

/// Serves the host's folder `www` on loopback. `/moved/PORT/NAME` redirects, and `/stall` never
/// answers.
struct Site {
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    fn start(host: &Host, port: u16) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).expect("a free port");
        let (folder, requests) = (host.dir().join("www"), Arc::<Mutex<Vec<String>>>::default());
        fs::create_dir_all(&folder).expect("make the folder");
        let seen = requests.clone();
        thread::spawn(move || {
            let mut stalled = Vec::new();
            for stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                seen.lock().expect("the requests").push(head.join("\n"));
                match head.first().and_then(|line| line.split([' ', '?']).nth(1)) {
                    Some("/stall") | None => stalled.push(stream),
                    Some(path) => answer(stream, &folder, path),
                }
            }
        });
        Self { requests }
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().expect("the requests").clone()
    }
}

fn answer(mut stream: TcpStream, folder: &Path, path: &str) {
    let (status, body) = match (path.strip_prefix("/moved/"), fs::read(folder.join(&path[1..]))) {
        (Some(rest), _) => (format!("302 Found\r\nLocation: http://127.0.0.1:{rest}"), Vec::new()),
        (None, Ok(body)) => ("200 OK".to_owned(), body),
        (None, Err(_)) => ("404 Not Found".to_owned(), Vec::new()),
    };
    let head =
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    let _ = stream.write_all(&[head.into_bytes(), body].concat());
}

/// A source that starts with `/` is on the site at port 8000.
fn artifact(source: &str, more: &str) -> String {
    let site = if source.starts_with('/') { "http://127.0.0.1:8000" } else { "" };
    format!("artifact {{\n source = \"{site}{source}\"\n {more}\n}}\n")
}

fn job(id: &str, artifacts: &str, script: &str) -> String {
    with_task(&batch_job(id, NO_RETRY, script), artifacts)
}

#[track_caller]
fn output(agent: &Agent, job: &str) -> String {
    agent.logs(&agent.run_until(job, "complete"), "t", "stdout")
}

/// Gives the folder of the allocation, whose task never ran.
#[track_caller]
fn assert_fails(agent: &Agent, id: &str, artifacts: &str, cause: &str) -> PathBuf {
    let alloc = agent.run_until(&job(id, artifacts, "true"), "failed");
    alloc.assert_event("t", cause);
    assert!(alloc.event_types("t").contains(&"Failed Artifact Download"));
    assert!(!alloc.event_types("t").contains(&"Started"));
    agent.host.dir().join("data/alloc").join(&alloc.id)
}
