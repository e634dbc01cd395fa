//! The one source of ciphers for TLS, and the reader of its files. Internal to Bowline.

mod anyone;
mod files;

use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{self, kx_group};

pub use anyone::Anyone;
pub use files::{identity, trust};

#[allow(deprecated, reason = "it lacks post-quantum keys, but the other is a large C build")]
pub fn provider() -> CryptoProvider {
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    CryptoProvider { kx_groups, ..ring::default_provider() }
}

/// For connections that have Bowline at both ends. Offered P-384, rustls's server would insist on
/// it, at the price of a round trip and many times the work.
pub fn provider_between_ourselves() -> CryptoProvider {
    CryptoProvider { kx_groups: vec![kx_group::X25519], ..provider() }
}
