//! An allocation's network sandbox. Internal to Bowline.
//!
//! [`Network::plan`] gives an [`Intent`], which the caller stores before [`Network::add`] acts on
//! it. [`Network::delete`] needs only that record. Every call blocks, and calls for different
//! allocations may run at once.

mod availability;
mod error;
pub mod files;
pub mod host;
mod listeners;
mod plan;
mod record;
mod sandbox;
mod settings;

pub use availability::Unavailable;
pub use error::Error;
pub use listeners::{Listener, listeners};
pub use netlink::diag::Protocol;
pub use record::{Attachment, Intent, Mode, PortMapping, Request};
pub use sandbox::{Liveness, Network};
pub use settings::Settings;
