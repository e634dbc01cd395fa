//! Namespaces, mounts, cgroups and processes. Internal to Bowline.
