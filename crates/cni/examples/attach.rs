//! Runs a network from ADD to DEL, and prints each call.
//!
//! Its one plugin lives in this process and touches nothing. For real ones, load a file with
//! `ConfigFile` and give the runtime `with_path(["/opt/cni/bin"])`.

use std::error::Error;

use bowline_cni::{
    Added, Attachment, Call, IpConfig, NetworkList, Plugin, PluginError, Runtime, Success,
};

const NETWORK: &str = r#"{"cniVersion": "1.1.0", "name": "demo", "plugins": [{"type": "fixed", "address": "10.1.0.2/24"}]}"#;

/// Answers with the `address` of its configuration.
struct Fixed;

impl Plugin for Fixed {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        let address: IpConfig = call.parse()?;
        Ok(Success { ips: vec![address], ..Success::default() }.into())
    }

    fn del(&self, _call: &Call) -> Result<(), PluginError> {
        Ok(())
    }

    fn check(&self, _call: &Call) -> Result<(), PluginError> {
        Ok(())
    }

    fn gc(&self, _call: &Call) -> Result<(), PluginError> {
        Ok(())
    }

    fn status(&self, _call: &Call) -> Result<(), PluginError> {
        Ok(())
    }
}

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    let list = NetworkList::parse(NETWORK.as_bytes())?;
    let runtime = Runtime::default()
        .with("fixed", Fixed)
        .with_observer(|call| println!("{} {}", call.command, call.stdout));
    let attachment = Attachment {
        container_id: "web".into(),
        netns: Some("/run/netns/web".into()),
        ifname: "eth0".into(),
        ..Attachment::default()
    };

    let Added { result, .. } = runtime.add(&list, &attachment)?;
    runtime.check(&list, &attachment, &result)?;
    runtime.del(&list, &attachment, Some(&result))?;
    Ok(())
}
