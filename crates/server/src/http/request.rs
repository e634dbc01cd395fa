//! Reads a request's JSON, and refuses what would have no effect.

use api::job::Object;
use model::PartitionName;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::query::check_scope;
use super::{Api, Failure};

/// Reads a request, without the keys that Go clients add to every one.
pub(super) fn decode<T: DeserializeOwned>(api: &Api, body: &[u8]) -> Result<T, Failure> {
    decode_scoped(api, body).map(|(request, _)| request)
}

/// For a request that may have no body.
pub(super) fn decode_optional<T: DeserializeOwned + Default>(
    api: &Api,
    body: &[u8],
) -> Result<T, Failure> {
    if body.is_empty() { Ok(T::default()) } else { decode(api, body) }
}

/// With the namespace that the request names.
pub(super) fn decode_scoped<T: DeserializeOwned>(
    api: &Api,
    body: &[u8],
) -> Result<(T, Option<PartitionName>), Failure> {
    let unreadable =
        |cause| Failure::bad_request(format!("the request's JSON cannot be read: {cause}"));
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let mut fields: Object = serde_json::from_slice(body).map_err(unreadable)?;
    let [region, namespace, ..] = ["Region", "Namespace", "SecretID", "Headers"].map(|wanted| {
        let key = fields.keys().find(|key| key.eq_ignore_ascii_case(wanted))?.clone();
        fields.remove(&key)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    });
    check_scope(api, region.as_deref(), namespace.as_deref())?;
    let request = api::job::strictly(Value::Object(fields)).map_err(Failure::bad_request)?;
    Ok((request, namespace.and_then(|name| name.parse().ok())))
}

pub(super) fn refuse_option(is_used: bool, name: &str) -> Result<(), Failure> {
    let refusal =
        || Failure::bad_request(format!("`{name}` is not supported by this version of Bowline"));
    if is_used { Err(refusal()) } else { Ok(()) }
}
