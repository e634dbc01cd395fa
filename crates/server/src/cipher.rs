//! Encrypts variables, with a key that is kept outside the store.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use model::{Items, VariableId};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};

use crate::record::VariableRecord;

const KEY_FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot use {path}, the key to the store's variables: {cause}. Nothing was changed. Restore \
     it from the same backup as the store"
)]
pub struct KeyError {
    path: PathBuf,
    cause: io::Error,
}

#[derive(Serialize, Deserialize)]
struct KeyFile {
    version: u32,
    key: String,
}

pub(crate) struct Cipher(LessSafeKey);

impl Cipher {
    /// `sample` is any stored variable. Only where there is none may a new key be made.
    pub(crate) fn load(path: &Path, sample: Option<&VariableRecord>) -> Result<Self, KeyError> {
        let load = || {
            let text = match std::fs::read(path) {
                Err(error) if error.kind() == ErrorKind::NotFound && sample.is_none() => {
                    let key = BASE64_STANDARD.encode(random::<32>()?);
                    let text = serde_json::to_vec(&KeyFile { version: KEY_FORMAT, key })?;
                    linux::fs::write_atomic(path, &text, 0o600)?;
                    text
                }
                other => other?,
            };
            let cipher = Self::parse(&text)
                .ok_or_else(|| io::Error::other("it is damaged, or from a newer Bowline"))?;
            sample.map(|record| cipher.open(record)).transpose()?;
            Ok(cipher)
        };
        load().map_err(|cause| KeyError { path: path.to_owned(), cause })
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let KeyFile { version, key } = serde_json::from_slice(text).ok()?;
        let key = UnboundKey::new(&AES_256_GCM, &BASE64_STANDARD.decode(key).ok()?).ok()?;
        (version == KEY_FORMAT).then(|| Self(LessSafeKey::new(key)))
    }

    /// The result opens only under the same `id`, so a record cannot be moved to another path.
    pub(crate) fn seal(&self, id: &VariableId, items: &Items) -> io::Result<String> {
        let (nonce, mut bytes) = (random::<NONCE_LEN>()?, serde_json::to_vec(items)?);
        let (once, bound) = (Nonce::assume_unique_for_key(nonce), Aad::from(id.to_string()));
        (self.0.seal_in_place_append_tag(once, bound, &mut bytes))
            .map_err(|_| io::Error::other(format!("cannot encrypt the variable {id}")))?;
        Ok(BASE64_STANDARD.encode([&nonce[..], &bytes].concat()))
    }

    pub(crate) fn open(&self, record: &VariableRecord) -> io::Result<Items> {
        let id = &record.header.id;
        let open = || {
            let mut bytes = BASE64_STANDARD.decode(&record.sealed).ok()?;
            let (nonce, sealed) = bytes.split_first_chunk_mut()?;
            let (once, bound) = (Nonce::assume_unique_for_key(*nonce), Aad::from(id.to_string()));
            serde_json::from_slice(self.0.open_in_place(once, bound, sealed).ok()?).ok()
        };
        open().ok_or_else(|| io::Error::other(format!("the key does not open the variable {id}")))
    }
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map(|()| bytes).map_err(|_| io::Error::other("the kernel gives no random bytes"))
}
