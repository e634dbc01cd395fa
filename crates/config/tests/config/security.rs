use std::time::Duration;

use crate::harness::*;

const FILES: &str = r#"cert_file = "/tls/agent.pem", key_file = "/tls/key.pem""#;

#[test]
fn an_open_address_warns_unless_callers_are_checked() {
    for (text, warns) in [
        ("acl { enabled = true }".to_owned(), false),
        (format!("tls {{ http = true, {FILES} }}"), true),
        (
            format!("tls {{ http = true, verify_https_client = true, ca_file = \"/a\", {FILES} }}"),
            false,
        ),
    ] {
        let http = config(&format!("bind_addr = \"0.0.0.0\"\n{text}")).http_addresses(&host());
        assert_eq!(http.unwrap().warning.is_some(), warns, "{text}");
    }
}

#[test]
fn https_names_what_it_lacks() {
    for (text, said) in [
        (r#"tls { http = true, cert_file = "/a" }"#.to_owned(), "it needs tls.key_file"),
        (
            format!("tls {{ http = true, verify_https_client = true, {FILES} }}"),
            "it needs tls.ca_file",
        ),
        (format!("tls {{ http = true, tls_min_version = \"tls10\", {FILES} }}"), "tls12, tls13"),
    ] {
        assert_one(&errors(load(&text)), &[said, "agent.hcl:1:"]);
    }
    assert_one(&warnings(load(&format!("tls {{ {FILES} }}"))), &["until tls.http is true"]);
    let unasked = format!("tls {{ http = true, ca_file = \"/a\", {FILES} }}");
    assert_one(&warnings(load(&unasked)), &["until tls.verify_https_client is true"]);
}

#[test]
fn a_token_lasts_from_a_minute_to_a_day_unless_the_file_says_otherwise() {
    let lifetimes =
        |text| Some(config(text)).filter(|it| it.has_access_control()).map(|it| it.token_lifetimes);
    let (minute, hour) = (Duration::from_secs(60), Duration::from_secs(3600));
    assert_eq!(lifetimes(""), None);
    assert_eq!(lifetimes("acl { enabled = true }"), Some(minute..=24 * hour));
    let longer = r#"acl { enabled = true, token_max_expiration_ttl = "720h" }"#;
    assert_eq!(lifetimes(longer), Some(minute..=720 * hour));
    assert_one(&errors(load(r#"acl { token_min_expiration_ttl = "48h" }"#)), &["no lifetime"]);
}
