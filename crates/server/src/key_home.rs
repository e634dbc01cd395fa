//! Where the store's key is kept: in a file beside an embedded store, or in etcd, sealed with the
//! cluster's secret.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use cluster::Secret;
use serde::{Deserialize, Serialize};
use store::{Operation, Store};

use crate::Error;
use crate::cipher::{Cipher, Key};
use crate::record::VariableRecord;

/// The record that holds it in etcd.
pub const KEY_RECORD: &str = "key";

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error(
        "cannot use {path}, the key to the store's variables: {cause}. Nothing was changed. Restore \
         it from the same backup as the store"
    )]
    File { path: PathBuf, cause: io::Error },
    #[error(
        "this server's cluster_secret does not open the key to the store in etcd. Nothing was \
         changed. Give it the secret that the other servers have; or, for a new cluster, choose \
         another server.etcd.prefix"
    )]
    Secret,
    #[error(
        "etcd holds nothing of the cluster that this server has been part of. Nothing was changed. \
         Check server.etcd.endpoints and prefix. If its data is lost, delete {0}, start this \
         server, and restore a snapshot"
    )]
    Emptied(PathBuf),
}

#[derive(Serialize, Deserialize)]
struct Sealed {
    sealed: String,
    /// Nothing, sealed with the key itself, by which a copy of the key is known.
    mark: String,
}

#[derive(Clone)]
pub struct KeyHome {
    /// On etcd it is a copy, which lets the secret be changed.
    file: PathBuf,
    wrapper: Option<Cipher>,
}

impl KeyHome {
    pub fn beside_store(file: PathBuf) -> Self {
        Self { file, wrapper: None }
    }

    pub fn in_store(copy: PathBuf, secret: &Secret) -> Self {
        Self { file: copy, wrapper: Some(Cipher::new(secret.derive(&[b"store key"]))) }
    }

    /// The key as it was when this server last saw the store.
    pub fn last_known(&self) -> Option<Key> {
        Some(self.read().ok()??.key)
    }

    /// The key in the [`KEY_RECORD`], for a server that does not lead.
    pub fn key_in(&self, record: &str) -> Result<Key, KeyError> {
        Ok(self.unseal(record)?.0.key)
    }

    /// Whether the [`KEY_RECORD`] is sealed with this server's secret.
    pub fn secret_opens(&self, record: &str) -> bool {
        self.unseal(record).is_ok_and(|(_, is_by_secret)| is_by_secret)
    }

    /// `sample` is any stored variable. Only where there is none may a new key be made.
    pub(crate) fn load(
        &self,
        store: &mut dyn Store,
        record: Option<&str>,
        sample: Option<&VariableRecord>,
    ) -> Result<Cipher, Error> {
        let found = match (&self.wrapper, record) {
            (None, _) => self.read()?.map(|cipher| (cipher, true)),
            (Some(_), record) => record.map(|record| self.unseal(record)).transpose()?,
        };
        let (cipher, is_kept) = match found {
            Some(found) => found,
            None if sample.is_some() => return Err(self.fault(ErrorKind::NotFound.into()).into()),
            None if self.file.exists() => return Err(KeyError::Emptied(self.file.clone()).into()),
            None => (Cipher::generate().map_err(|cause| self.fault(cause))?, false),
        };
        sample.map(|record| cipher.open(record)).transpose().map_err(|cause| self.fault(cause))?;
        if !is_kept {
            // The record goes first: a copy with no record stands for an etcd that was emptied.
            if let Some(record) = self.record(&cipher)? {
                store.commit(&[Operation::from(record)])?;
            }
            self.write(&cipher)?;
        }
        Ok(cipher)
    }

    /// Writes the file, and gives the record that the store must then hold, if it must hold one.
    pub(crate) fn keep(&self, cipher: &Cipher) -> Result<Option<(String, String)>, KeyError> {
        self.write(cipher)?;
        self.record(cipher)
    }

    fn record(&self, cipher: &Cipher) -> Result<Option<(String, String)>, KeyError> {
        let record = |wrapper: &Cipher| {
            let sealed = wrapper.seal_bytes(KEY_RECORD, cipher.text().into())?;
            let mark = cipher.seal_bytes(KEY_RECORD, Vec::new())?;
            Ok((KEY_RECORD.to_owned(), serde_json::to_string(&Sealed { sealed, mark })?))
        };
        self.wrapper.as_ref().map(record).transpose().map_err(|cause| self.fault(cause))
    }

    /// And whether it was the secret that opened it.
    fn unseal(&self, record: &str) -> Result<(Cipher, bool), KeyError> {
        let Sealed { sealed, mark } = serde_json::from_str(record).map_err(|_| KeyError::Secret)?;
        let copy = self.read().ok().flatten();
        let opened = self.wrapper.as_ref().and_then(|it| it.open_bytes(KEY_RECORD, &sealed));
        let Some(cipher) = opened.and_then(|text| Cipher::parse(&text)) else {
            let copy =
                copy.filter(|it| Cipher::new(it.key).open_bytes(KEY_RECORD, &mark).is_some());
            return Ok((copy.ok_or(KeyError::Secret)?, false));
        };
        if copy.as_ref() != Some(&cipher) {
            self.write(&cipher)?;
        }
        Ok((cipher, true))
    }

    fn read(&self) -> Result<Option<Cipher>, KeyError> {
        let damaged = || self.fault(io::Error::other("it is damaged, or from a newer Bowline"));
        match std::fs::read(&self.file) {
            Ok(text) => Cipher::parse(&text).map(Some).ok_or_else(damaged),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(self.fault(cause)),
        }
    }

    fn write(&self, cipher: &Cipher) -> Result<(), KeyError> {
        let written = linux::fs::write_atomic(&self.file, cipher.text().as_bytes(), 0o600);
        written.map_err(|cause| self.fault(cause))
    }

    fn fault(&self, cause: io::Error) -> KeyError {
        KeyError::File { path: self.file.clone(), cause }
    }
}
