//! What `up` prints.

use std::sync::mpsc::Sender;

use anyhow::Result;
use signal_hook::consts::SIGPIPE;

use super::Event;
use crate::alloc::logs::{Log, Stream};
use crate::terminal::{self, bold};

/// A longer line is shown in pieces, so that output with no line ends takes little memory.
const LONGEST_LINE: usize = 1 << 20;

/// A line of `up`'s own. If standard output is gone, that is noticed elsewhere.
pub(super) fn note(text: &str) {
    let _ = terminal::say(bold(&format!("==> {text}")));
}

/// Copies a log to the same stream of this process, until its task has ended for good.
pub(super) fn relay(log: &Log, name: &str, events: &Sender<Event>) -> Result<()> {
    let print = |lines: Vec<u8>| match log.stream {
        Stream::Stderr => terminal::write_stderr(&lines),
        Stream::Stdout => match terminal::write(&lines) {
            Ok(()) => {}
            Err(error) if error.is_closed_pipe() => _ = events.send(Event::Interrupted(SIGPIPE)),
            Err(error) => _ = events.send(Event::Failed(error.into())),
        },
    };
    let mut lines = Lines { prefix: format!("{name} | "), unfinished: Vec::new() };
    let outcome = log.read(Default::default(), true, |chunk| {
        print(lines.push(chunk));
        Ok(())
    });
    print(lines.finish());
    outcome
}

/// Gives whole lines, each behind the prefix, so that those of different tasks never mix.
struct Lines {
    prefix: String,
    unfinished: Vec<u8>,
}

impl Lines {
    fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut whole = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() >= LONGEST_LINE {
                whole.extend(self.finish());
            }
        }
        whole
    }

    fn finish(&mut self) -> Vec<u8> {
        let line = std::mem::take(&mut self.unfinished);
        match line.last() {
            None => line,
            Some(b'\n') => [self.prefix.as_bytes(), &line].concat(),
            Some(_) => [self.prefix.as_bytes(), &line, b"\n"].concat(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_come_whole_however_they_were_cut() {
        let mut lines = Lines { prefix: "t | ".into(), unfinished: Vec::new() };
        assert_eq!(lines.push(b"o"), b"");
        assert_eq!(lines.push(b"ne\n\ntw"), b"t | one\nt | \n");
        assert_eq!(lines.finish(), b"t | tw\n");
        assert_eq!(lines.finish(), b"");
    }
}
