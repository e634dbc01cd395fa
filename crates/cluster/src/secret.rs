//! The cluster's secret, and the proof of it.

use std::num::NonZeroU32;

use ring::{hmac, pbkdf2};

/// Whoever poses as a server gets one proof to guess against. This makes each guess slow.
const ROUNDS: NonZeroU32 = NonZeroU32::new(50_000).expect("it is not zero");

#[derive(Clone)]
pub struct Secret(hmac::Key);

impl Secret {
    pub fn new(text: &str) -> Self {
        let mut key = [0; 32];
        let salt = b"bowline cluster_secret";
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt, text.as_bytes(), &mut key);
        Self(hmac::Key::new(hmac::HMAC_SHA256, &key))
    }

    /// Bytes that only a holder of the secret can make, and that tell nothing of it.
    pub fn derive(&self, parts: &[&[u8]]) -> [u8; 32] {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(hmac::sign(&self.0, &joined(parts)).as_ref());
        bytes
    }

    pub(crate) fn has_derived(&self, parts: &[&[u8]], proof: &[u8]) -> bool {
        hmac::verify(&self.0, &joined(parts), proof).is_ok()
    }
}

/// With each part's length, so that no two lists give the same bytes.
fn joined(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| [&(part.len() as u64).to_be_bytes()[..], part].concat()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_holds_only_for_its_secret_and_its_parts() {
        let (ours, theirs) = (Secret::new("ours"), Secret::new("theirs"));
        let proof = ours.derive(&[b"ab", b"c"]);
        assert!(ours.has_derived(&[b"ab", b"c"], &proof));
        assert!(!ours.has_derived(&[b"a", b"bc"], &proof));
        assert!(!theirs.has_derived(&[b"ab", b"c"], &proof));
    }
}
