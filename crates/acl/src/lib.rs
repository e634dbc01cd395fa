//! Access control policies, and what they permit. Internal to Bowline.

mod capability;
mod pattern;
mod read;
mod rules;
mod vocabulary;

pub use capability::{Capability, Level, PoolCapability, VariableCapability};
pub use read::{MAX_POLICY_BYTES, Policy, read};
pub use rules::Rules;
