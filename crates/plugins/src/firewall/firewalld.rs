//! firewalld, whose table no other program may write to.

use std::net::IpAddr;
use std::process::Command;

use ipnet::IpNet;

use crate::Error;
use crate::program::{locate, output};

const PROGRAM: &str = "firewall-cmd";

/// `action` is `add`, `remove` or `query`. The first two succeed when there is nothing to do.
pub(super) fn sources(zone: &str, action: &str, addresses: &[IpAddr]) -> Result<(), Error> {
    let path = locate(PROGRAM);
    for address in addresses {
        let source = format!("--{action}-source={}", IpNet::from(*address));
        output(Command::new(&path).args([format!("--zone={zone}"), source]), "")
            .map_err(Error::file("run", &path))?;
    }
    Ok(())
}
