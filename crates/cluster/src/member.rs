//! A machine's own key, and the cluster that it belongs to.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{KeyPair, PublicKeyData};
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};

use crate::address_book::AddressBook;
use crate::authority::key_from_seed;
use crate::greeting::Bytes;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    private_key: Bytes,
}

pub struct Member {
    pub(crate) key: KeyPair,
    pub(crate) address_book: AddressBook,
    /// Holds the fingerprint of the first servers that it enrolled with.
    servers_file: PathBuf,
    enrolling: Mutex<()>,
}

impl Member {
    /// Makes a key in `dir` if there is none.
    pub fn load(dir: &Path) -> io::Result<Self> {
        let path = dir.join("member.key");
        let key = read_or_make(&path).map_err(|cause| {
            io::Error::other(format!(
                "cannot use {}, this machine's key to the cluster: {cause}. Restore it from a \
                 backup; or move it away, and use `bowline node purge`, so that it can join with a new one",
                path.display()
            ))
        })?;
        Ok(Self {
            key,
            address_book: AddressBook::open(dir.join("member.addresses")),
            servers_file: dir.join("member.servers"),
            enrolling: Mutex::new(()),
        })
    }

    /// Remembers the `HOST:PORT` of each living server.
    pub fn note_servers(&self, servers: impl IntoIterator<Item = String>) {
        self.address_book.note(servers.into_iter().collect());
    }

    /// What the servers know it by.
    pub fn fingerprint(&self) -> String {
        fingerprint(&self.key.subject_public_key_info())
    }

    /// Every member knows the secret, so only the first enrolment can rest on that alone.
    pub(crate) fn belong_to(&self, servers_key: &[u8]) -> io::Result<()> {
        let _alone = self.enrolling.lock().unwrap_or_else(PoisonError::into_inner);
        let (path, line) = (&self.servers_file, format!("{FORMAT} {}\n", fingerprint(servers_key)));
        let failed = |cause| io::Error::other(format!("cannot use {}: {cause}", path.display()));
        match std::fs::read(path) {
            Ok(known) if known == line.as_bytes() => Ok(()),
            Ok(_) => Err(io::Error::other(format!(
                "it knows the secret, but is not of the cluster that this machine first joined. \
                 Restore the servers' snapshot; or, to join it anyway, delete {}",
                path.display()
            ))),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                linux::fs::write_atomic(path, line.as_bytes(), 0o600).map_err(failed)
            }
            Err(error) => Err(failed(error)),
        }
    }
}

fn read_or_make(path: &Path) -> io::Result<KeyPair> {
    let text = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let seed = generate::<[u8; 32]>(&SystemRandom::new());
            let seed = seed.map_err(|_| io::Error::other("the kernel gives no random bytes"))?;
            let private_key = Bytes(seed.expose().into());
            let text = serde_json::to_vec(&File { version: FORMAT, private_key })?;
            linux::fs::write_atomic(path, &text, 0o600)?;
            text
        }
        other => other?,
    };
    let file = serde_json::from_slice::<File>(&text).ok().filter(|file| file.version == FORMAT);
    let key = file.and_then(|file| key_from_seed(&file.private_key.0).ok());
    key.ok_or_else(|| io::Error::other("it is damaged, or from a newer Bowline"))
}

pub(crate) fn fingerprint(public_key_info: &[u8]) -> String {
    BASE64_STANDARD.encode(digest(&SHA256, public_key_info))
}
