//! From a `service` block to what is registered, and to what its checks try.

use std::collections::BTreeMap;
use std::net::IpAddr;

use data_encoding::HEXLOWER;
use model::{
    AddressMode, AllocAddress, Check, CheckState, CheckStatus, Probe, Registration,
    SERVICE_NAME_RULE, Service, TaskName, Text, Timestamp, is_service_name,
};
use ring::digest::{SHA256, digest};

use crate::allocation::proxies::plan::address_of;
use crate::environment::Scope;
use crate::record::Wanted;

/// A service, ready to be registered. `trials` are in the order of the registration's checks.
pub(super) struct Offer {
    pub registration: Registration,
    pub trials: Vec<Trial>,
}

/// A check whose texts are resolved, and whose `task` is filled in. It runs until any of this changes.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trial {
    pub id: String,
    pub check: Check,
    /// Empty for a script.
    pub host: String,
    pub port: u16,
}

/// Where a service stands, and the addresses that it can have.
pub(super) struct Site<'a> {
    pub wanted: &'a Wanted,
    pub owner: Option<&'a TaskName>,
    pub scope: Scope,
    pub own: Option<&'a AllocAddress>,
    /// The owner's, with the name of Docker's network.
    pub container: Option<(String, IpAddr)>,
}

impl Site<'_> {
    pub(super) fn offer(&self, service: &Service) -> Result<Offer, String> {
        let offer = self.resolve(service);
        offer.map_err(|why| format!("service {:?} cannot be registered: {why}", service.name.raw()))
    }

    fn resolve(&self, service: &Service) -> Result<Offer, String> {
        let Service { name, provider, port, address_mode, address, .. } = service;
        let name = self.scope.resolve_strictly(name)?;
        if !is_service_name(&name) {
            return Err(format!("its name comes to {name:?}. {SERVICE_NAME_RULE}"));
        }
        let label = self.strictly(port)?;
        let fixed = self.strictly(address)?.filter(|address| !address.is_empty());
        let fixed = fixed.as_deref().map(host_name).transpose()?;
        // A network that its user made for Docker is taken to be one that others can reach.
        let is_offered = self.container.as_ref().is_some_and(|(network, _)| network != "bridge");
        let mode = match address_mode {
            AddressMode::Auto if is_offered && fixed.is_none() => AddressMode::Driver,
            mode => *mode,
        };
        let (address, port) = self.locate(mode, label.as_deref())?;
        let owner = match (self.owner, &service.task) {
            (Some(task), _) | (None, Some(task)) => task.to_string(),
            (None, None) => format!("group-{}", self.wanted.spec.replace.group),
        };
        let (alloc, label_text) = (self.wanted.assigned.id, label.as_deref().unwrap_or(""));
        let id = format!("_nomad-task-{alloc}-{owner}-{name}-{label_text}");

        let mut trials: Vec<Trial> = Vec::new();
        for check in &service.checks {
            let (host, port) = self.target(check, label.as_deref(), fixed)?;
            let check = Check {
                name: self.text(&check.name).into(),
                probe: check.probe.resolve(|text| self.text(text).into()),
                task: self.owner.or(check.task.as_ref()).or(service.task.as_ref()).cloned(),
                ..check.clone()
            };
            let namesakes = trials.iter().filter(|other| other.check.name == check.name).count();
            let hash = digest(&SHA256, format!("{id}\0{}\0{namesakes}", check.name).as_bytes());
            let id = HEXLOWER.encode(&hash.as_ref()[..16]);
            trials.push(Trial { id, check, host, port });
        }
        let list = |texts: &[Text]| texts.iter().map(|text| self.text(text)).collect();
        let map = |map: &BTreeMap<String, Text>| {
            map.iter().map(|(key, value)| (self.text(&key.into()), self.text(value))).collect()
        };
        let registration = Registration {
            id,
            name,
            provider: *provider,
            task: self.owner.cloned(),
            datacenter: self.scope.get("NOMAD_DC").unwrap_or_default(),
            address: fixed.map_or(address, str::to_owned),
            port,
            tags: list(&service.tags),
            meta: map(&service.meta),
            canary_tags: list(&service.canary_tags),
            canary_meta: map(&service.canary_meta),
            tagged_addresses: map(&service.tagged_addresses),
            weights: service.weights,
            checks: trials.iter().map(first_state).collect(),
            is_draining: false,
            proxy: address_of(service, self.wanted, self.own).filter(|_| self.owner.is_none()),
        };
        Ok(Offer { registration, trials })
    }

    /// `label` and `fixed` are the service's port and `address`.
    fn target(
        &self,
        check: &Check,
        label: Option<&str>,
        fixed: Option<&str>,
    ) -> Result<(String, u16), String> {
        if matches!(check.probe, Probe::Script { .. }) {
            return Ok(Default::default());
        }
        let own_label = self.strictly(&check.port)?;
        let mode = check.address_mode.unwrap_or(AddressMode::Host);
        let (host, port) = self.locate(mode, own_label.as_deref().or(label))?;
        Ok((fixed.filter(|_| check.address_mode.is_none()).map_or(host, str::to_owned), port))
    }

    fn locate(&self, mode: AddressMode, port: Option<&str>) -> Result<(String, u16), String> {
        let granted = port.and_then(|label| self.wanted.assigned.grant.ports.get(label));
        let number = match port.filter(|_| granted.is_none()) {
            Some(text) => text.parse().map_err(|_| format!("the group has no port {text:?}"))?,
            None => 0,
        };
        let own = match mode {
            AddressMode::Auto | AddressMode::Host => {
                return Ok(match granted {
                    Some(port) => (port.host_ip.to_string(), port.host_port),
                    None => {
                        let address = self.scope.get("attr.unique.network.ip-address");
                        (address.ok_or("the node has no address")?, number)
                    }
                });
            }
            AddressMode::Driver if self.container.is_some() => {
                self.container.as_ref().map(|(_, address)| *address)
            }
            AddressMode::Alloc | AddressMode::Driver => self.own.and_then(AllocAddress::main),
            AddressMode::AllocIpv6 => self.own.and_then(|own| own.ipv6).map(IpAddr::from),
        };
        let own = own.ok_or_else(|| {
            let network = &self.wanted.spec.replace.network.mode;
            format!(
                "network mode \"{network}\" has given no address for address_mode \"{mode}\"; \
                 use \"host\", or set `address`"
            )
        })?;
        Ok((own.to_string(), granted.map_or(number, |port| port.inner())))
    }

    /// A reference to nothing stays, since a tag may hold one that is meant for a router.
    fn text(&self, text: &Text) -> String {
        text.resolve(|name| self.scope.get(name))
    }

    fn strictly(&self, text: &Option<Text>) -> Result<Option<String>, String> {
        text.as_ref().map(|text| self.scope.resolve_strictly(text)).transpose()
    }
}

fn host_name(address: &str) -> Result<&str, String> {
    let bare = address.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(address);
    let is_name =
        bare.len() <= 253 && bare.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if is_name || bare.parse::<IpAddr>().is_ok() {
        Ok(bare)
    } else {
        Err(format!("its `address` {address:?} is neither an IP address nor a host's name"))
    }
}

fn first_state(Trial { id, check, .. }: &Trial) -> CheckState {
    let now = Timestamp::now();
    CheckState {
        id: id.clone(),
        name: check.name.to_string(),
        kind: check.probe.kind().to_owned(),
        notes: check.notes.clone(),
        on_update: check.on_update,
        status: check.initial_status.unwrap_or(CheckStatus::Pending),
        since: now,
        is_added: false,
        checked: now,
        output: String::new(),
        http_status: None,
    }
}
