//! Base64, hashes, JSON, and the doors to YAML and TOML.

use base64::engine::GeneralPurpose;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use data_encoding::HEXLOWER;
use gotmpl::Value;
use md5::{Digest, Md5};
use ring::{digest, hmac};
use serde_json::Value as Json;

use super::{Call, Function, Result, toml, yaml};
use crate::value::{Map, list, map, text};

pub(super) static ALL: &[Function] = &[
    ("base64Encode", 1..=1, |call| Ok(text(BASE64_STANDARD.encode(call.text(0)?)))),
    ("base64URLEncode", 1..=1, |call| Ok(text(BASE64_URL_SAFE.encode(call.text(0)?)))),
    ("base64Decode", 1..=1, |call| decode(call, &BASE64_STANDARD)),
    ("base64URLDecode", 1..=1, |call| decode(call, &BASE64_URL_SAFE)),
    ("md5sum", 1..=1, |call| Ok(hex(&Md5::digest(call.text(0)?)))),
    ("sha256Hex", 1..=1, |call| hash(call, &digest::SHA256)),
    ("hmacSHA256Hex", 2..=2, |call| {
        let key = hmac::Key::new(hmac::HMAC_SHA256, call.text(1)?.as_bytes());
        Ok(hex(hmac::sign(&key, call.text(0)?.as_bytes()).as_ref()))
    }),
    ("parseJSON", 1..=1, parse_json),
    ("toJSON", 1..=1, |call| json(call, false).map(escaped)),
    ("toJSONPretty", 1..=1, |call| json(call, true).map(escaped)),
    ("toUnescapedJSON", 1..=1, |call| json(call, false).map(text)),
    ("toUnescapedJSONPretty", 1..=1, |call| json(call, true).map(text)),
    ("parseYAML", 1..=1, yaml::parse),
    ("toYAML", 1..=1, |call| {
        call.reserve(indentation(call.value(0), 0))?;
        Ok(text(yaml::write(call.value(0))))
    }),
    ("toTOML", 1..=1, |call| toml::write(call, call.map(0)?).map(text)),
    ("sprig_b64enc", 1..=1, |call| Ok(text(BASE64_STANDARD.encode(call.text(0)?)))),
    ("sprig_b64dec", 1..=1, |call| decode(call, &BASE64_STANDARD)),
    ("sprig_sha1sum", 1..=1, |call| hash(call, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    ("sprig_sha256sum", 1..=1, |call| hash(call, &digest::SHA256)),
    ("sprig_fromJson", 1..=1, parse_json),
    ("sprig_toJson", 1..=1, |call| json(call, false).map(escaped)),
    ("sprig_toPrettyJson", 1..=1, |call| json(call, true).map(escaped)),
    ("sprig_toRawJson", 1..=1, |call| json(call, false).map(text)),
];

fn decode(call: &Call, alphabet: &GeneralPurpose) -> Result {
    let bytes = alphabet.decode(call.text(0)?.replace(['\r', '\n'], ""));
    let decoded = String::from_utf8(bytes.map_err(|_| "the text is not base64")?);
    Ok(text(decoded.map_err(|_| "the result is not UTF-8; let the task decode it")?))
}

fn hash(call: &Call, algorithm: &'static digest::Algorithm) -> Result {
    Ok(hex(digest::digest(algorithm, call.text(0)?.as_bytes()).as_ref()))
}

fn hex(bytes: &[u8]) -> Value {
    text(HEXLOWER.encode(bytes))
}

fn parse_json(call: &Call) -> Result {
    if call.text(0)?.is_empty() {
        return Ok(map(Map::new()));
    }
    serde_json::from_str(call.text(0)?).map(from_json).map_err(|why| {
        format!("the text is not JSON: see its line {}, column {}", why.line(), why.column())
    })
}

fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(truth) => Value::Bool(truth),
        // Go has no other kind of number here.
        Json::Number(number) => Value::Float(number.as_f64().unwrap_or_default()),
        Json::String(string) => text(string),
        Json::Array(items) => list(items.into_iter().map(from_json)),
        Json::Object(entries) => map(entries.into_iter().map(|(key, it)| (key, from_json(it)))),
    }
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Nil | Value::Function(_) => Json::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Int(number) => (*number).into(),
        Value::Uint(number) => (*number).into(),
        Value::Float(number) => {
            number.to_string().parse::<i64>().map_or((*number).into(), Json::from)
        }
        Value::String(string) => (**string).into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => entries.iter().map(|(key, it)| (&**key, to_json(it))).collect(),
    }
}

fn json(call: &Call, is_pretty: bool) -> Result<String> {
    if is_pretty {
        call.reserve(indentation(call.value(0), 0))?;
    }
    let write = if is_pretty { serde_json::to_string_pretty } else { serde_json::to_string };
    let written = write(&to_json(call.value(0))).map_err(|why| why.to_string())?;
    Ok(written.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029"))
}

/// About how many spaces lead the lines of a value that is laid out, which can far exceed its size.
fn indentation(value: &Value, depth: usize) -> usize {
    let inner = |item| indentation(item, depth + 1);
    let below = match value {
        Value::String(text) => 2 * depth * text.matches('\n').count(),
        Value::List(items) => items.iter().map(inner).sum(),
        Value::Map(entries) => entries.values().map(inner).sum(),
        _ => 0,
    };
    2 * depth + below
}

/// As Go does, for JSON that ends up in a page.
fn escaped(json: String) -> Value {
    text(json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"))
}
