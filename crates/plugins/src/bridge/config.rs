//! The bridge plugin's configuration.

use cni::{Call, Dns};
use netlink::route::{Mac, Port};
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, OtherAddresses, masquerade, sandbox, veth};

pub(crate) const DEFAULT_BRIDGE: &str = "cni0";
const HIGHEST_VLAN: u16 = 4094;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    bridge: Option<String>,
    #[serde(rename = "isgateway")]
    is_gateway: bool,
    #[serde(rename = "isdefaultgateway")]
    pub(super) is_default_gateway: bool,
    #[serde(rename = "forceaddress")]
    force_address: bool,
    #[serde(rename = "ipmasq")]
    pub(super) masquerade: bool,
    pub(super) mtu: u32,
    #[serde(rename = "hairpinmode")]
    hairpin: bool,
    #[serde(rename = "promiscmode")]
    pub(super) promiscuous: bool,
    pub(super) dns: Dns,
    pub(super) bowline: Extras,
    args: Value,
    runtimeconfig: Value,
    ipmasqbackend: Option<String>,
    pub(super) vlan: u16,
    vlantrunk: Vec<Trunk>,
    preservedefaultvlan: bool,
    macspoofchk: bool,
    #[serde(rename = "enabledad")]
    pub(super) detect_duplicates: bool,
    #[serde(rename = "disablecontainerinterface")]
    pub(super) leave_down: bool,
    portisolation: bool,
}

#[derive(Deserialize)]
struct Trunk {
    id: Option<u16>,
    minid: Option<u16>,
    maxid: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Extras {
    /// With no `mtu`, take that of the interface with the default route.
    #[serde(rename = "uplinkmtu")]
    pub(super) uplink_mtu: bool,
    /// Leave the gateways of other subnets on the bridge.
    #[serde(rename = "keepaddresses")]
    keep_addresses: bool,
}

impl Config {
    pub(super) fn read(call: &Call) -> Result<Self, Error> {
        let config: Self = call.parse()?;
        masquerade::validate_backend("ipMasqBackend", config.ipmasqbackend.as_deref())?;
        veth::validate_mtu(config.mtu)?;
        if config.vlan > HIGHEST_VLAN {
            return Err(Error::Config(format!("vlan must be from 0 to {HIGHEST_VLAN}")));
        }
        let is_valid = |it: &Trunk| {
            [it.id, it.minid, it.maxid].iter().flatten().all(|id| (1..=HIGHEST_VLAN).contains(id))
                && it.minid.is_some() == it.maxid.is_some()
                && it.minid <= it.maxid
        };
        if !config.vlantrunk.iter().all(is_valid) {
            return Err(Error::Config(format!(
                "vlanTrunk takes an id, or a minID and a maxID in order, from 1 to {HIGHEST_VLAN}"
            )));
        }
        if config.leave_down && call.ipam()?.is_some() {
            return Err(Error::Config("set disableContainerInterface or ipam, not both".into()));
        }
        if config.hairpin && config.promiscuous {
            return Err(Error::Config("set hairpinMode or promiscMode, not both".into()));
        }
        if !cni::is_interface_name(config.bridge()) {
            return Err(Error::Config(format!(
                "{:?} cannot name a bridge; use up to 15 plain characters",
                config.bridge()
            )));
        }
        Ok(config)
    }

    pub(super) fn bridge(&self) -> &str {
        self.bridge.as_deref().unwrap_or(DEFAULT_BRIDGE)
    }

    pub(super) fn has_vlans(&self) -> bool {
        self.vlan != 0 || !self.vlantrunk.is_empty()
    }

    /// The port of a container that has this MAC.
    pub(super) fn port(&self, mac: Mac) -> Port {
        let ranges = |it: &Trunk| [it.id.zip(it.id), it.minid.zip(it.maxid)];
        let tagged = self.vlantrunk.iter().flat_map(ranges).flatten();
        Port {
            hairpin: self.hairpin,
            isolated: self.portisolation,
            only_from: self.macspoofchk.then_some(mac),
            tagged_vlans: tagged.map(|(first, last)| first..=last).collect(),
            ..self.gateway_port()
        }
    }

    pub(super) fn gateway_port(&self) -> Port {
        Port {
            native_vlan: Some(self.vlan).filter(|id| *id != 0),
            leaves_default_vlan: self.has_vlans() && !self.preservedefaultvlan,
            ..Port::default()
        }
    }

    pub(super) fn is_gateway(&self) -> bool {
        self.is_gateway || self.is_default_gateway
    }

    pub(super) fn other_addresses(&self) -> OtherAddresses {
        match (self.force_address, self.bowline.keep_addresses) {
            (true, _) => OtherAddresses::Remove,
            (false, true) => OtherAddresses::Keep,
            (false, false) => OtherAddresses::Refuse,
        }
    }

    pub(super) fn requested_mac(&self, call: &Call) -> Result<Option<Mac>, Error> {
        let args = sandbox::args(call)?;
        let text = (self.runtimeconfig["mac"].as_str())
            .or(self.args["cni"]["mac"].as_str())
            .or(args.get("MAC").copied());
        text.map(sandbox::parse_mac).transpose()
    }
}
