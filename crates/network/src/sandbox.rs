//! Making, checking and removing sandboxes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use failpoint::Step;
use linux::netns::Namespace;
use netlink::route::Routing;
use plugins::{BridgeSpec, OtherAddresses};

use crate::record::{NamespaceOwner, VERSION, check_version};
use crate::{Attachment, Error, Intent, Settings, Unavailable};
use crate::{address, availability, listeners, pin, plan, survey};

pub(crate) const TABLE: &str = "bowline";
/// Where libcni looks.
pub(crate) const CACHE: &str = "/var/lib/cni/results";

/// The node's sandboxes. Keep one for the life of the process.
pub struct Network {
    /// As configured. See [`Network::present_settings`].
    pub(crate) settings: Settings,
    /// Taken after the keeper's lock, if both are.
    pub(crate) overlay: Mutex<crate::overlay::Memory>,
    /// The configured gateway is the node's own address, and so must stay.
    pub(crate) lends_gateway: AtomicBool,
    /// Empty where it cannot be read, which then proves nothing.
    pub(crate) boot_id: String,
    pub(crate) host: Arc<plugins::Host>,
    /// With the built-in plugins alone.
    pub(crate) runtime: cni::Runtime,
    /// `cni_config_dir` and `cni_path` as they are now, since SIGHUP can change them.
    cni_folders: Mutex<(PathBuf, Vec<PathBuf>)>,
    pub(crate) answers: Mutex<survey::Answers>,
    pub(crate) keeper: OnceLock<crate::repair::Keeper>,
    /// Those of configured networks that the built-in plugin has served.
    other_bridges: Mutex<BTreeSet<String>>,
}

/// `Gone` permits rebuilding, and so does `Broken` while no task runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Gone,
    /// A part of it is proved to be gone.
    Broken(String),
    Unknown(String),
}

impl Network {
    /// Changes nothing.
    pub fn new(settings: Settings) -> Self {
        let host = Arc::new(plugins::Host::new(TABLE));
        let boot_id = linux::process::boot_id().unwrap_or_default();
        // Unlike the file's path, this stays this very program after an upgrade.
        let mut runtime =
            plugins::runtime(&host).with_stand_in(format!("/proc/{}/exe", std::process::id()));
        if tracing::enabled!(tracing::Level::DEBUG) {
            runtime = runtime.with_observer(log);
        }
        Self {
            cni_folders: Mutex::new((settings.cni_config_dir.clone(), settings.cni_path.clone())),
            settings,
            overlay: Mutex::default(),
            lends_gateway: AtomicBool::new(false),
            boot_id,
            runtime,
            host,
            answers: Mutex::default(),
            keeper: OnceLock::new(),
            other_bridges: Mutex::default(),
        }
    }

    /// Shows each call of a plugin to `observer`, in place of the debug log.
    #[must_use]
    pub fn observed(self, observer: impl Fn(&cni::Exchange) + Send + Sync + 'static) -> Self {
        Self { runtime: self.runtime.with_observer(observer), ..self }
    }

    /// For sandboxes that are planned from now on.
    pub fn set_cni_folders(&self, config_dir: PathBuf, path: Vec<PathBuf>) {
        *self.cni_folders.lock().unwrap_or_else(PoisonError::into_inner) = (config_dir, path);
    }

    pub(crate) fn cni_config_dir(&self) -> PathBuf {
        self.cni_folders.lock().unwrap_or_else(PoisonError::into_inner).0.clone()
    }

    pub(crate) fn cni_path(&self) -> Vec<PathBuf> {
        self.cni_folders.lock().unwrap_or_else(PoisonError::into_inner).1.clone()
    }

    /// Checks, changing nothing, that bridge mode can work.
    pub fn availability(&self) -> Result<(), Unavailable> {
        availability::check(&self.present_settings(), &self.host)
    }

    /// Makes the bridge ahead of any allocation, so that its gateway can be the node's address.
    pub fn ensure_bridge(&self) -> Result<(), Error> {
        let _in_use = self.host.in_use()?;
        self.lends_gateway.store(true, Ordering::Relaxed);
        let spec = BridgeSpec {
            name: &self.settings.bridge_name,
            mtu: None,
            gateways: &self.settings.gateways(),
            other_addresses: OtherAddresses::Keep,
        };
        self.host.ensure_bridge(&mut Routing::open()?, &spec)?;
        Ok(())
    }

    /// Makes the sandbox, or leaves nothing of it. After a crash in here, [delete](Self::delete)
    /// first; after a reboot, also [plan](Self::plan) afresh.
    pub fn add(&self, intent: &Intent) -> Result<Attachment, Error> {
        check_version(intent.version)?;
        self.kept(intent, || self.make(intent))
    }

    fn make(&self, intent: &Intent) -> Result<Attachment, Error> {
        let (path, is_ours) = (intent.namespace(), intent.namespace_owner == NamespaceOwner::Agent);
        let cookie = match (Namespace::open(path)?, is_ours) {
            (Some(_), true) => return Err(Error::Exists(path.to_owned())),
            (Some(theirs), false) => Some(theirs.cookie()?),
            (None, false) => return Err(Error::NoNamespace(path.to_owned())),
            (None, true) => None,
        };
        let unchecked = listeners::refuse_clashes(intent)?;

        let _in_use = self.host.in_use()?;
        let cookie = cookie.map_or_else(|| self.make_namespace(intent), Ok)?;
        failpoint::reach(Step::NamespaceMade);
        let mut added = self.attach(intent).map_err(|error| match pin::remove(intent) {
            Ok(()) => error,
            Err(also) => Error::Several(vec![error, also]),
        })?;
        added.warnings.extend(unchecked);
        added.warnings.extend(crate::unheeded::warnings(intent));
        Ok(attachment(intent, cookie, added))
    }

    fn make_namespace(&self, intent: &Intent) -> Result<u64, Error> {
        if !intent.configured && intent.list.name == plan::NETWORK {
            self.host.make_folder(&Path::new(plan::LEASES).join(plan::NETWORK))?;
        }
        // A plain file may have outlived its mount.
        pin::remove(intent)?;
        Ok(Namespace::create(&self.prepare_pin(intent)?)?)
    }

    fn attach(&self, intent: &Intent) -> Result<cni::Added, Error> {
        if intent.configured {
            let path = intent.namespace();
            let inside = Namespace::open(path)?.ok_or_else(|| Error::NoNamespace(path.into()))?;
            let (mut inside, ifname) = (inside.run(Routing::open)??, &intent.arguments.ifname);
            // The plugins would refuse, and undoing that would remove the interface.
            if ifname != "lo" && inside.link(ifname)?.is_some() {
                return Err(Error::InterfaceExists {
                    namespace: path.into(),
                    ifname: ifname.clone(),
                });
            }
            inside.set_up("lo", true)?;
            // So that they go again with the last agent. Whoever needs one reports its absence.
            for folder in plugins::lease_folders(&intent.list).chain([CACHE.into()]) {
                let _ = self.host.make_folder(&folder);
            }
        }
        let added = self.runtime_for(intent).add(&intent.list, &intent.arguments)?;
        if intent.configured && intent.implementations.get("bridge") == Some(&cni::Source::BuiltIn)
        {
            let mut bridges = self.other_bridges.lock().unwrap_or_else(PoisonError::into_inner);
            bridges.extend(added.result.host_interfaces().next().map(String::from));
        }
        Ok(added)
    }

    /// The plugins that served the intent, whatever the folders hold today.
    pub(crate) fn runtime_for(&self, intent: &Intent) -> cni::Runtime {
        let runtime = self.locking_runtime().with_path(&intent.plugin_path);
        let runtime = runtime.with_sources(intent.implementations.clone());
        if intent.configured { runtime.with_cache(CACHE) } else { runtime }
    }

    pub(crate) fn locking_runtime(&self) -> cni::Runtime {
        self.runtime.clone().with_locks(format!("/run/{TABLE}-net/attachments"))
    }

    /// Whether the sandbox is still the one that was made.
    pub fn liveness(&self, intent: &Intent, attachment: &Attachment) -> Liveness {
        self.examine(intent, attachment)
            .unwrap_or_else(|error| Liveness::Unknown(error.to_string()))
    }

    fn examine(&self, intent: &Intent, attachment: &Attachment) -> Result<Liveness, Error> {
        check_version(intent.version.max(attachment.version))?;
        if intent.boot_id != self.boot_id && !intent.boot_id.is_empty() && !self.boot_id.is_empty()
        {
            return Ok(Liveness::Gone);
        }
        let cookie = Namespace::open(intent.namespace())?.map(|it| it.cookie()).transpose()?;
        let mounted = cookie == Some(attachment.namespace_cookie);
        // Our veth ends with its namespace, so it is a second witness. Others' links may not.
        let veth = attachment.result.host_interfaces().last().filter(|_| !intent.configured);
        let wired =
            veth.map(|name| Routing::open()?.link(name)).transpose()?.map(|it| it.is_some());
        let (path, veth) = (intent.namespace().display(), veth.unwrap_or_default());
        Ok(match (mounted, wired.unwrap_or(mounted)) {
            (true, true) => Liveness::Alive,
            (false, false) => Liveness::Gone,
            (true, false) => {
                Liveness::Broken(format!("{path} is there, but its link {veth} is gone"))
            }
            (false, true) => {
                Liveness::Broken(format!("{path} is gone, but its link {veth} is there"))
            }
        })
    }

    /// Removes whatever exists of the sandbox. It carries on past errors and gives them all;
    /// call it again until it succeeds.
    pub fn delete(&self, intent: &Intent) -> Result<(), Error> {
        check_version(intent.version)?;
        self.released(intent, || self.unmake(intent))
    }

    fn unmake(&self, intent: &Intent) -> Result<(), Error> {
        // Bridge mode has nothing to undo inside. Other plugins may have lent a device.
        let is_there =
            intent.configured && !matches!(Namespace::open(intent.namespace()), Ok(None));
        let netns = intent.arguments.netns.clone().filter(|_| is_there);
        let arguments = cni::Attachment { netns, ..intent.arguments.clone() };
        let detached = self.runtime_for(intent).del(&intent.list, &arguments, None);
        failpoint::reach(Step::NetworkDetached);
        Error::gather(detached.err().map(Error::from).into_iter().chain(pin::remove(intent).err()))
    }

    /// Removes the bridge, rules, folders and settings that Bowline made or changed, unless
    /// something is still attached to the bridge.
    pub fn remove_shared(&self) -> Result<(), Error> {
        if !availability::is_privileged() {
            return Ok(());
        }
        let mut no_repairs = self.hold_still();
        *self.overlay() = Default::default();
        no_repairs.iter_mut().try_for_each(|state| state.claims.set_tunnel(&self.host, None))?;
        let others = self.other_bridges.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bridges = others.iter().chain([&self.settings.bridge_name]);
        Ok(bridges.try_for_each(|bridge| self.host.remove_shared(bridge))?)
    }
}

pub(crate) fn attachment(intent: &Intent, namespace_cookie: u64, added: cni::Added) -> Attachment {
    let cni::Added { result, mut warnings } = added;
    let choice = address::choose(&result, &intent.arguments.ifname);
    let (alloc, network) = (&intent.arguments.container_id, &intent.list.name);
    tracing::debug!(%alloc, %network, "chose {choice}");
    warnings.extend(shortfall(intent, &choice).filter(|_| intent.configured));
    let address::Choice { ipv4, ipv6, interface, reason: _ } = choice;
    Attachment { version: VERSION, namespace_cookie, result, interface, ipv4, ipv6, warnings }
}

/// What a job may expect of a configured network, and will not get.
fn shortfall(intent: &Intent, choice: &address::Choice) -> Option<String> {
    let network = &intent.list.name;
    if choice.reason == address::Reason::NoAddress {
        return Some(format!(
            "CNI network {network:?} gave no address, so no port is published and \
             NOMAD_ALLOC_IP_* is not set; if it should, give its plugin an \"ipam\""
        ));
    } else if !intent.ports.is_empty() && !intent.list.has_capability(plan::PORT_MAPPINGS) {
        return Some(format!(
            "CNI network {network:?} does not publish ports, so they are reached only at the \
             allocation's own address; to publish them, add the portmap plugin with \
             \"capabilities\": {{\"portMappings\": true}}"
        ));
    }
    let lacks = |ipv4: bool| if ipv4 { choice.ipv4.is_none() } else { choice.ipv6.is_none() };
    let port = intent.ports.iter().find(|port| lacks(port.host_ip.is_ipv4()))?;
    Some(format!(
        "port {} cannot be reached at {}, since CNI network {network:?} gave no address of that \
         family; use a host network of the other family",
        port.host_port, port.host_ip
    ))
}

/// Without the input, which can hold secrets.
fn log(call: &cni::Exchange) {
    let plugin = call.input.get("type").and_then(|kind| kind.as_str());
    if let Some(plugin) = plugin.filter(|_| call.command != cni::Command::Status) {
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let (alloc, stderr) = (&call.attachment.container_id, words(call.stderr));
        tracing::debug!(%alloc, stderr, "{} by plugin {plugin}: {}", call.command, words(call.stdout));
    }
}
