//! What a download is checked against.

use serde::{Deserialize, Serialize};

use crate::Word;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checksum {
    /// In lower-case hex.
    Digest(Hash, String),
    /// The address of a list such as `sha256sum` prints.
    Listed(String),
}

crate::words! {
    Hash { Md5 = "md5", Sha1 = "sha1", Sha256 = "sha256", Sha512 = "sha512" }
}

impl Checksum {
    /// `sha256:HEX`, `file:ADDRESS`, or bare hex, whose length tells the hash.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (kind, hex) = text.trim().split_once(':').unwrap_or(("", text.trim()));
        if kind == "file" {
            return Ok(Self::Listed(hex.to_owned()));
        }
        let digits = |hash| match hash {
            Hash::Md5 => 32,
            Hash::Sha1 => 40,
            Hash::Sha256 => 64,
            Hash::Sha512 => 128,
        };
        let by_length = || Hash::ALL.iter().copied().find(|hash| digits(*hash) == hex.len());
        let hash =
            if kind.is_empty() { by_length() } else { Hash::from_word(&kind.to_lowercase()) };
        let hash = hash.ok_or_else(|| {
            format!(
                "the checksum {text:?} does not start with md5:, sha1:, sha256:, sha512: or file:"
            )
        })?;
        if hex.len() != digits(hash) || !hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(format!("the checksum {text:?} is not {} hex digits", digits(hash)));
        }
        Ok(Self::Digest(hash, hex.to_ascii_lowercase()))
    }
}
