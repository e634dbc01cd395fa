//! The bridge plugin's configuration.

use cni::{Call, Dns};
use netlink::route::Mac;
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, OtherAddresses};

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
    pub(super) hairpin: bool,
    #[serde(rename = "promiscmode")]
    pub(super) promiscuous: bool,
    pub(super) dns: Dns,
    pub(super) bowline: Extras,
    args: Value,
    runtimeconfig: Value,

    vlan: u16,
    vlantrunk: Vec<Value>,
    macspoofchk: bool,
    enabledad: bool,
    disablecontainerinterface: bool,
    portisolation: bool,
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
        Error::refuse(&[
            ("vlan", config.vlan != 0),
            ("vlanTrunk", !config.vlantrunk.is_empty()),
            ("macspoofchk", config.macspoofchk),
            ("enabledad", config.enabledad),
            ("disableContainerInterface", config.disablecontainerinterface),
            ("portIsolation", config.portisolation),
        ])?;
        if config.hairpin && config.promiscuous {
            return Err(Error::Config("set hairpinMode or promiscMode, not both".into()));
        }
        if !cni::is_interface_name(config.bridge()) {
            return Err(Error::Config(format!("{:?} cannot name a bridge", config.bridge())));
        }
        Ok(config)
    }

    pub(super) fn bridge(&self) -> &str {
        self.bridge.as_deref().unwrap_or("cni0")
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
        let text = (self.runtimeconfig["mac"].as_str())
            .or(self.args["cni"]["mac"].as_str())
            .or(call.attachment.arg("MAC"));
        let parse = |text: &str| {
            text.parse().map_err(|()| Error::Config(format!("{text:?} is not a MAC address")))
        };
        text.map(parse).transpose()
    }
}
