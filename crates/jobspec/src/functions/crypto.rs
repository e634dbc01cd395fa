//! Hashes, identifiers and decryption.

use data_encoding::HEXLOWER;
use num_bigint::BigUint;
use sha2::Digest;
use uuid::Uuid;

use super::encoding::{from_base64, utf8};
use super::{Arguments, Function, function};
use crate::problem::{Problem, Result, quoted};
use crate::value::Value;

const DEFAULT_BCRYPT_COST: u32 = 10;

/// The work of one round of bcrypt, and of one byte of an RSA modulus, squared.
const BCRYPT_ROUND: usize = 4096;
const RSA_BYTE_SQUARED: usize = 32;

pub(super) const FUNCTIONS: &[Function] = &[
    function("bcrypt", 1..=2, bcrypt),
    function("md5", 1..=1, hash::<md5::Md5>),
    function("rsadecrypt", 2..=2, rsadecrypt),
    function("sha1", 1..=1, hash::<sha1::Sha1>),
    function("sha256", 1..=1, hash::<sha2::Sha256>),
    function("sha512", 1..=1, hash::<sha2::Sha512>),
    function("uuidv4", 0..=0, |_| Ok(Uuid::new_v4().to_string().into())),
    function("uuidv5", 2..=2, uuidv5),
];

fn hash<D: Digest>(arguments: &Arguments) -> Result<Value> {
    let digest = D::digest(arguments.text(0)?.as_bytes());
    Ok(HEXLOWER.encode(&digest).into())
}

fn uuidv5(arguments: &Arguments) -> Result<Value> {
    let namespace = match &*arguments.text(0)? {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => Uuid::parse_str(other).map_err(|_| {
            Problem::new(format!("{} is not dns, url, oid, x500 or a UUID", quoted(other)))
        })?,
    };
    let digest =
        sha1::Sha1::new_with_prefix(namespace).chain_update(&*arguments.text(1)?).finalize();
    let bytes = std::array::from_fn(|index| digest[index]);
    Ok(uuid::Builder::from_sha1_bytes(bytes).into_uuid().to_string().into())
}

fn bcrypt(arguments: &Arguments) -> Result<Value> {
    let asked = arguments.each(1, Arguments::whole)?.pop().filter(|cost| *cost >= 4);
    let cost = asked.map_or(DEFAULT_BCRYPT_COST, |cost| u32::try_from(cost).unwrap_or(u32::MAX));
    let work = 2_usize.saturating_pow(cost).saturating_mul(BCRYPT_ROUND);
    arguments.budget.spend(work).map_err(|problem| problem.help("Use a cost of 14 or less."))?;
    let password = arguments.text(0)?;
    if password.len() > 72 {
        return Err(Problem::new("the text is longer than 72 bytes"));
    }
    let hash = bcrypt::hash_with_result(&*password, cost)
        .map_err(|error| Problem::new(error.to_string()))?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
}

/// PKCS #1 v1.5. The caller supplies the key, so timing reveals nothing new to it.
fn rsadecrypt(arguments: &Arguments) -> Result<Value> {
    let secret = BigUint::from_bytes_be(&from_base64(&arguments.text(0)?)?);
    let (modulus, exponent) = private_key(&arguments.text(1)?)
        .ok_or_else(|| Problem::new("the key is not an unencrypted RSA PRIVATE KEY in PEM form"))?;
    let length = modulus.to_bytes_be().len();
    arguments.budget.spend(length.saturating_pow(2).saturating_mul(RSA_BYTE_SQUARED))?;
    let mismatch = || Problem::new("the text was not encrypted for this key");
    if secret >= modulus {
        return Err(mismatch());
    }
    // The block is 0, 2, at least eight bytes of padding, 0, and the message.
    let block = secret.modpow(&exponent, &modulus).to_bytes_be();
    match block.iter().position(|byte| *byte == 0) {
        Some(end @ 9..) if block[0] == 2 && block.len() + 1 == length => {
            utf8(block[end + 1..].to_vec())
        }
        _ => Err(mismatch()),
    }
}

/// The modulus and the private exponent: the second and fourth integers of the key's sequence.
fn private_key(pem: &str) -> Option<(BigUint, BigUint)> {
    let (_, rest) = pem.split_once("PRIVATE KEY-----")?;
    let der = from_base64(&rest.split_once("-----END")?.0.replace([' ', '\t'], "")).ok()?;
    let mut fields = der_element(&mut der.as_slice(), 0x30)?;
    let mut integer = || der_element(&mut fields, 0x02).map(BigUint::from_bytes_be);
    let [_, modulus, _, exponent] = [integer()?, integer()?, integer()?, integer()?];
    (exponent < modulus).then_some((modulus, exponent))
}

fn der_element<'a>(input: &mut &'a [u8], tag: u8) -> Option<&'a [u8]> {
    let (length, rest) = match input.strip_prefix(&[tag])? {
        [length @ ..=0x7f, rest @ ..] | [0x81, length, rest @ ..] => (u16::from(*length), rest),
        [0x82, high, low, rest @ ..] => (u16::from_be_bytes([*high, *low]), rest),
        _ => return None,
    };
    let (content, rest) = rest.split_at_checked(length.into())?;
    *input = rest;
    Some(content)
}
