//! The line that each side sends first.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::ConnectionCommon;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::Stream;

/// Raised only when an older peer could not understand a line.
pub(crate) const VERSION: u32 = 1;
const MAX_LINE_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The node protocol.
    Node,
    /// HTTP, for Nomad's API.
    Api,
    /// HTTP, for Consul's.
    Consul,
    /// HTTP the other way, because the leader asked with this ticket.
    CallBack(u64),
    /// Nothing is sent. By its end, another server learns at once that the leader has died.
    Vigil,
    /// This TLS ends, and the connection is joined to the leader's port, for a client that cannot
    /// reach that.
    Relay,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Greeting<T = Wish> {
    pub version: u32,
    pub wish: T,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wish {
    Enrol { public_key: Bytes, proof: Bytes },
    Call(Purpose),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reply {
    Enrolled {
        certificate: Bytes,
        root: Bytes,
        proof: Bytes,
    },
    /// Each lists the servers, with the leader first. `Elsewhere` has none while one is chosen.
    Go(Vec<String>),
    Elsewhere(Vec<String>),
    No(String),
}

/// Written in base64.
pub(crate) struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(Error::custom)
    }
}

/// What only the two ends of this connection have, so that a proof is of no use on another.
pub(crate) fn binding<T>(connection: &ConnectionCommon<T>) -> io::Result<[u8; 32]> {
    let exported = connection.export_keying_material([0; 32], b"EXPORTER-bowline-enrol", None);
    exported.map_err(io::Error::other)
}

pub(crate) async fn send(stream: &mut Stream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line).await?;
    stream.flush().await
}

/// Takes nothing that follows the line.
pub(crate) async fn receive<T: DeserializeOwned>(stream: &mut Stream) -> io::Result<T> {
    let mut line = Vec::new();
    while line.len() < MAX_LINE_BYTES {
        match stream.read_u8().await? {
            b'\n' => return Ok(serde_json::from_slice(&line)?),
            byte => line.push(byte),
        }
    }
    Err(io::Error::other("its first line is too long"))
}
