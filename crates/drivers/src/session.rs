//! A command that runs inside a task, whatever its driver.

use tokio::sync::mpsc;

/// How many pieces may wait in each direction, so that a slow reader slows the writer.
const BACKLOG: usize = 4;

#[derive(Debug, PartialEq, Eq)]
pub enum Input {
    Bytes(Vec<u8>),
    /// The end of standard input. Dropping the sender means the same.
    End,
    Resize {
        rows: u16,
        columns: u16,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Output {
    /// With a terminal, all output is this.
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// The last piece: the exit code, as a shell gives it.
    Exited(i32),
}

/// Dropping `output` kills the command.
#[derive(Debug)]
pub struct Session {
    pub input: mpsc::Sender<Input>,
    pub output: mpsc::Receiver<Output>,
}

/// How a command ended.
#[derive(Debug, PartialEq, Eq)]
pub struct Finished {
    /// `None` if it was lost track of.
    pub code: Option<i32>,
    /// The start of both streams together.
    pub output: Vec<u8>,
}

impl Session {
    /// Also gives the driver's ends.
    pub(crate) fn new() -> (Self, mpsc::Receiver<Input>, mpsc::Sender<Output>) {
        let ((input, inbox), (outbox, output)) = (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
        (Self { input, output }, inbox, outbox)
    }

    /// Gives the command no input, and waits for its end. Under a timeout, that kills it.
    pub async fn finish(self, most_bytes: usize) -> Finished {
        let Self { input, output: mut pieces } = self;
        drop(input);
        let mut finished = Finished { code: None, output: Vec::new() };
        while let Some(piece) = pieces.recv().await {
            match piece {
                Output::Stdout(bytes) | Output::Stderr(bytes) => {
                    let room = most_bytes - finished.output.len();
                    finished.output.extend(bytes.into_iter().take(room));
                }
                Output::Exited(code) => finished.code = Some(code),
            }
        }
        finished
    }
}
