//! What an ADD gave and did, without the names and numbers that each plugin may choose freely.

use serde_json::Value;
use testkit::Host;

const LINK: &[&str] = &[
    "/ifname",
    "/mtu",
    "/master",
    "/linkinfo/info_kind",
    "/linkinfo/info_data/mode",
    "/linkinfo/info_data/bcqueuelen",
    "/linkinfo/info_slave_data/hairpin",
];
const FLAGS: [&str; 3] = ["UP", "PROMISC", "ALLMULTI"];
const ROUTE: &[&str] = &["/dst", "/gateway", "/dev", "/prefsrc", "/scope", "/metric", "/table"];
const QDISC: &[&str] = &["/dev", "/kind", "/handle", "/parent", "/options"];

/// One fact a line, in order. `config` tells which MACs were asked for.
pub(super) fn observe(host: &Host, result: &Value, config: &str) -> Vec<String> {
    let (mut facts, mut links) = (vec![format!("result {result}")], Vec::new());
    for (place, option) in [("host", ""), ("container", "-n web")] {
        let found = list(host, &format!("ip {option} -json -details address"));
        facts.extend(kernel(host, option, &found).iter().map(|fact| format!("{place} {fact}")));
        links.extend(found);
    }
    for interface in items(&result["interfaces"]) {
        let is_it =
            |it: &Value| it["ifname"] == interface["name"] && it["address"] == interface["mac"];
        assert!(links.iter().any(is_it), "the kernel has no {interface}");
    }
    for link in &links {
        let [name, mac] = ["ifname", "address"].map(|key| link[key].as_str().expect("text"));
        for fact in &mut facts {
            if name.starts_with("veth") {
                *fact = fact.replace(name, "VETH");
            }
            if !config.contains(mac) {
                *fact = fact.replace(mac, "MAC");
            }
        }
    }
    facts.sort();
    facts
}

fn list(host: &Host, command: &str) -> Vec<Value> {
    serde_json::from_str(&host.sh(command)).expect("a JSON list")
}

fn kernel(host: &Host, option: &str, links: &[Value]) -> Vec<String> {
    let list = |program, what| list(host, &format!("{program} {option} -json {what}"));
    let mut facts = Vec::new();
    for link in links {
        let flags = FLAGS.iter().filter(|flag| items(&link["flags"]).iter().any(|it| it == *flag));
        facts.push(format!(
            "link {} {} {:?}",
            pick(link, LINK),
            link["address"],
            Vec::from_iter(flags)
        ));
        // Link-local addresses come in the kernel's own time.
        for address in items(&link["addr_info"]).iter().filter(|it| it["scope"] != "link") {
            let address = pick(address, &["/local", "/prefixlen", "/broadcast"]);
            facts.push(format!("address {} {address}", link["ifname"]));
        }
    }
    let routes = [list("ip", "-4 route"), list("ip", "-6 route")].concat();
    let routes = routes.iter().filter(|route| route["dst"] != "fe80::/64");
    facts.extend(routes.map(|route| format!("route {}", pick(route, ROUTE))));
    for qdisc in list("tc", "qdisc").iter().filter(|qdisc| qdisc["kind"] != "noqueue") {
        facts.push(format!("qdisc {}", pick(qdisc, QDISC)));
    }
    facts
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn pick(object: &Value, keys: &[&str]) -> String {
    let present = keys.iter().filter_map(|key| Some(format!("{key}={}", object.pointer(key)?)));
    Vec::from_iter(present).join(" ")
}
