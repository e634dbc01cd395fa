//! The one source of ciphers for TLS. Internal to Bowline.

use rustls::crypto::{CryptoProvider, ring};

#[allow(deprecated, reason = "it lacks post-quantum keys, but the other is a large C build")]
pub fn provider() -> CryptoProvider {
    ring::default_provider()
}
