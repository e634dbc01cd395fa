use config::HttpAddresses;

use crate::harness::*;

#[track_caller]
fn http(text: &str) -> HttpAddresses {
    config(text).http_addresses(&host()).expect("addresses")
}

fn listening(http: &HttpAddresses) -> Vec<String> {
    http.listen.iter().map(ToString::to_string).collect()
}

#[test]
fn the_api_is_on_loopback_unless_an_address_is_given() {
    for text in ["", "bind_addr = \"{{ GetInterfaceIP `lo` }}\""] {
        let http = http(text);
        assert_eq!(listening(&http), ["127.0.0.1:4646"]);
        assert_eq!((http.advertised.as_str(), http.warning), ("127.0.0.1:4646", None));
    }
    assert_eq!(listening(&http("advertise { http = \"192.0.2.10\" }")), ["127.0.0.1:4646"]);
}

#[test]
fn a_wildcard_warns_and_advertises_a_real_address() {
    let wildcard = http("\nbind_addr = \"0.0.0.0\"");
    assert_eq!(wildcard.advertised, "192.0.2.10:4646");
    assert_one(&[wildcard.warning.unwrap().to_string()], &["no access control", "agent.hcl:2:"]);
    assert_eq!(http("bind_addr = \"::\"").advertised, "[2001:db8::10]:4646");
}

#[test]
fn addresses_http_wins_and_may_list_several() {
    let http = http(
        "bind_addr = \"0.0.0.0\"\nports { http = 80 }\naddresses { http = \"::1 {{ GetPrivateIP }}\" }",
    );
    assert_eq!(listening(&http), ["[::1]:80", "172.16.0.9:80"]);
    assert!(http.warning.unwrap().message.contains("172.16.0.9:80"));
}

#[test]
fn the_advertised_address_may_have_a_port_or_be_a_name() {
    let advertise = |text| http(&format!("name = \"Box\"\nadvertise {{ http = \"{text}\" }}"));
    assert_eq!(advertise("{{ GetPublicIP }}:80").advertised, "93.184.216.5:80");
    assert_eq!(advertise("fd00::5").advertised, "[fd00::5]:4646");
    assert_eq!(advertise("[fd00::5]:80").advertised, "[fd00::5]:80");
    let named = advertise("API.example.com");
    assert_eq!(named.advertised, "api.example.com:4646");
    assert_eq!(named.host_names, ["api.example.com", "box", "localhost"]);
}

#[test]
fn a_template_that_matches_nothing_never_becomes_a_wildcard() {
    let config = config("bind_addr = \"{{ GetInterfaceIP `wg0` }}\"");
    let error = config.http_addresses(&host()).unwrap_err();
    assert_one(&[error.to_string()], &["bind_addr", "matches no address", "agent.hcl:1:"]);
}
