//! The agent's own log, on standard error.

use config::LogLevel;
use tracing_subscriber::filter::LevelFilter;

pub(super) fn start(level: LogLevel, json: bool) {
    let level = match level {
        LogLevel::Trace => LevelFilter::TRACE,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Off => LevelFilter::OFF,
    };
    // Reporting a closed standard error on standard error would panic.
    let log = tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr);
    let log = log.with_target(false).log_internal_errors(false);
    if json { log.json().flatten_event(true).init() } else { log.init() }
}
