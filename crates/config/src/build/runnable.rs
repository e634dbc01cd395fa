//! Whether sound files describe an agent that Bowline can run.

use diagnostic::Diagnostic;

use crate::merged::Merged;
use crate::report::Report;

pub(crate) fn check_it_can_run(merged: &Merged, dev: bool, report: &mut Report) {
    let mut refuse = |key: &str, why: &str, cure: &str| {
        let message = format!("cannot run: {why}");
        let error = match merged.origin(key) {
            Some(origin) => origin.error(message),
            None => Diagnostic::error(message),
        };
        report.error(|| error.help(cure.to_owned()));
    };
    let (server, client) = (merged.is_on("server.enabled"), merged.is_on("client.enabled"));
    if !server && !client {
        refuse(
            "server.enabled",
            "neither a server nor a client is enabled",
            "Add server { enabled = true } and client { enabled = true }, or pass -dev.",
        );
    }
    super::cluster::check_it_can_join(merged, &mut refuse);
    if merged.text("data_dir").is_none() && !dev {
        refuse(
            "data_dir",
            "data_dir is not set",
            "Add data_dir = \"/var/lib/bowline\", or pass -data-dir.",
        );
    }
    if server && !client {
        warn_of_idle_client(merged, report);
    }
}

fn warn_of_idle_client(merged: &Merged, report: &mut Report) {
    let turned_off = merged.switch("client.enabled").is_some();
    let networks = merged.host_networks.iter().flat_map(|(_, block)| &block.values);
    let mut settings = merged.values.iter().chain(networks);
    let idle = settings.find(|(key, _)| key.starts_with("client.") || key.starts_with("plugin "));
    if let Some((_, setting)) = idle.filter(|_| !turned_off) {
        report.warn(|| {
            let message = "client and plugin settings have no effect: the client is not enabled";
            let cure = "Add client { enabled = true } to run tasks on this machine.";
            setting.origin.discreet_warning(message.to_owned()).help(cure.to_owned())
        });
    }
}
