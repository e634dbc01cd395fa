//! Durable, versioned records. Internal to Bowline.
