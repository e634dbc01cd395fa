//! Joins this process's streams, and its terminal, to a command inside a task.

use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;
use std::{mem, thread};

use anyhow::{Context, Result, bail, ensure};
use api::view::{ExecData, ExecFrame, TerminalSize};
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::client::{Client, Route};
use crate::terminal;

const CHUNK_BYTES: usize = 32 << 10;

#[derive(clap::Args)]
pub(crate) struct Console {
    /// Pass standard input on; this is the default, and -i=false turns it off
    #[arg(long = "i", require_equals = true, num_args = 0..=1, default_missing_value = "true")]
    input: Option<bool>,
    /// Give the command a terminal; the default is to when input and output are one
    #[arg(long = "t", require_equals = true, num_args = 0..=1, default_missing_value = "true")]
    terminal: Option<bool>,
    /// With a terminal, this and a dot at the start of a line hang up: ~ by default, or "none"
    #[arg(long = "e", value_name = "CHARACTER", default_value = "~", value_parser = escape)]
    escape: Escape,
}

/// Finds the keys that hang up.
#[derive(Clone, Copy)]
struct Escape {
    key: Option<u8>,
    is_at_start: bool,
    is_held: bool,
}

fn escape(text: &str) -> Result<Escape, &'static str> {
    let key = match text.as_bytes() {
        b"none" => None,
        [key] => Some(*key),
        _ => return Err("give one character, or \"none\""),
    };
    Ok(Escape { key, is_at_start: true, is_held: false })
}

impl Escape {
    /// What to pass on, or `None` to hang up. The key twice stands for itself.
    fn filter(&mut self, typed: &[u8]) -> Option<Vec<u8>> {
        let mut passed = Vec::new();
        for &byte in typed {
            match mem::take(&mut self.is_held) {
                true if byte == b'.' => return None,
                true => {
                    passed.extend(self.key.filter(|key| *key != byte).into_iter().chain([byte]))
                }
                false if self.is_at_start && self.key == Some(byte) => self.is_held = true,
                false => passed.push(byte),
            }
            self.is_at_start = matches!(byte, b'\r' | b'\n');
        }
        Some(passed)
    }
}

/// Holds the terminal raw until it is dropped.
struct Raw(Termios);

impl Raw {
    fn begin() -> io::Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

impl Console {
    /// Gives the command's exit code.
    pub(crate) fn attach(&self, client: &Client, route: Route) -> Result<ExitCode> {
        let (has_input, is_typed) = (self.input.unwrap_or(true), io::stdin().is_terminal());
        let tty = self.terminal.unwrap_or(has_input && is_typed && io::stdout().is_terminal());
        ensure!(has_input || !tty, "a terminal needs input: drop -t or -i=false");
        ensure!(is_typed || !tty, "-t needs standard input to be a terminal");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            let opened = client.open_socket(route.with("tty", tty)).await;
            let (to_agent, from_agent) = opened.context("cannot run the command")?.split();
            // Caught, so that the terminal is put back.
            let mut terminated = signal(SignalKind::terminate())?;
            let _raw = tty.then(Raw::begin).transpose()?;
            let typed = read_input(has_input);
            tokio::select! {
                code = show_output(from_agent) => code,
                sent = send_input(typed, to_agent, tty.then_some(self.escape)) => sent.map(|()| ExitCode::FAILURE),
                _ = terminated.recv() => Ok(ExitCode::from(128 + 15)),
            }
        })
    }
}

fn read_input(has_input: bool) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel(1);
    let mut chunk = vec![0; CHUNK_BYTES];
    let read = move || {
        while let Ok(length @ 1..) = io::stdin().read(&mut chunk)
            && sender.blocking_send(chunk[..length].to_vec()).is_ok()
        {}
    };
    // Not joined: it may wait for a key for ever.
    if has_input {
        thread::spawn(read);
    }
    receiver
}

/// Returns only to hang up. `escape` is given with a terminal.
async fn send_input(
    mut typed: mpsc::Receiver<Vec<u8>>,
    mut to_agent: impl Sink<Message> + Unpin,
    mut escape: Option<Escape>,
) -> Result<()> {
    let mut resized = signal(SignalKind::window_change())?;
    let size = || {
        let size = tcgetwinsize(io::stdin()).ok();
        let tty_size = size.map(|size| TerminalSize { height: size.ws_row, width: size.ws_col });
        ExecFrame { tty_size, ..ExecFrame::default() }
    };
    let input = |data| ExecFrame { stdin: Some(data), ..ExecFrame::default() };
    let mut frame = if escape.is_some() { size() } else { ExecFrame::default() };
    let mut has_ended = false;
    while to_agent.send(Message::text(serde_json::to_string(&frame)?)).await.is_ok() && !has_ended {
        frame = tokio::select! {
            _ = resized.recv(), if escape.is_some() => size(),
            bytes = typed.recv() => match (bytes, &mut escape) {
                (None, _) => {
                    has_ended = true;
                    input(ExecData::END)
                }
                (Some(bytes), None) => input(ExecData::of(bytes)),
                (Some(bytes), Some(escape)) => match escape.filter(&bytes) {
                    Some(bytes) => input(ExecData::of(bytes)),
                    None => return Ok(()),
                },
            },
        };
    }
    // The output says how it ends.
    std::future::pending().await
}

async fn show_output(
    mut from_agent: impl Stream<Item = tungstenite::Result<Message>> + Unpin,
) -> Result<ExitCode> {
    while let Some(message) = from_agent.next().await {
        let frame: ExecFrame = match message.context("lost the agent, and with it the command")? {
            Message::Text(text) => serde_json::from_str(&text)?,
            Message::Close(Some(close)) => bail!("the agent hung up: {}", close.reason),
            _ => continue,
        };
        terminal::write(&frame.stdout.unwrap_or_default().data)?;
        terminal::write_stderr(&frame.stderr.unwrap_or_default().data);
        if frame.exited {
            let code = frame.result.unwrap_or_default().exit_code;
            return Ok(u8::try_from(code).unwrap_or(u8::MAX).into());
        }
    }
    bail!("the agent hung up before the command ended")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_escape_key_counts_only_at_the_start_of_a_line() {
        let mut keys = escape("~").unwrap();
        assert_eq!(keys.filter(b"~~.a~.\r~/b\r~").unwrap(), b"~.a~.\r~/b\r");
        assert_eq!(keys.filter(b"."), None);
        assert_eq!(escape("none").unwrap().filter(b"~.").unwrap(), b"~.");
    }
}
