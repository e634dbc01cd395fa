//! The one source of ciphers for TLS, and the reader of its files. Internal to Bowline.

mod anyone;
mod files;

use rustls::crypto::{CryptoProvider, ring};

pub use anyone::Anyone;
pub use files::{identity, trust};

#[allow(deprecated, reason = "it lacks post-quantum keys, but the other is a large C build")]
pub fn provider() -> CryptoProvider {
    ring::default_provider()
}
