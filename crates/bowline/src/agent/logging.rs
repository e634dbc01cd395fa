//! The agent's own log, on standard error.

use config::LogLevel;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, fmt, reload};

pub(super) struct Log(reload::Handle<LevelFilter, Registry>);

pub(super) fn start(level: LogLevel, json: bool) -> Log {
    let (level, handle) = reload::Layer::new(filter(level));
    let registry = tracing_subscriber::registry().with(level);
    // Reporting a closed standard error on standard error would panic.
    let log = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let log = log.log_internal_errors(false);
    if json {
        registry.with(log.json().flatten_event(true)).init();
    } else {
        registry.with(log).init();
    }
    Log(handle)
}

impl Log {
    pub(super) fn set_level(&self, level: LogLevel) {
        // It fails only once the log is gone.
        let _ = self.0.reload(filter(level));
    }
}

fn filter(level: LogLevel) -> LevelFilter {
    match level {
        LogLevel::Trace => LevelFilter::TRACE,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Off => LevelFilter::OFF,
    }
}
