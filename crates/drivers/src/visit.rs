//! Runs a command inside an `exec` or `raw_exec` task, and carries its streams.

use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::termios::{Winsize, tcsetwinsize};
use shim::Visit;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, watch};

use crate::run::blocking;
use crate::{Drivers, Input, Launch, Output, Run, Session, StartError};

pub(crate) const CHUNK_BYTES: usize = 32 << 10;
/// The most that a pipe holds. More comes from something that the command left running.
const MOST_LEFT_BYTES: usize = 1 << 20;
const START_TIME: Duration = Duration::from_secs(30);
/// Ctrl-D, since a terminal cannot be half closed.
pub(crate) const END_OF_FILE: &[u8] = b"\x04";

impl Drivers {
    /// Runs a command with the user, environment, files, network and limits of `run`, which was
    /// started by `launch`. Returns once it has been executed. It ends with the run at the latest.
    pub async fn exec(
        &self,
        run: &Run,
        launch: Launch,
        command: (String, Vec<String>),
        terminal: bool,
    ) -> Result<Session, StartError> {
        if let Some(container) = run.started().docker.clone() {
            return Ok(self.docker.exec(container, command, terminal).await?);
        }
        let (drivers, task) = (self.clone(), run.started().clone());
        let visit =
            blocking(move || drivers.prepare_visit(task, launch, command, terminal)).await?;
        let failed =
            |cause: io::Error| StartError::Launch { message: cause.to_string(), permanent: false };
        let (visitor, connection, streams) =
            blocking(move || begin(&visit)).await.map_err(failed)?;
        let mut streams = streams.into_iter();
        // These types serve for a terminal too.
        let stdin =
            streams.next().map(Sender::from_owned_fd_unchecked).transpose().map_err(failed)?;
        let mut output = || streams.next().map(Receiver::from_owned_fd_unchecked).transpose();
        let outputs = [output().map_err(failed)?, output().map_err(failed)?];
        let (session, inbox, outbox) = Session::new();
        let typing = tokio::spawn(feed(stdin, inbox, terminal));
        let run = run.clone();
        tokio::spawn(async move {
            attend(visitor, connection, outputs, &run, outbox).await;
            typing.abort();
        });
        Ok(session)
    }
}

fn begin(visit: &Visit) -> io::Result<(Child, UnixStream, Vec<OwnedFd>)> {
    let (command, connection) = Visit::prepare()?;
    let visitor = Command::from(command).spawn()?;
    connection.set_read_timeout(Some(START_TIME))?;
    let streams = visit.begin(&connection)?;
    streams.iter().try_for_each(|end| rustix::io::ioctl_fionbio(end, true))?;
    Ok((visitor, connection, streams))
}

/// Input that the command no longer takes is dropped.
async fn feed(mut stdin: Option<Sender>, mut inbox: mpsc::Receiver<Input>, terminal: bool) {
    while let Some(input) = inbox.recv().await {
        let Some(stream) = &stdin else { continue };
        match input {
            Input::Bytes(bytes) => write(stream, &bytes).await,
            Input::End if terminal => write(stream, END_OF_FILE).await,
            Input::End => stdin = None,
            Input::Resize { rows, columns } => {
                let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
                // A pipe has no size.
                let _ = tcsetwinsize(stream, size);
            }
        }
    }
    if let Some(stream) = stdin.filter(|_| terminal) {
        write(&stream, END_OF_FILE).await;
    }
}

async fn write(stream: &Sender, mut bytes: &[u8]) {
    while !bytes.is_empty() && stream.writable().await.is_ok() {
        match stream.try_write(bytes) {
            Ok(length) => bytes = &bytes[length..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => return,
        }
    }
}

async fn attend(
    mut visitor: Child,
    connection: UnixStream,
    [stdout, stderr]: [Option<Receiver>; 2],
    run: &Run,
    outbox: mpsc::Sender<Output>,
) {
    let has_ended = watch::Sender::new(false);
    let wait = async {
        tokio::select! {
            _ = visitor.wait() => {}
            () = outbox.closed() => {}
            _ = run.wait() => {}
        }
        let _ = connection.shutdown(Shutdown::Both);
        let status = visitor.wait().await;
        has_ended.send_replace(true);
        status.ok().and_then(|status| status.code())
    };
    let stdout = copy(stdout.as_ref(), Output::Stdout, &outbox, has_ended.subscribe());
    let stderr = copy(stderr.as_ref(), Output::Stderr, &outbox, has_ended.subscribe());
    if let (Some(code), (), ()) = tokio::join!(wait, stdout, stderr) {
        let _ = outbox.send(Output::Exited(code)).await;
    }
}

async fn copy(
    stream: Option<&Receiver>,
    wrap: fn(Vec<u8>) -> Output,
    outbox: &mpsc::Sender<Output>,
    mut has_ended: watch::Receiver<bool>,
) {
    let Some(stream) = stream else { return };
    let mut after_end = 0;
    while after_end < MOST_LEFT_BYTES {
        let (piece, is_late) = tokio::select! {
            biased;
            _ = has_ended.wait_for(|has_ended| *has_ended) => (read(stream), true),
            piece = read_soon(stream) => (piece, false),
        };
        // A terminal ends with an error, and so does a pipe that is empty after the end.
        let Some(piece) = piece.ok().filter(|piece| !piece.is_empty()) else { return };
        after_end += if is_late { piece.len() } else { 0 };
        if outbox.send(wrap(piece)).await.is_err() {
            return;
        }
    }
}

async fn read_soon(stream: &Receiver) -> io::Result<Vec<u8>> {
    loop {
        stream.readable().await?;
        match stream.try_io(|| read(stream)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            outcome => return outcome,
        }
    }
}

fn read(end: &Receiver) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(CHUNK_BYTES);
    rustix::io::read(end, rustix::buffer::spare_capacity(&mut bytes))?;
    Ok(bytes)
}
