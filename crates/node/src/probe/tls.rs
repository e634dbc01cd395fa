//! TLS for checks, with the machine's own roots or with no verification.

use std::sync::{Arc, LazyLock};

use model::CheckTls;
use tls::{Anyone, provider};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::Fault;

static ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

pub(super) async fn secure(
    plain: TcpStream,
    host: &str,
    tls: &CheckTls,
    protocol: &[u8],
) -> Result<TlsStream<TcpStream>, Fault> {
    let builder = ClientConfig::builder_with_provider(Arc::new(provider()))
        .with_safe_default_protocol_versions()?;
    let builder = if tls.skip_verify {
        builder.dangerous().with_custom_certificate_verifier(Arc::new(Anyone))
    } else {
        builder.with_root_certificates(crate::blocking(|| ROOTS.clone()).await)
    };
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![protocol.to_vec()];
    let name = tls.server_name.as_ref().map_or(host, |name| name.raw());
    let name = ServerName::try_from(name.to_owned())?;
    Ok(TlsConnector::from(Arc::new(config)).connect(name, plain).await?)
}
