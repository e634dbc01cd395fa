//! Carries a task's output from its pipes to its log files.

mod rotation;

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, fchmod};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, read};
use rustix::pipe::{PipeFlags, pipe_with};

use crate::protocol::LogLimits;
use crate::spec::Logs;
pub(crate) use rotation::RotatingLog;

pub(crate) struct Pipes {
    pub(crate) stdout: Pipe,
    pub(crate) stderr: Pipe,
}

pub(crate) struct Pipe {
    reader: OwnedFd,
    pub(crate) writer: OwnedFd,
}

impl Pipes {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { stdout: Pipe::new()?, stderr: Pipe::new()? })
    }
}

impl Pipe {
    fn new() -> io::Result<Self> {
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        ioctl_fionbio(&reader, true)?;
        // Opening /dev/stdout checks this mode. Only those who may trace the task can reach it.
        fchmod(&writer, Mode::from_raw_mode(0o622))?;
        Ok(Self { reader, writer })
    }
}

/// One of a task's two streams.
pub(crate) struct Output {
    /// `None` once every writer has closed it.
    pipe: Option<OwnedFd>,
    log: RotatingLog,
}

impl Output {
    pub(crate) fn both(logs: &Logs, pipes: Pipes) -> io::Result<Vec<Self>> {
        let both = RotatingLog::both(logs)?.into_iter().zip([pipes.stdout, pipes.stderr]);
        Ok(both.map(|(log, pipe)| Self { pipe: Some(pipe.reader), log }).collect())
    }

    pub(crate) fn pipe(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    pub(crate) fn set_limits(&mut self, limits: LogLimits) {
        self.log.set_limits(limits);
    }

    /// Copies one buffer's worth at most, and tells how much. Never waits for the task.
    pub(crate) fn copy_some(&mut self, buffer: &mut Vec<u8>) -> usize {
        buffer.clear();
        match self.pipe.as_ref().map(|pipe| read(pipe, spare_capacity(buffer))) {
            None | Some(Err(Errno::AGAIN | Errno::INTR)) => {}
            Some(Ok(0) | Err(_)) => self.pipe = None,
            Some(Ok(_)) => self.log.write(buffer),
        }
        buffer.len()
    }

    /// Copies what the pipe holds now, and gives the count of bytes dropped in the whole run.
    /// It does not wait for the pipe's end, which the task may have passed to another process.
    pub(crate) fn drain(mut self, buffer: &mut Vec<u8>) -> u64 {
        let mut left = self.pipe().and_then(|pipe| ioctl_fionread(pipe).ok()).unwrap_or(0);
        while left > 0 && self.copy_some(buffer) > 0 {
            left = left.saturating_sub(buffer.len() as u64);
        }
        self.log.dropped_bytes()
    }
}
