//! Runs a command inside a container, and measures one.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use engine::{Channel, Frames};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use shim::protocol::InDocker;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::sync::mpsc;

use super::{Docker, Error};
use crate::visit::{CHUNK_BYTES, END_OF_FILE};
use crate::{Input, MemoryUsage, Output, Session, Usage};

/// Docker may close the output before it knows the exit code.
const LOOK_AGAIN: Duration = Duration::from_millis(20);

impl Docker {
    pub(crate) async fn exec(
        self: &Arc<Self>,
        container: InDocker,
        (program, args): (String, Vec<String>),
        terminal: bool,
    ) -> Result<Session, Error> {
        let (inside, command) = (container.clone(), [vec![program], args].concat());
        let begun = self.call(move |_| inside.engine.exec(&inside.id, &command, terminal)).await;
        let (id, streams) = begun.map_err(Error::failed("run the command"))?;
        let streams = streams.set_nonblocking(true).and_then(|()| UnixStream::from_std(streams));
        let streams = streams.map_err(Error::system("run the command"))?;
        let (session, inbox, outbox) = Session::new();
        let visit = Visit { docker: self.clone(), container, id, terminal };
        tokio::spawn(Arc::new(visit).attend(streams, inbox, outbox));
        Ok(session)
    }
}

struct Visit {
    docker: Arc<Docker>,
    container: InDocker,
    id: String,
    terminal: bool,
}

impl Visit {
    async fn attend(
        self: Arc<Self>,
        mut streams: UnixStream,
        inbox: mpsc::Receiver<Input>,
        outbox: mpsc::Sender<Output>,
    ) {
        let (output, input) = streams.split();
        let typing = async {
            // Input that the command no longer takes is dropped.
            let _ = self.feed(input, inbox).await;
            outbox.closed().await;
        };
        let ending = async {
            self.copy(output, &outbox).await;
            self.exit_code().await
        };
        let code = tokio::select! {
            biased;
            () = outbox.closed() => None,
            code = ending => code,
            () = typing => None,
        };
        match code {
            Some(code) => drop(outbox.send(Output::Exited(code)).await),
            None => self.ask(Self::kill).await,
        }
    }

    async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let visit = self.clone();
        self.docker.call(move |_| work(&visit)).await
    }

    async fn feed(
        self: &Arc<Self>,
        mut stdin: WriteHalf<'_>,
        mut inbox: mpsc::Receiver<Input>,
    ) -> io::Result<()> {
        loop {
            let input = inbox.recv().await;
            match &input {
                Some(Input::Bytes(bytes)) => stdin.write_all(bytes).await?,
                &Some(Input::Resize { rows, columns }) if self.terminal => {
                    let resize =
                        move |it: &Self| it.container.engine.resize_exec(&it.id, rows, columns);
                    // It fails only once the command has ended.
                    let _ = self.ask(resize).await;
                }
                Some(Input::Resize { .. }) => {}
                Some(Input::End) | None if self.terminal => stdin.write_all(END_OF_FILE).await?,
                Some(Input::End) | None => stdin.shutdown().await?,
            }
            if input.is_none() {
                return Ok(());
            }
        }
    }

    async fn copy(&self, mut output: ReadHalf<'_>, outbox: &mpsc::Sender<Output>) {
        let (mut frames, mut buffer) = (Frames::new(self.terminal), vec![0; CHUNK_BYTES]);
        while let Ok(length @ 1..) = output.read(&mut buffer).await {
            let mut pieces = Vec::new();
            frames.split(&buffer[..length], |channel, bytes| {
                let wrap = if channel == Channel::Stdout { Output::Stdout } else { Output::Stderr };
                pieces.push(wrap(bytes.to_vec()));
            });
            for piece in pieces {
                let _ = outbox.send(piece).await;
            }
        }
    }

    async fn exit_code(self: &Arc<Self>) -> Option<i32> {
        loop {
            let found = self.ask(|it| it.container.engine.inspect_exec(&it.id)).await.ok()?;
            if found.exit_code.is_some() {
                return found.exit_code;
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    /// Docker has no call for this.
    fn kill(&self) {
        let found = self.container.engine.inspect_exec(&self.id).ok();
        let pid = found.filter(|it| it.exit_code.is_none() && self.container.holds(it.pid));
        if let Some(pid) = pid.and_then(|found| Pid::from_raw(found.pid)) {
            let _ =
                kill_process_group(pid, Signal::KILL).or_else(|_| kill_process(pid, Signal::KILL));
        }
    }
}

/// Blocks. Docker has no figures for a container that shares a holder's network, so it is asked
/// only where the agent cannot see the container's process.
pub(crate) fn usage(container: &InDocker, pid: i32) -> Usage {
    if let Some(usage) = Usage::of_container(pid, &container.id) {
        return usage;
    }
    let Ok(stats) = container.engine.stats(&container.id) else { return Usage::default() };
    let (cpu, memory) = (stats.cpu_stats.cpu_usage, stats.memory_stats);
    // Its names in cgroup v2 and in v1.
    let figure =
        |names: [&str; 2]| names.iter().find_map(|it| memory.stats.get(*it)).map_or(0, |it| *it);
    Usage {
        cpu_time: Some(Duration::from_nanos(cpu.total_usage)),
        memory: memory.usage.map(|total| MemoryUsage {
            total,
            anonymous: figure(["anon", "total_rss"]),
            cache: figure(["file", "total_cache"]),
        }),
    }
}
