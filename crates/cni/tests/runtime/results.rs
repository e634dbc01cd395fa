//! Results in the form of each version.

use bowline_cni::Version::*;
use bowline_cni::{Code, Success, Version};
use serde_json::{Value, json};

fn read(result: &Value, assumed: Version) -> Success {
    Success::from_json(result.as_object().expect("an object"), assumed).expect("a result")
}

fn newest() -> Value {
    json!({
        "cniVersion": "1.1.0",
        "interfaces": [{"name": "eth0", "sandbox": "/ns", "mtu": 1400, "pciID": "0000:00:1f.6", "socketPath": "/s"}],
        "ips": [
            {"address": "fd00::2/64", "interface": 0},
            {"address": "10.0.0.2/24", "gateway": "10.0.0.1", "interface": 0},
            {"address": "10.0.1.2/24"},
        ],
        "routes": [{"dst": "0.0.0.0/0", "gw": "10.0.0.1", "priority": 5, "table": 7}, {"dst": "::/0"}],
        "dns": {"nameservers": ["10.0.0.1"]},
    })
}

#[test]
fn the_newest_form_loses_nothing() {
    assert_eq!(read(&newest(), V0_1_0).to_json(V1_1_0).unwrap(), newest());
}

#[test]
fn addresses_state_their_family_from_0_3_0_until_1_0_0() {
    let family =
        |version| read(&newest(), V1_1_0).to_json(version).unwrap()["ips"][0]["version"].clone();
    assert_eq!([V0_3_0, V0_4_0, V1_0_0].map(family), [json!("6"), json!("6"), Value::Null]);
}

#[test]
fn the_early_form_keeps_the_first_address_of_each_family() {
    let early = read(&newest(), V1_1_0).to_json(V0_2_0).unwrap();
    let expected = json!({
        "cniVersion": "0.2.0",
        "ip4": {"ip": "10.0.0.2/24", "gateway": "10.0.0.1", "routes": [{"dst": "0.0.0.0/0", "gw": "10.0.0.1"}]},
        "ip6": {"ip": "fd00::2/64", "routes": [{"dst": "::/0"}]},
        "dns": {"nameservers": ["10.0.0.1"]},
    });
    assert_eq!(early, expected);
    assert_eq!(read(&early, V1_1_0).to_json(V0_2_0).unwrap(), expected);
    assert_eq!(Success::default().to_json(V0_1_0).unwrap_err().code, Code::INCOMPATIBLE_VERSION);
}

#[test]
fn a_result_is_read_as_go_would_and_in_the_networks_version_if_it_states_none() {
    let loose =
        json!({"IPs": [{"Address": "10.0.0.2/24", "gateway": ""}], "routes": null, "more": 1});
    assert_eq!(read(&loose, V0_4_0).ips[0].address.to_string(), "10.0.0.2/24");
    assert_eq!(read(&json!({"ip4": {"ip": "10.0.0.2/24"}}), V0_2_0).ips, read(&loose, V0_4_0).ips);
}
