//! Parameterized jobs, and where a child job came from.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameterized {
    pub payload: PayloadRule,
    pub meta_required: Vec<String>,
    pub meta_optional: Vec<String>,
}

impl Parameterized {
    pub fn meta_keys(&self) -> impl Iterator<Item = &String> {
        self.meta_required.iter().chain(&self.meta_optional)
    }
}

crate::words! {
    PayloadRule { Optional = "optional", Required = "required", Forbidden = "forbidden" }
}

/// Of a job that a periodic or parameterized one launched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// Its ID, in the same namespace.
    pub parent: String,
    pub dispatched: bool,
    pub idempotency_token: Option<String>,
    pub payload: Payload,
}

/// Bytes, kept in base64.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payload(String);

impl Payload {
    /// As in Nomad.
    pub const MAX_BYTES: usize = 16 << 10;

    pub fn of(bytes: &[u8]) -> Result<Self, InvalidPayload> {
        let fits = bytes.len() <= Self::MAX_BYTES;
        fits.then(|| Self(STANDARD.encode(bytes))).ok_or(InvalidPayload::TooLarge)
    }

    pub fn from_base64(text: &str) -> Result<Self, InvalidPayload> {
        Self::of(&STANDARD.decode(text).map_err(|_| InvalidPayload::Encoding)?)
    }

    /// `None` if it is empty.
    pub fn base64(&self) -> Option<&str> {
        Some(self.0.as_str()).filter(|text| !text.is_empty())
    }

    /// `None` if it is empty.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        STANDARD.decode(self.base64()?).ok()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidPayload {
    #[error("the payload is larger than the limit of {} bytes", Payload::MAX_BYTES)]
    TooLarge,
    #[error("the payload is not base64")]
    Encoding,
}
