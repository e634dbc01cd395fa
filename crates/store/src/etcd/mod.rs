//! The replicated back end, and the choice of the one server that may write to it.
//!
//! Below the prefix, `servers/LEASE` is each living server, `head` is the format and the number of
//! the last commit, and `records/GENERATION/KEY` is each record. The oldest server leads.

mod campaign;
mod client;
mod messages;
mod records;

use std::path::PathBuf;

pub use campaign::{Campaign, Tenure};
pub use records::Etcd;

#[derive(Clone)]
pub struct Settings {
    /// Each is `http://HOST:PORT` or `https://HOST:PORT`. Never empty.
    pub endpoints: Vec<String>,
    /// Ends in `/`.
    pub prefix: String,
    pub ca_file: Option<PathBuf>,
    /// The files of a certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// A user's name and password.
    pub credentials: Option<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start a client of etcd: {0}")]
    Start(std::io::Error),
    #[error(
        "etcd is down, or has lost its quorum ({0}). Start more than half of its members, or \
         correct server.etcd"
    )]
    Unreachable(String),
    #[error("etcd refused: {0}{cure}", cure = cure(.0))]
    Refused(String),
    #[error("this server no longer leads, and wrote nothing; try again")]
    Deposed,
    #[error("the change may or may not have been saved: {0}")]
    Unsure(String),
    #[error(
        "the key {0:?} in etcd is not Bowline's, and was left untouched; choose another \
         server.etcd.prefix"
    )]
    Foreign(String),
}

fn cure(message: &str) -> &'static str {
    if message.contains("space exceeded") {
        "; raise its --quota-backend-bytes, or run `etcdctl compact` up to its latest revision and \
         `etcdctl defrag`. Then run `etcdctl alarm disarm`"
    } else if message.contains("permission denied") {
        "; give the user a role that may read and write all below server.etcd.prefix"
    } else if message.contains("authentication") || message.contains("user name") {
        "; check username and password in server.etcd"
    } else {
        ""
    }
}
