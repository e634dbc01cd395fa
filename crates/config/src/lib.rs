//! Reads agent configuration. Internal to Bowline.
//!
//! Files are parsed (`hcl1`), checked against every key that Nomad knows (`schema`), merged
//! (`merged`), and then turned into a strict [`Config`] (`build`). Addresses stay templates until
//! the caller supplies the host's interfaces.

mod build;
mod cluster;
mod consul;
mod fields;
mod files;
mod flags;
mod http;
mod interface;
mod merged;
mod networks;
mod origin;
mod reload;
mod report;
mod schema;
mod secrets;
mod settings;
mod sockaddr;
mod walk;

use std::path::PathBuf;

use diagnostic::Diagnostic;

pub use cluster::{Cluster, Etcd, Hidden};
pub use consul::ConsulApi;
pub use fields::read_fields;
pub use flags::Flags;
pub use http::{Http, HttpAddresses, Tls};
pub use interface::{Interface, InterfaceFlags};
pub use reload::Fixed;
pub use settings::{Bridge, Client, Config, Garbage, LogLevel};
pub use sockaddr::sockaddr;

use merged::Merged;
use report::Report;

#[derive(Debug)]
pub struct Loaded {
    pub config: Config,
    pub warnings: Vec<Diagnostic>,
    pub fixed: Fixed,
}

/// Merges `paths` (files or directories) in order, and then `flags`.
///
/// A failure holds the warnings, followed by the errors. When the files are sound but describe an
/// agent that cannot run, each error's message starts with `cannot run: `.
pub fn load(paths: &[PathBuf], flags: &Flags) -> Result<Loaded, Vec<Diagnostic>> {
    let mut report = Report::default();
    let mut merged = Merged::default();
    for source in files::read_all(paths, &mut report) {
        match hcl1::parse(&source.text) {
            Ok(items) => walk::merge_file(&source, &items, &mut merged, &mut report),
            Err(fault) => report.error(|| {
                let origin = origin::Origin::File(source.clone(), fault.span);
                origin.error(fault.message).help(fault.help.map(str::to_owned))
            }),
        }
    }
    flags.merge_into(&mut merged);
    let config = build::config(&merged, flags.dev, &mut report);
    // What is missing from half-read files says nothing.
    if !report.has_errors() {
        build::check_it_can_run(&merged, flags.dev, &mut report);
    }
    report.finish().map(|warnings| Loaded { fixed: Fixed::of(merged, &config), config, warnings })
}
