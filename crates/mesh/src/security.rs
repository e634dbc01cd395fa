//! The present snapshot, with the TLS settings that follow from it.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::version::TLS13;
use rustls::{CipherSuite, ClientConfig, CommonState, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::authority::{decode, spiffe_id};
use crate::{Credentials, Snapshot, log};

/// After the handshake the callee sends one of the bytes below, and the rest is the services' own.
const PROTOCOL: &[u8] = b"bowline-mesh/1";
pub(crate) const CONNECTED: u8 = b'+';
pub(crate) const DENIED: u8 = b'-';
pub(crate) const UNAVAILABLE: u8 = b'?';

pub(crate) struct Security {
    pub snapshot: Snapshot,
    pub acceptor: TlsAcceptor,
    pub connector: TlsConnector,
}

impl Security {
    fn read(file: &File) -> io::Result<Self> {
        let snapshot = Snapshot::read(file)?;
        let (server, client) = configure(&snapshot.credentials).map_err(io::Error::other)?;
        Ok(Self { snapshot, acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
    }

    /// The service that the other end's certificate, which has been verified, names.
    pub(crate) fn peer(&self, connection: &CommonState) -> io::Result<String> {
        let prefix = spiffe_id(&self.snapshot.credentials.trust_domain, "");
        let name = || {
            let leaf = webpki::EndEntityCert::try_from(connection.peer_certificates()?.first()?);
            Some(leaf.ok()?.valid_uri_names().next()?.strip_prefix(&prefix)?.to_owned())
        };
        name().ok_or_else(|| io::Error::other("its certificate names no service of this mesh"))
    }
}

type Fault = Box<dyn std::error::Error + Send + Sync>;

/// No session is resumed, so that each connection's certificates are verified.
fn configure(credentials: &Credentials) -> Result<(ServerConfig, ClientConfig), Fault> {
    let mut provider = tls::provider_between_ourselves();
    provider.cipher_suites.sort_by_key(|it| it.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
    let provider = Arc::new(provider);
    let mut roots = RootCertStore::empty();
    for root in &credentials.roots {
        roots.add(decode(root)?.into())?;
    }
    let roots = Arc::new(roots);
    let chain = vec![CertificateDer::from(decode(&credentials.certificate)?)];
    let key = PrivateKeyDer::Pkcs8(decode(&credentials.private_key)?.into());

    let verifier = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone());
    let mut server = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&[&TLS13])?
        .with_client_cert_verifier(verifier.build()?)
        .with_single_cert(chain.clone(), key.clone_key())?;
    server.alpn_protocols = vec![PROTOCOL.to_vec()];
    server.session_storage = Arc::new(NoServerSessionStorage {});
    server.send_tls13_tickets = 0;

    let mut client = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&TLS13])?
        .with_root_certificates(roots)
        .with_client_auth_cert(chain, key)?;
    client.alpn_protocols = vec![PROTOCOL.to_vec()];
    client.resumption = Resumption::disabled();
    Ok((server, client))
}

/// Looks at the file for each connection, so that no change can be missed or come late.
pub(crate) struct Current {
    path: PathBuf,
    /// While the file is open, no other can have its inode's number.
    last: RefCell<(File, Rc<Security>)>,
}

impl Current {
    pub(crate) fn read(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let security = Rc::new(Security::read(&file)?);
        Ok(Self { path: path.to_owned(), last: RefCell::new((file, security)) })
    }

    pub(crate) fn get(&self) -> Rc<Security> {
        let (file, security) = &mut *self.last.borrow_mut();
        let inode = |found: io::Result<fs::Metadata>| found.ok().map(|it| it.ino());
        if inode(fs::metadata(&self.path)) != inode(file.metadata())
            && let Ok(newer) = File::open(&self.path)
        {
            match Security::read(&newer) {
                Ok(read) => *security = Rc::new(read),
                Err(error) => log::line(format_args!("keeping the last snapshot: {error}")),
            }
            *file = newer;
        }
        security.clone()
    }
}
