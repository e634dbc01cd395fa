//! Encrypts variables, and whatever else the store must not hold in the clear.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use model::{Items, VariableId};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};

use crate::record::VariableRecord;

const KEY_FORMAT: u32 = 1;

pub(crate) type Key = [u8; 32];

#[derive(Serialize, Deserialize)]
struct KeyFile {
    version: u32,
    key: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    older: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Cipher {
    pub key: Key,
    /// Those of the store before a restore, which may not have come about.
    older: Vec<Key>,
}

impl Cipher {
    pub(crate) fn new(key: Key) -> Self {
        Self { key, older: Vec::new() }
    }

    pub(crate) fn generate() -> io::Result<Self> {
        random().map(Self::new)
    }

    /// One that also opens what `earlier` sealed.
    pub(crate) fn succeeding(mut self, earlier: &Self) -> Self {
        for key in [&earlier.key].into_iter().chain(&earlier.older) {
            if self.key != *key && !self.older.contains(key) {
                self.older.push(*key);
            }
        }
        self
    }

    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let KeyFile { version, key, older } = serde_json::from_slice(text).ok()?;
        let decode = |key: &String| BASE64_STANDARD.decode(key).ok()?.try_into().ok();
        let older = older.iter().map(decode).collect::<Option<_>>()?;
        (version == KEY_FORMAT).then_some(Self { key: decode(&key)?, older })
    }

    pub(crate) fn text(&self) -> String {
        let older = self.older.iter().map(|key| BASE64_STANDARD.encode(key)).collect();
        let file = KeyFile { version: KEY_FORMAT, key: BASE64_STANDARD.encode(self.key), older };
        serde_json::json!(file).to_string()
    }

    /// The result opens only under the same `id`, so a record cannot be moved to another path.
    pub(crate) fn seal(&self, id: &VariableId, items: &Items) -> io::Result<String> {
        self.seal_bytes(&id.to_string(), serde_json::to_vec(items)?)
    }

    pub(crate) fn open(&self, record: &VariableRecord) -> io::Result<Items> {
        let id = &record.header.id;
        let bytes = self.open_bytes(&id.to_string(), &record.sealed);
        let items = bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        items.ok_or_else(|| io::Error::other(format!("the key does not open the variable {id}")))
    }

    pub(crate) fn seal_bytes(&self, name: &str, mut bytes: Vec<u8>) -> io::Result<String> {
        let nonce = random::<NONCE_LEN>()?;
        let (once, bound) = (Nonce::assume_unique_for_key(nonce), Aad::from(name));
        aes(&self.key)
            .and_then(|key| key.seal_in_place_append_tag(once, bound, &mut bytes).ok())
            .ok_or_else(|| io::Error::other(format!("cannot encrypt {name}")))?;
        Ok(BASE64_STANDARD.encode([&nonce[..], &bytes].concat()))
    }

    pub(crate) fn open_bytes(&self, name: &str, sealed: &str) -> Option<Vec<u8>> {
        [&self.key].into_iter().chain(&self.older).find_map(|key| {
            let mut bytes = BASE64_STANDARD.decode(sealed).ok()?;
            let (nonce, sealed) = bytes.split_first_chunk_mut()?;
            let (once, bound) = (Nonce::assume_unique_for_key(*nonce), Aad::from(name));
            Some(aes(key)?.open_in_place(once, bound, sealed).ok()?.to_vec())
        })
    }
}

fn aes(key: &Key) -> Option<LessSafeKey> {
    UnboundKey::new(&AES_256_GCM, key).ok().map(LessSafeKey::new)
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map(|()| bytes).map_err(|_| io::Error::other("the kernel gives no random bytes"))
}
