//! The built-in CNI plugins. Internal to Bowline.
