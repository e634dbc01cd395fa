//! The `acl` and `tls` blocks.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Reader, values};
use crate::Tls;

const MINUTE: Duration = Duration::from_secs(60);
const SHORTEST: &str = "acl.token_min_expiration_ttl";
const LONGEST: &str = "acl.token_max_expiration_ttl";

pub(super) fn token_lifetimes(reader: &mut Reader) -> RangeInclusive<Duration> {
    let shortest = reader.parse(SHORTEST, values::duration).unwrap_or(MINUTE);
    let longest = reader.parse(LONGEST, values::duration).unwrap_or(24 * 60 * MINUTE);
    if shortest > longest {
        let key = if reader.merged.origin(LONGEST).is_some() { LONGEST } else { SHORTEST };
        let [shortest, longest] = [shortest, longest].map(model::format_duration);
        reader.reject(key, &format!("no lifetime is from {shortest} to {longest}"), None);
    }
    shortest..=longest
}

pub(super) fn tls(reader: &mut Reader) -> Option<Tls> {
    let merged = reader.merged;
    let only_tls13 = reader.choice("tls.tls_min_version", &[("tls12", false), ("tls13", true)]);
    if !merged.is_on("tls.http") {
        let mut given = ["tls.verify_https_client", "tls.cert_file"].into_iter();
        if let Some((key, origin)) = given.find_map(|key| Some((key, merged.origin(key)?))) {
            reader.report.unused(key, "the API is plain HTTP until tls.http is true", origin, None);
        }
        return None;
    }
    let mut file = |asker, name| {
        let key = format!("tls.{name}");
        if merged.text(&key).is_none() {
            reader.reject(asker, &format!("it needs {key}"), None);
        }
        reader.parse(&key, values::folder)
    };
    let (cert_file, key_file) = (file("tls.http", "cert_file"), file("tls.http", "key_file"));
    let client_ca_file = match merged.is_on("tls.verify_https_client") {
        true => Some(file("tls.verify_https_client", "ca_file")?),
        false => {
            if let Some(origin) = merged.origin("tls.ca_file") {
                let why = "callers need no certificate until tls.verify_https_client is true";
                reader.report.unused("tls.ca_file", why, origin, None);
            }
            None
        }
    };
    let only_tls13 = only_tls13.unwrap_or(false);
    Some(Tls { cert_file: cert_file?, key_file: key_file?, client_ca_file, only_tls13 })
}
