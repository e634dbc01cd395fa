//! A runtime for the Container Network Interface.
