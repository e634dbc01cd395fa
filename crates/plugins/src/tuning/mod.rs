//! The tuning plugin: changes the container's interface and kernel settings.

mod backup;
mod sysctls;

use cni::{Added, Call, Plugin, PluginError, Success};
use netlink::route::{Link, LinkSettings, Routing};
use serde::Deserialize;
use sysctls::Sysctls;

use crate::{Error, sandbox};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    #[serde(flatten)]
    own: Written,
    runtimeconfig: Written,
    args: Args,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Args {
    cni: Written,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    mac: Option<String>,
    mtu: Option<u32>,
    promisc: Option<bool>,
    allmulti: Option<bool>,
    txqlen: Option<u32>,
}

pub(crate) struct Tuning;

impl Plugin for Tuning {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        Ok(tune(call)?.into())
    }

    fn del(&self, call: &Call) -> Result<(), PluginError> {
        Ok(restore(call)?)
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        Ok(check(call)?)
    }

    fn gc(&self, call: &Call) -> Result<(), PluginError> {
        Ok(backup::collect_garbage(call)?)
    }

    fn status(&self, call: &Call) -> Result<(), PluginError> {
        wanted(call).and(Sysctls::read(call)).map(drop).map_err(Error::unavailable)
    }
}

fn wanted(call: &Call) -> Result<LinkSettings, Error> {
    let Config { own, runtimeconfig, args: Args { cni } } = call.parse()?;
    let variable = sandbox::args(call)?.get("MAC").map(|text| (*text).to_owned());
    let mac = cni.mac.or(runtimeconfig.mac).or(variable).or(own.mac);
    Ok(LinkSettings {
        mac: mac.as_deref().map(sandbox::parse_mac).transpose()?,
        mtu: cni.mtu.or(own.mtu).filter(|mtu| *mtu != 0),
        // As in the reference plugin, false leaves it alone.
        promiscuous: cni.promisc.or(own.promisc).filter(|on| *on),
        all_multicast: cni.allmulti.or(own.allmulti),
        queue_length: cni.txqlen.or(own.txqlen),
    })
}

/// The present value of each setting that is wanted.
fn present(
    routing: &mut Routing,
    link: &Link,
    wanted: LinkSettings,
) -> Result<LinkSettings, Error> {
    let all = routing.settings(link)?;
    Ok(LinkSettings {
        mac: wanted.mac.and(all.mac),
        mtu: wanted.mtu.and(all.mtu),
        promiscuous: wanted.promiscuous.and(all.promiscuous),
        all_multicast: wanted.all_multicast.and(all.all_multicast),
        queue_length: wanted.queue_length.and(all.queue_length),
    })
}

fn tune(call: &Call) -> Result<Success, Error> {
    let (wanted, sysctls) = (wanted(call)?, Sysctls::read(call)?);
    let unchained = || Error::Config("tuning must follow a plugin that makes an interface".into());
    let mut result = call.previous()?.ok_or_else(unchained)?;
    let mut inside = sandbox::require(call)?.run(|| -> Result<_, Error> {
        sysctls.write()?;
        Ok(Routing::open()?)
    })??;
    if wanted == LinkSettings::default() {
        return Ok(result);
    }

    let ifname = &call.attachment.ifname;
    let link = inside.link(ifname)?.ok_or_else(|| Error::Vanished(ifname.clone()))?;
    // If an earlier call tuned it too, what that one found is what DEL must restore.
    let (earlier, now) = (backup::load(call)?, present(&mut inside, &link, wanted)?);
    let original = LinkSettings {
        mac: earlier.mac.or(now.mac),
        mtu: earlier.mtu.or(now.mtu),
        promiscuous: earlier.promiscuous.or(now.promiscuous),
        all_multicast: earlier.all_multicast.or(now.all_multicast),
        queue_length: earlier.queue_length.or(now.queue_length),
    };
    backup::save(call, original)?;
    inside.apply(&link, wanted).map_err(|error| Error::from(error).after_undoing(restore(call)))?;

    for it in result.interfaces.iter_mut().filter(|it| it.name == *ifname && !it.sandbox.is_empty())
    {
        wanted.mac.inspect(|mac| it.mac = mac.to_string());
        it.mtu = it.mtu.map(|old| wanted.mtu.unwrap_or(old));
    }
    Ok(result)
}

fn restore(call: &Call) -> Result<(), Error> {
    let original = backup::load(call)?;
    if original != LinkSettings::default()
        && let Some(namespace) = sandbox::open(call)?
    {
        let mut inside = namespace.run(Routing::open)??;
        if let Some(link) = inside.link(&call.attachment.ifname)? {
            // A setting that can no longer be restored must not keep the rest of DEL from running.
            let _ = inside.apply(&link, original);
        }
    }
    backup::remove(&backup::own_path(call))
}

fn check(call: &Call) -> Result<(), Error> {
    let (wanted, sysctls) = (wanted(call)?, Sysctls::read(call)?);
    let mut inside = sandbox::require(call)?.run(|| -> Result<_, Error> {
        sysctls.check()?;
        Ok(Routing::open()?)
    })??;
    let ifname = &call.attachment.ifname;
    let gone = || Error::Changed(format!("interface {ifname} is gone"));
    let link = inside.link(ifname)?.ok_or_else(gone)?;
    let found = present(&mut inside, &link, wanted)?;
    let differences = [
        ("mac", found.mac != wanted.mac),
        ("mtu", found.mtu != wanted.mtu),
        ("promisc", found.promiscuous != wanted.promiscuous),
        ("allmulti", found.all_multicast != wanted.all_multicast),
        ("txQLen", found.queue_length != wanted.queue_length),
    ];
    match differences.into_iter().find(|(_, differs)| *differs) {
        Some((key, _)) => Err(Error::Changed(format!("{key} of {ifname} is not as configured"))),
        None => Ok(()),
    }
}
