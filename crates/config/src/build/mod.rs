//! Turns merged settings into a [`Config`], checking each value.

mod artifact;
mod client;
mod cluster;
mod discovery;
mod docker;
mod drivers;
mod garbage;
mod graces;
mod mesh;
mod overlay;
mod runnable;
mod security;
mod telemetry;
mod values;

use diagnostic::did_you_mean;

pub(crate) use runnable::check_it_can_run;

use crate::http::{self, Http};
use crate::merged::Merged;
use crate::report::Report;
use crate::sockaddr::Template;
use crate::{Config, LogLevel};

const DEFAULT_HTTP_PORT: u16 = 4646;

const LOG_LEVELS: [(&str, LogLevel); 6] = [
    ("trace", LogLevel::Trace),
    ("debug", LogLevel::Debug),
    ("info", LogLevel::Info),
    ("warn", LogLevel::Warn),
    ("error", LogLevel::Error),
    ("off", LogLevel::Off),
];

/// A bad value is reported and stands as its default, so that one run finds them all.
pub(crate) fn config(merged: &Merged, dev: bool, report: &mut Report) -> Config {
    let mut reader = Reader { merged, report };
    let client = client::build(&mut reader, dev);
    let bind = reader.template("bind_addr", http::parse_listen);
    let cluster = cluster::build(&mut reader, bind.clone());
    let listen = reader.template("addresses.http", http::parse_listen);
    Config {
        name: reader.parse("name", values::name),
        region: reader.parse("region", values::name).unwrap_or_else(|| "global".into()),
        datacenter: reader.parse("datacenter", values::datacenter).unwrap_or_else(|| "dc1".into()),
        data_dir: reader.parse("data_dir", values::absolute_path),
        log_level: reader.choice("log_level", &LOG_LEVELS).unwrap_or(LogLevel::Info),
        log_json: merged.is_on("log_json"),
        http: Http {
            port: reader.port("ports.http").unwrap_or(DEFAULT_HTTP_PORT),
            listen: listen.or(bind),
            advertise: reader.template("advertise.http", http::parse_advertised),
        },
        consul: discovery::consul_api(&mut reader),
        access_control: merged.switch("acl.enabled"),
        token_lifetimes: security::token_lifetimes(&mut reader),
        tls: security::tls(&mut reader),
        is_server: merged.is_on("server.enabled"),
        cluster,
        retention: garbage::retention(&mut reader),
        graces: graces::graces(&mut reader),
        mesh: mesh::settings(&mut reader),
        overlay: overlay::settings(&mut reader),
        telemetry: telemetry::settings(&mut reader),
        client: merged.is_on("client.enabled").then_some(client),
    }
}

struct Reader<'a> {
    merged: &'a Merged,
    report: &'a mut Report,
}

impl Reader<'_> {
    fn reject(&mut self, key: &str, why: &str, help: Option<String>) {
        if let Some(origin) = self.merged.origin(key) {
            self.report.error(|| origin.error(format!("{key}: {why}")).help(help));
        }
    }

    fn parse<T>(&mut self, key: &str, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        parse(self.merged.text(key)?).map_err(|why| self.reject(key, &why, None)).ok()
    }

    /// One of a few words, in any letter case.
    fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Option<T> {
        let text = self.merged.text(key)?;
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        if found.is_none() {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            let why = format!("{text:?} is not one of {}", words.join(", "));
            self.reject(key, &why, did_you_mean(text, words));
        }
        found.map(|(_, value)| *value)
    }

    fn port(&mut self, key: &str) -> Option<u16> {
        let number = self.merged.number(key)?;
        let why = format!("{number} is not a port from 1 to 65535");
        number.try_into().map_err(|_| self.reject(key, &why, None)).ok()
    }

    /// Plain text is checked now, by `check`; a template's result only once it is known.
    fn template<T>(
        &mut self,
        key: &'static str,
        check: fn(&str) -> Result<T, String>,
    ) -> Option<Template> {
        let origin = self.merged.origin(key)?;
        self.parse(key, |text| {
            let template = Template::new(key, text, origin.clone())?;
            template.literal().map(check).transpose()?;
            Ok(template)
        })
    }
}
