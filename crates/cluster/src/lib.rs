//! How the machines of a cluster know and call each other. Internal to Bowline.
//!
//! Only servers listen. A machine first enrols: it and a server prove the secret to each other, and
//! it gets a certificate for its own key. Every later connection is mutual TLS, opens with one line
//! each way, and then serves one [`Purpose`].

mod address_book;
mod authority;
mod caller;
mod greeting;
pub mod http;
mod member;
mod port;
mod relay;
mod secret;
mod watched;

pub use authority::Authority;
pub use caller::{Caller, Unanswered};
pub use greeting::Purpose;
pub use member::Member;
pub use port::{Visitor, listen};
pub use secret::Secret;
pub use watched::Watched;

pub type Stream = tokio_rustls::TlsStream<tokio::net::TcpStream>;
