//! The certificates of the cluster port.
//!
//! Servers' are signed with a key that only servers have, so no client can pose as one. Members'
//! are signed with one that also depends on the secret, so a new secret ends them all, while the
//! servers still know each other. None has dates, and so none depends on a machine's clock.

use std::io;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, PKCS_ED25519, PublicKeyData, SignatureAlgorithm,
};
use ring::hmac;
use rustls::client::Resumption;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::version::TLS13;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, ServerConfig, WantsVerifier};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::{Member, Secret};

pub(crate) const SERVER_NAME: &str = "server.bowline";
/// What PKCS #8 puts before the seed of an Ed25519 key.
const SEED_PREFIX: [u8; 16] = [48, 46, 2, 1, 0, 48, 5, 6, 3, 43, 101, 112, 4, 34, 4, 32];

pub struct Authority {
    pub(crate) secret: Secret,
    pub(crate) root: CertificateDer<'static>,
    pub(crate) acceptor: TlsAcceptor,
    servers: Issuer<'static, KeyPair>,
    members: Issuer<'static, KeyPair>,
}

impl Authority {
    /// It is the same on every server that has the same `store_key` and `secret`.
    pub fn new(store_key: &[u8], secret: &Secret) -> io::Result<Self> {
        let seed = |purpose| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, store_key), purpose);
        let (root, servers) = issuer("Bowline servers", seed(b"servers").as_ref())?;
        let (members_root, members) =
            issuer("Bowline members", &secret.derive(&[seed(b"members").as_ref()]))?;
        let key = key_from_seed(seed(b"port").as_ref())?;
        let params = CertificateParams::new([SERVER_NAME.to_owned()]).map_err(io::Error::other)?;
        let certificate = params.signed_by(&key, &servers).map_err(io::Error::other)?;

        let provider = Arc::new(tls::provider_between_ourselves());
        let mut roots = roots(members_root)?;
        roots.add(root.clone()).map_err(io::Error::other)?;
        // A machine has no certificate while it enrols.
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .allow_unauthenticated()
            .build()
            .map_err(io::Error::other)?;
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])
            .and_then(|builder| {
                let builder = builder.with_client_cert_verifier(verifier);
                builder.with_single_cert(vec![certificate.into()], private(&key))
            })
            .map_err(io::Error::other)?;
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        let acceptor = Arc::new(config).into();
        Ok(Self { secret: secret.clone(), root, acceptor, servers, members })
    }

    pub(crate) fn certify_member(&self, public_key: &[u8]) -> io::Result<CertificateDer<'static>> {
        certify_caller(public_key, &self.members)
    }

    pub(crate) fn certify_server(&self, public_key: &[u8]) -> io::Result<CertificateDer<'static>> {
        certify_caller(public_key, &self.servers)
    }
}

fn certify_caller(key: &[u8], issuer: &Issuer<KeyPair>) -> io::Result<CertificateDer<'static>> {
    let mut params = named("Bowline member");
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    Ok(params.signed_by(&PublicKey(key), issuer).map_err(io::Error::other)?.into())
}

pub(crate) fn client_builder() -> io::Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    let builder = ClientConfig::builder_with_provider(Arc::new(tls::provider_between_ourselves()));
    builder.with_protocol_versions(&[&TLS13]).map_err(io::Error::other)
}

pub(crate) fn connector(
    roots: RootCertStore,
    certificate: CertificateDer<'static>,
    member: &Member,
) -> io::Result<TlsConnector> {
    let builder = client_builder()?.with_root_certificates(roots);
    let config = builder.with_client_auth_cert(vec![certificate], private(&member.key));
    let mut config = config.map_err(io::Error::other)?;
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config).into())
}

pub(crate) fn roots(root: CertificateDer) -> io::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add(root).map_err(io::Error::other)?;
    Ok(roots)
}

pub(crate) fn key_from_seed(seed: &[u8]) -> io::Result<KeyPair> {
    KeyPair::try_from([&SEED_PREFIX[..], seed].concat()).map_err(io::Error::other)
}

fn private(key: &KeyPair) -> PrivateKeyDer<'static> {
    PrivateKeyDer::Pkcs8(key.serialize_der().into())
}

fn issuer(
    name: &str,
    seed: &[u8],
) -> io::Result<(CertificateDer<'static>, Issuer<'static, KeyPair>)> {
    let (key, mut params) = (key_from_seed(seed)?, named(name));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    let root = params.self_signed(&key).map_err(io::Error::other)?;
    Ok((root.into(), Issuer::new(params, key)))
}

fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

struct PublicKey<'a>(&'a [u8]);

impl PublicKeyData for PublicKey<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &PKCS_ED25519
    }
}
