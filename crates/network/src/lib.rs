//! An allocation's network sandbox. Internal to Bowline.
//!
//! [`Network::plan`] gives an [`Intent`], which the caller stores before [`Network::add`] acts on
//! it. [`Network::delete`] needs only that record. Every call blocks, and calls for different
//! allocations may run at once.

mod address;
mod availability;
mod error;
pub mod files;
pub mod host;
mod listeners;
mod manual;
mod overlaps;
pub mod overlay;
mod pin;
mod plan;
pub mod probe;
mod record;
pub mod repair;
mod sandbox;
mod settings;
mod survey;
mod unheeded;
mod upkeep;

pub use availability::Unavailable;
pub use error::Error;
pub use listeners::{Listener, listeners};
pub use manual::ManualRequest;
pub use netlink::diag::Protocol;
pub use pin::PINS;
pub use record::{Attachment, Intent, Mode, PortMapping, Request};
pub use sandbox::{Liveness, Network};
pub use settings::Settings;
pub use survey::{Survey, SurveyedNetwork, SurveyedPlugin};
