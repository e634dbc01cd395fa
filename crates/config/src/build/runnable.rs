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
    if let Some(count) = merged.number("server.bootstrap_expect").filter(|n| server && *n > 1) {
        refuse(
            "server.bootstrap_expect",
            &format!(
                "server.bootstrap_expect asks for {count} servers, and Bowline does not form clusters yet"
            ),
            "Set bootstrap_expect = 1 to run this machine alone.",
        );
    }
    match (server, client) {
        (false, true) => refuse(
            "client.enabled",
            "a client needs a server in the same agent, since Bowline does not form clusters yet",
            "Add server { enabled = true }.",
        ),
        (false, false) => refuse(
            "server.enabled",
            "neither a server nor a client is enabled",
            "Add server { enabled = true } and client { enabled = true }, or pass -dev.",
        ),
        (true, _) => {}
    }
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
