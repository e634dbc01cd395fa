//! Access control policies, and what they permit. Internal to Bowline.

mod capability;

pub use capability::{Capability, Level, PoolCapability, VariableCapability};
