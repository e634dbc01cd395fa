//! What an agent and a server tell each other: one line of JSON, with descriptors.
//!
//! The two may be of different releases, so fields are only ever added, with defaults.

use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use ipnet::IpNet;
use linux::cgroup::Cgroups;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The server's socket in its folder. Whoever connects is sent the server's [`Duty`], with its
/// pidfd and then its sockets. A server retires when this is no longer its own.
pub(crate) const CONTROL: &str = "control";
/// The kernel's limit for one message.
const MOST_DESCRIPTORS: usize = 253;
const SPACE: usize = rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS));

/// A server is replaced when this differs from what the agent wants.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Duty {
    /// Tells one program file from another.
    pub program: String,
    pub gateways: Vec<IpNet>,
}

/// Sent to a new server with its sockets. It answers with `null`, or why it cannot start.
#[derive(Serialize, Deserialize)]
pub(crate) struct Orders {
    pub duty: Duty,
    pub cgroups: Cgroups,
    pub ends_with_agent: bool,
}

pub(crate) fn send<'a>(
    mut peer: &UnixStream,
    message: &impl Serialize,
    descriptors: impl IntoIterator<Item = BorrowedFd<'a>>,
) -> io::Result<()> {
    let descriptors: Vec<_> = descriptors.into_iter().collect();
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut extra = SendAncillaryBuffer::new(&mut space);
    if !extra.push(SendAncillaryMessage::ScmRights(&descriptors)) {
        return Err(io::Error::other("there are too many sockets"));
    }
    sendmsg(peer, &[IoSlice::new(b" ")], &mut extra, SendFlags::NOSIGNAL)?;
    peer.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())
}

pub(crate) fn receive<T: DeserializeOwned>(peer: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut extra = RecvAncillaryBuffer::new(&mut space);
    recvmsg(peer, &mut [IoSliceMut::new(&mut [0])], &mut extra, RecvFlags::CMSG_CLOEXEC)?;
    let mut descriptors = Vec::new();
    for message in extra.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            descriptors.extend(received);
        }
    }
    let mut line = String::new();
    if BufReader::new(peer).read_line(&mut line)? == 0 {
        return Err(io::Error::other("the process ended without a word"));
    }
    Ok((serde_json::from_str(&line)?, descriptors))
}
