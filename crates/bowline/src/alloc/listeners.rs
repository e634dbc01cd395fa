//! Spots a published port that leads nowhere.

use std::net::IpAddr;

use api::view::{Listener, PortMapping};
use model::host_and_port;

/// A sentence for each port that no caller can reach, then one that says what does listen.
pub(super) fn advice(ports: &[PortMapping], listeners: &[Listener]) -> Vec<String> {
    let on_loopback = |listener: &Listener| {
        listener.address.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
    };
    let mut advice = Vec::new();
    for port in ports {
        let (label, inner) = (&port.label, port.inner());
        let there: Vec<_> = listeners.iter().filter(|listener| listener.port == inner).collect();
        if there.is_empty() {
            advice.push(format!(
                "Port {label:?}: nothing listens on port {inner} in the allocation."
            ));
        } else if there.into_iter().all(on_loopback) {
            advice.push(format!(
                "Port {label:?}: port {inner} is open only on the allocation's loopback, which no \
                 caller can reach. Make the task listen on 0.0.0.0."
            ));
        }
    }
    if !advice.is_empty() && !listeners.is_empty() {
        let open = listeners
            .iter()
            .map(|at| format!("{} {}", at.protocol, host_and_port(&at.address, at.port)));
        advice.push(format!("Listening there: {}", open.collect::<Vec<_>>().join(", ")));
    }
    advice
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advise(listening: &[(&str, u16)]) -> String {
        let port = PortMapping { label: "http".into(), value: 2000, to: 80, ..<_>::default() };
        let listener = |&(address, port): &(&str, u16)| Listener {
            protocol: "tcp".into(),
            address: address.into(),
            port,
        };
        advice(&[port], &listening.iter().map(listener).collect::<Vec<_>>()).join("\n")
    }

    #[test]
    fn only_a_port_that_leads_nowhere_is_mentioned() {
        assert_eq!(advise(&[("127.0.0.1", 80), ("::", 80)]), "");
        assert!(
            advise(&[("127.0.0.1", 80), ("::1", 80)]).contains("only on the allocation's loop")
        );
        assert!(
            advise(&[("::", 81)])
                .ends_with("port 80 in the allocation.\nListening there: tcp [::]:81")
        );
    }
}
