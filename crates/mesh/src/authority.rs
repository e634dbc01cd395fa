//! Keys, and the authority that certifies them. Each is DER in base64.

use std::io;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, PublicKeyData, SanType,
    SignatureAlgorithm,
};

/// A certificate is valid from this long before it was made, for a node whose clock is behind.
const CLOCK_SLACK: Duration = Duration::from_secs(300);
/// An uncompressed point of P-256.
const PUBLIC_KEY_BYTES: usize = 65;

pub struct Key {
    pub private: String,
    pub public: String,
}

impl Key {
    pub fn generate() -> io::Result<Self> {
        let pair = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(io::Error::other)?;
        Ok(Self {
            private: BASE64_STANDARD.encode(pair.serialized_der()),
            public: BASE64_STANDARD.encode(pair.public_key_raw()),
        })
    }
}

pub struct Authority {
    trust_domain: String,
    issuer: Issuer<'static, KeyPair>,
    params: CertificateParams,
}

impl Authority {
    /// It is the same authority whenever these two are the same.
    pub fn new(trust_domain: &str, private_key: &str) -> io::Result<Self> {
        let key = KeyPair::try_from(decode(private_key)?).map_err(io::Error::other)?;
        // The default dates never expire.
        let mut params = named(trust_domain, format!("spiffe://{trust_domain}"))?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = Issuer::new(params.clone(), key);
        Ok(Self { trust_domain: trust_domain.to_owned(), issuer, params })
    }

    pub fn root(&self) -> io::Result<String> {
        let root = self.params.self_signed(self.issuer.key()).map_err(io::Error::other)?;
        Ok(BASE64_STANDARD.encode(root.der()))
    }

    pub fn certify(
        &self,
        service: &str,
        public_key: &str,
        now: SystemTime,
        lifetime: Duration,
    ) -> io::Result<String> {
        let key = PublicKey(decode(public_key)?);
        if key.0.len() != PUBLIC_KEY_BYTES {
            return Err(io::Error::other("the key is not one of P-256"));
        }
        let mut params = named(service, spiffe_id(&self.trust_domain, service))?;
        let host = host_name(service).try_into().map_err(io::Error::other)?;
        params.subject_alt_names.push(SanType::DnsName(host));
        let since_1970 = now.duration_since(SystemTime::UNIX_EPOCH).map_err(io::Error::other)?;
        let now = rcgen::date_time_ymd(1970, 1, 1) + since_1970;
        (params.not_before, params.not_after) = (now - CLOCK_SLACK, now + lifetime);
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        params.use_authority_key_identifier_extension = true;
        let certificate = params.signed_by(&key, &self.issuer).map_err(io::Error::other)?;
        Ok(BASE64_STANDARD.encode(certificate.der()))
    }
}

fn named(common_name: &str, uri: String) -> io::Result<CertificateParams> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.subject_alt_names = vec![SanType::URI(uri.try_into().map_err(io::Error::other)?)];
    Ok(params)
}

struct PublicKey(Vec<u8>);

impl PublicKeyData for PublicKey {
    fn der_bytes(&self) -> &[u8] {
        &self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &PKCS_ECDSA_P256_SHA256
    }
}

pub(crate) fn spiffe_id(trust_domain: &str, service: &str) -> String {
    format!("spiffe://{trust_domain}/svc/{service}")
}

/// A second name, by which the wrong service is found before the caller shows its own certificate.
pub(crate) fn host_name(service: &str) -> String {
    format!("{service}.mesh.bowline")
}

pub(crate) fn decode(text: &str) -> io::Result<Vec<u8>> {
    BASE64_STANDARD.decode(text).map_err(io::Error::other)
}
