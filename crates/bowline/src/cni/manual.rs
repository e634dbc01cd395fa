//! `bowline cni add`, `del`, `check`, `gc` and `list`.

use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, Result, bail};
use cni::{Exchange, Skipped, Source};
use network::{ManualRequest, Mode, Network, SurveyedPlugin};

use crate::terminal::{self, Diagnostics, harmless, say};

#[derive(clap::Args)]
pub(crate) struct Setup {
    /// An agent's configuration, for its cni_config_dir and cni_path; may be repeated
    #[arg(long, value_name = "FILE_OR_DIR")]
    config: Vec<PathBuf>,
    /// The folder of network files, in place of the agent's
    #[arg(long, value_name = "DIR", env = "NETCONFPATH")]
    cni_config_dir: Option<PathBuf>,
    /// The folders of plugins, joined by ":", in place of the agent's
    #[arg(long, value_name = "DIRS", env = "CNI_PATH")]
    cni_path: Option<String>,
    /// Show each plugin's input and output
    #[arg(long = "v", alias = "verbose")]
    verbose: bool,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The "name" in a network's file
    #[arg(value_name = "NETWORK")]
    network: String,
    /// A network namespace: its path, or its name in /run/netns
    #[arg(value_name = "NETNS")]
    netns: PathBuf,
    /// The interface inside it; eth0 by default
    #[arg(long, value_name = "NAME", env = "CNI_IFNAME", default_value = "eth0")]
    ifname: String,
    /// Arguments for the plugins, as KEY=VALUE;KEY=VALUE
    #[arg(long, value_name = "PAIRS", env = "CNI_ARGS", default_value = "")]
    args: String,
    /// Capability arguments, such as {"portMappings": [...]}
    #[arg(long, value_name = "JSON", env = "CAP_ARGS", default_value = "{}")]
    cap_args: String,
    #[command(flatten)]
    setup: Setup,
}

#[derive(clap::Args)]
pub(crate) struct GcArgs {
    /// The "name" in a network's file
    #[arg(value_name = "NETWORK")]
    network: String,
    /// A namespace whose attachment is kept, even if it is gone
    #[arg(value_name = "NETNS")]
    netns: Option<PathBuf>,
    #[command(flatten)]
    setup: Setup,
}

pub(super) fn add(args: &Args) -> Result<()> {
    let (network, request) = (args.setup.privileged()?, args.request()?);
    let intent = network.plan_manual(&request)?;
    let attachment = network.add(&intent)?;
    attachment
        .warnings
        .iter()
        .for_each(|it| terminal::warn(format_args!("Warning: {}", harmless(it))));
    Ok(say(format_args!("{:#}", attachment.result.to_json(intent.cni_version())?))?)
}

pub(super) fn del(args: &Args) -> Result<()> {
    let (network, request) = (args.setup.privileged()?, args.request()?);
    let intent = match network.recall(&request)? {
        Some((intent, _)) => intent,
        None => network.plan_manual(&request)?,
    };
    Ok(network.delete(&intent)?)
}

pub(super) fn check(args: &Args) -> Result<()> {
    let (network, request) = (args.setup.privileged()?, args.request()?);
    let Some((intent, attachment)) = network.recall(&request)? else {
        // A network that cannot be used at all is the likelier cause.
        network.plan_manual(&request)?;
        let (netns, ifname) = (args.netns.display(), &args.ifname);
        bail!("there is no record of {ifname} in {netns} on this network; run \"bowline cni add\"");
    };
    report(&network.check(&intent, &attachment)?)
}

pub(super) fn gc(args: &GcArgs) -> Result<()> {
    let network = args.setup.privileged()?;
    let mut live = Vec::new();
    if let Some(namespace) = args.netns.clone() {
        let request = ManualRequest {
            network: args.network.clone(),
            namespace,
            ifname: "eth0".into(),
            args: Vec::new(),
            capability_args: cni::Object::new(),
        };
        live.push(network.plan_manual(&request)?);
        live.extend(network.recall(&request)?.map(|(intent, _)| intent));
    }
    report(&network.gc(&Mode::Cni(args.network.clone()), &live)?)
}

pub(super) fn list(setup: &Setup) -> Result<()> {
    let survey = setup.network()?.survey();
    if let Some(problem) = &survey.problem {
        bail!("{problem}");
    } else if survey.networks.is_empty() {
        say("No CNI networks")?;
    }
    for network in &survey.networks {
        let name = network.name.as_deref().unwrap_or("(no name)");
        let version = network.version.map_or("refused".to_owned(), |it| format!("CNI {it}"));
        let plugins = network
            .plugins
            .iter()
            .map(|kind| format!("  {kind}: {}", whence(&survey.plugins[kind])));
        let problems = network.problems.iter().map(|problem| format!("  Problem: {problem}"));
        let heading = format!("{name}: {version}, in {}", network.file.display());
        [heading]
            .into_iter()
            .chain(plugins)
            .chain(problems)
            .chain(network.warnings.iter().map(|warning| format!("  Warning: {warning}")))
            .try_for_each(|line| say(harmless(&line)))?;
    }
    Ok(())
}

fn whence(plugin: &SurveyedPlugin) -> String {
    let release = plugin.release.as_deref().unwrap_or("version unknown");
    match &plugin.source {
        None => "missing".to_owned(),
        Some(Source::BuiltIn) => format!("built in, {release}"),
        Some(Source::Executable(path)) => format!("{}, {release}", path.display()),
    }
}

fn report(skipped: &[Skipped]) -> Result<()> {
    Ok(skipped.iter().try_for_each(|why| say(format_args!("Skipped: {why}")))?)
}

impl Args {
    fn request(&self) -> Result<ManualRequest> {
        let pair = |text: &str| match text.split_once('=') {
            Some((key, value)) => Ok((key.to_owned(), value.to_owned())),
            None => bail!("-args takes KEY=VALUE;KEY=VALUE, and {text:?} has no \"=\""),
        };
        Ok(ManualRequest {
            network: self.network.clone(),
            namespace: self.netns.clone(),
            ifname: self.ifname.clone(),
            args: self
                .args
                .split(';')
                .filter(|it| !it.is_empty())
                .map(pair)
                .collect::<Result<_>>()?,
            capability_args: serde_json::from_str(&self.cap_args)
                .context("-cap-args takes a JSON object")?,
        })
    }
}

impl Setup {
    fn privileged(&self) -> Result<Network> {
        if !rustix::process::geteuid().is_root() {
            bail!("running a network needs root. Run the same command with sudo.");
        }
        self.network()
    }

    fn network(&self) -> Result<Network> {
        let flags = config::Flags { dev: true, ..config::Flags::default() };
        let config = config::load(&self.config, &flags).map_err(Diagnostics)?.config;
        let client = config.client.context("this configuration has no client")?;
        let mut settings = node::network_settings(&client);
        if let Some(folder) = &self.cni_config_dir {
            settings.cni_config_dir = folder.clone();
        }
        if let Some(folders) = &self.cni_path {
            let folders = env::split_paths(folders).filter(|it| !it.as_os_str().is_empty());
            settings.cni_path = folders.map(path::absolute).collect::<Result<_, _>>()?;
        }
        let network = Network::new(settings);
        Ok(if self.verbose { network.observed(show) } else { network })
    }
}

/// On standard error, so that the result stays alone on standard output.
fn show(call: &Exchange) {
    let kind = call.input.get("type").and_then(|kind| kind.as_str()).unwrap_or_default();
    let place = call.program.map_or(format!("{kind} (built in)"), |it| it.display().to_string());
    let (attachment, input) = (call.attachment, serde_json::json!(call.input).to_string());
    let args: Vec<_> =
        attachment.args.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let netns = attachment.netns.clone().unwrap_or_default();
    let parts = [
        ("CNI_CONTAINERID", &*attachment.container_id),
        ("CNI_NETNS", &netns.to_string_lossy()),
        ("CNI_IFNAME", &attachment.ifname),
        ("CNI_ARGS", &args.join(";")),
        ("input", &input),
        ("output", call.stdout),
        ("stderr", call.stderr),
    ];
    let mut text = format!("==> {} {}\n", call.command, harmless(&place));
    for (label, value) in parts.into_iter().filter(|(_, value)| !value.trim().is_empty()) {
        let lines: Vec<_> = value.trim().lines().map(harmless).collect();
        text += &format!("    {label}: {}\n", lines.join("\n    "));
    }
    terminal::write_stderr(text.as_bytes());
}
