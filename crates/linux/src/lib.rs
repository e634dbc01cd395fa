//! Namespaces, mounts, cgroups and processes. Internal to Bowline.

#![allow(unsafe_code)]

pub mod fs;
