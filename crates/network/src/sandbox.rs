//! Making, checking and removing sandboxes.

use std::fs;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use linux::netns::Namespace;
use netlink::route::Routing;
use plugins::{BridgeSpec, OtherAddresses};

use crate::record::{VERSION, check_version};
use crate::{Attachment, Error, Intent, Request, Settings, Unavailable};
use crate::{availability, listeners, plan};

const TABLE: &str = "bowline";
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

/// The node's sandboxes. Keep one for the life of the process.
pub struct Network {
    settings: Settings,
    /// Empty where it cannot be read, which then proves nothing.
    boot_id: String,
    host: Arc<plugins::Host>,
    runtime: cni::Runtime,
}

/// Only `Gone` permits rebuilding.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Gone,
    Unknown(String),
}

impl Network {
    /// Changes nothing.
    pub fn new(settings: Settings) -> Self {
        let host = Arc::new(plugins::Host::new(TABLE));
        let boot_id = fs::read_to_string(BOOT_ID).unwrap_or_default().trim().to_owned();
        Self { settings, boot_id, runtime: plugins::runtime(&host), host }
    }

    /// Checks, changing nothing, that bridge mode can work.
    pub fn availability(&self) -> Result<(), Unavailable> {
        availability::check(&self.settings, &self.host)
    }

    /// Makes the bridge ahead of any allocation, so that its gateway can be the node's address.
    pub fn ensure_bridge(&self) -> Result<(), Error> {
        let _in_use = self.host.in_use()?;
        let spec = BridgeSpec {
            name: &self.settings.bridge_name,
            mtu: None,
            gateways: &self.settings.gateways(),
            other_addresses: OtherAddresses::Keep,
        };
        self.host.ensure_bridge(&mut Routing::open()?, &spec)?;
        Ok(())
    }

    /// Decides what to make. It has no effect, and looks at nothing.
    pub fn plan(&self, request: Request) -> Result<Intent, Error> {
        plan::plan(&self.settings, &self.boot_id, request)
    }

    /// Makes the sandbox, or leaves nothing of it. After a crash in here, [delete](Self::delete)
    /// first; after a reboot, also [plan](Self::plan) afresh.
    pub fn add(&self, intent: &Intent) -> Result<Attachment, Error> {
        check_version(intent.version)?;
        let path = intent.namespace();
        if Namespace::open(path)?.is_some() {
            return Err(Error::Exists(path.to_owned()));
        }
        let unchecked = listeners::refuse_clashes(intent)?;

        let _in_use = self.host.in_use()?;
        self.host.make_namespace_folder(path.parent().unwrap_or(path))?;
        if intent.list.name == plan::NETWORK {
            self.host.make_folder(&Path::new(plan::LEASES).join(plan::NETWORK))?;
        }
        // A plain file may have outlived its mount.
        Namespace::remove(path)?;
        let namespace_cookie = Namespace::create(path)?;
        let cni::Added { result, mut warnings } = self
            .runtime
            .add(&intent.list, &intent.arguments)
            .map_err(|error| match Namespace::remove(path) {
                Ok(()) => error.into(),
                Err(also) => Error::Several(vec![error.into(), also.into()]),
            })?;
        warnings.extend(unchecked);

        let ifname = &intent.arguments.ifname;
        let (mut ipv4, mut ipv6) = (None, None);
        for address in result.addresses(ifname) {
            match address {
                IpAddr::V4(address) => ipv4 = ipv4.or(Some(address)),
                IpAddr::V6(address) => ipv6 = ipv6.or(Some(address)),
            }
        }
        let interface =
            result.interfaces.iter().any(|it| it.name == *ifname).then(|| ifname.clone());
        Ok(Attachment {
            version: VERSION,
            namespace_cookie,
            result,
            interface,
            ipv4,
            ipv6,
            warnings,
        })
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
        // A veth ends with its namespace, so it is a second witness.
        let veth = attachment.result.host_interfaces().last();
        let wired =
            veth.map(|name| Routing::open()?.link(name)).transpose()?.map(|it| it.is_some());
        let (path, veth) = (intent.namespace().display(), veth.unwrap_or_default());
        Ok(match (mounted, wired.unwrap_or(mounted)) {
            (true, true) => Liveness::Alive,
            (false, false) => Liveness::Gone,
            (true, false) => {
                Liveness::Unknown(format!("{path} is there, but its link {veth} is gone"))
            }
            (false, true) => {
                Liveness::Unknown(format!("{path} is gone, but its link {veth} is there"))
            }
        })
    }

    /// Removes whatever exists of the sandbox. It carries on past errors and gives them all;
    /// call it again until it succeeds.
    pub fn delete(&self, intent: &Intent) -> Result<(), Error> {
        check_version(intent.version)?;
        // Nothing inside needs undoing, since the namespace goes too.
        let outside = cni::Attachment { netns: None, ..intent.arguments.clone() };
        let detached = self.runtime.del(&intent.list, &outside, None).map_err(Error::from);
        let removed = Namespace::remove(intent.namespace()).map_err(Error::from);
        Error::gather(detached.err().into_iter().chain(removed.err()))
    }

    /// Removes the bridge, rules, folders and settings that Bowline made or changed, unless
    /// something is still attached to the bridge.
    pub fn remove_shared(&self) -> Result<(), Error> {
        if !availability::is_privileged() {
            return Ok(());
        }
        Ok(self.host.remove_shared(&self.settings.bridge_name)?)
    }
}
