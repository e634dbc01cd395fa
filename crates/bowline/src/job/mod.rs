//! `bowline job`.

pub(crate) mod allocs;
pub(crate) mod children;
mod ended;
pub(crate) mod eval;
pub(crate) mod file;
mod health;
pub(crate) mod history;
pub(crate) mod init;
pub(crate) mod inspect;
pub(crate) mod plan;
pub(crate) mod progress;
pub(crate) mod restart;
pub(crate) mod rollout;
pub(crate) mod run;
mod startup;
pub(crate) mod status;
pub(crate) mod stop;
pub(crate) mod validate;
mod waiting;
