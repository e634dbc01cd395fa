//! Cluster state, scheduling and the HTTP API. Internal to Bowline.
