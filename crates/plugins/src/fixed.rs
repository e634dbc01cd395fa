//! The static plugin: gives the addresses that it is told to, and keeps no state.

use std::net::IpAddr;

use cni::{Added, Call, Dns, IpConfig, Plugin, PluginError, Route, Success, Version};
use ipnet::IpNet;
use serde::Deserialize;

use crate::{Error, sandbox};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    ipam: Ipam,
    args: Args,
    runtimeconfig: Requests,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ipam {
    addresses: Vec<Address>,
    routes: Vec<Route>,
    dns: Dns,
}

#[derive(Deserialize)]
struct Address {
    address: String,
    gateway: Option<IpAddr>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Args {
    cni: Requests,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requests {
    ips: Vec<String>,
}

pub(crate) struct Static;

impl Plugin for Static {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        Ok(result(call)?.into())
    }

    fn del(&self, _call: &Call) -> Result<(), PluginError> {
        Ok(())
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        let given = call.previous()?.unwrap_or_default().ips;
        let is_missing = |ip: &IpConfig| given.iter().all(|it| it.address != ip.address);
        match result(call)?.ips.into_iter().find(is_missing) {
            Some(ip) => Err(Error::Changed(format!("address {} is gone", ip.address)).into()),
            None => Ok(()),
        }
    }

    /// It keeps nothing.
    fn gc(&self, _call: &Call) -> Result<(), PluginError> {
        Ok(())
    }

    fn status(&self, call: &Call) -> Result<(), PluginError> {
        result(call).map(drop).map_err(Error::unavailable)
    }
}

fn result(call: &Call) -> Result<Success, Error> {
    let Config { ipam, args, runtimeconfig } = call.parse()?;
    let listed = ipam.addresses.iter().map(|it| address(&it.address, it.gateway));
    let mut ips = listed.collect::<Result<Vec<_>, _>>()?;

    let variables = sandbox::args(call)?;
    let items = |key| variables.get(key).into_iter().flat_map(|it| it.split(',')).map(str::trim);
    for text in items("IP") {
        ips.push(address(text, None)?);
    }
    for text in items("GATEWAY") {
        let invalid = |_| Error::Config(format!("GATEWAY {text:?} is not an address"));
        let gateway: IpAddr = text.parse().map_err(invalid)?;
        for ip in ips.iter_mut().filter(|ip| ip.address.contains(&gateway)) {
            ip.gateway = Some(gateway);
        }
    }
    if let Some(asked) = [runtimeconfig.ips, args.cni.ips].iter().find(|it| !it.is_empty()) {
        ips = asked.iter().map(|text| address(text, None)).collect::<Result<_, _>>()?;
    }

    let ipv4 = ips.iter().filter(|ip| ip.address.addr().is_ipv4()).count();
    if call.version() < Version::V0_3_0 && ipv4.max(ips.len() - ipv4) > 1 {
        let why = "more than one address of a family needs cniVersion 0.3.0 or later";
        return Err(Error::Config(why.into()));
    }
    Ok(Success { ips, routes: ipam.routes, dns: ipam.dns, ..Success::default() })
}

fn address(text: &str, gateway: Option<IpAddr>) -> Result<IpConfig, Error> {
    let invalid =
        |_| Error::Config(format!("address {text:?} is not in CIDR form, such as 10.1.0.5/24"));
    Ok(IpConfig { address: text.parse::<IpNet>().map_err(invalid)?, gateway, interface: None })
}
