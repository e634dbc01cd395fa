//! Templates, and the variables that they read.

mod variables;
