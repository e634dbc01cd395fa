//! HTTPS: whom a command trusts, and who it says it is.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use clap::builder::FalseyValueParser;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, RootCertStore, StreamOwned,
};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport,
    TransportAdapter,
};

#[derive(Clone, Default, clap::Args)]
pub(crate) struct TlsArgs {
    /// The authority to trust, in PEM; the machine's own by default
    #[arg(long, env = "NOMAD_CACERT", value_name = "FILE")]
    ca_cert: Option<String>,
    /// A folder of authorities to trust, if there is no -ca-cert
    #[arg(long, env = "NOMAD_CAPATH", value_name = "DIR")]
    ca_path: Option<String>,
    /// A certificate to show to the agent, in PEM
    #[arg(long, env = "NOMAD_CLIENT_CERT", value_name = "FILE")]
    client_cert: Option<String>,
    /// That certificate's key
    #[arg(long, env = "NOMAD_CLIENT_KEY", value_name = "FILE")]
    client_key: Option<String>,
    /// The name to expect in the agent's certificate, if not the address's
    #[arg(long, env = "NOMAD_TLS_SERVER_NAME", value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Do not verify the agent's certificate
    #[arg(long, env = "NOMAD_SKIP_VERIFY", value_parser = FalseyValueParser::new())]
    tls_skip_verify: bool,
}

/// ureq's own TLS cannot expect another name than the address's.
#[derive(Clone, Debug)]
pub(super) struct Secure {
    pub config: Arc<ClientConfig>,
    pub name: ServerName<'static>,
}

impl TlsArgs {
    pub(super) fn secure(&self, host: &str) -> io::Result<Secure> {
        let builder = ClientConfig::builder_with_provider(Arc::new(tls::provider()))
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?;
        let builder = match self.tls_skip_verify {
            true => builder.dangerous().with_custom_certificate_verifier(Arc::new(tls::Anyone)),
            false => builder.with_root_certificates(self.roots()?),
        };
        let config = match (given(&self.client_cert), given(&self.client_key)) {
            (Some(cert), Some(key)) => {
                let own = tls::identity(Path::new(cert), Path::new(key))?;
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own)))
            }
            (None, None) => builder.with_no_client_auth(),
            _ => {
                return Err(io::Error::other("give both -client-cert and -client-key, or neither"));
            }
        };
        let name = given(&self.tls_server_name).unwrap_or(host.trim_matches(['[', ']']));
        let name = ServerName::try_from(name.to_owned()).map_err(|_| {
            io::Error::other(format!("{name:?} is not a name that a certificate can have"))
        })?;
        Ok(Secure { config: Arc::new(config), name })
    }

    fn roots(&self) -> io::Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        match (given(&self.ca_cert), given(&self.ca_path)) {
            (Some(file), _) => tls::trust(&mut roots, Path::new(file))?,
            (None, Some(folder)) => {
                let fault = |why: String| io::Error::other(format!("cannot use {folder}: {why}"));
                for entry in fs::read_dir(folder).map_err(|cause| fault(cause.to_string()))? {
                    // Keys and notes may lie beside the certificates.
                    let _ = tls::trust(&mut roots, &entry?.path());
                }
                if roots.is_empty() {
                    return Err(fault("it holds no certificate in PEM".into()));
                }
            }
            (None, None) => {
                _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)
            }
        }
        Ok(roots)
    }
}

/// A variable that is set and empty counts as not set.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|text| !text.is_empty())
}

/// What to do about a failure, if it is one of TLS.
pub(super) fn cure(failure: &io::Error) -> Option<&'static str> {
    use AlertDescription::{BadCertificate, CertificateRequired, DecryptError, UnknownCA};
    Some(match failure.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => "Name the authority of the agent's certificate with -ca-cert or NOMAD_CACERT.",
        rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => {
            "Use one of those names in the address, or with -tls-server-name or NOMAD_TLS_SERVER_NAME."
        }
        rustls::Error::InvalidCertificate(CertificateError::Other(_)) => {
            "If the agent's certificate signs itself, make it with basicConstraints=CA:FALSE."
        }
        rustls::Error::AlertReceived(
            BadCertificate | CertificateRequired | DecryptError | UnknownCA,
        ) => "The agent wants a certificate from its authority: see -client-cert and -client-key.",
        rustls::Error::InvalidMessage(_) => {
            "If the agent speaks plain HTTP, use http:// in the address."
        }
        _ => "Check both certificates, and both machines' clocks.",
    })
}

impl<In: Transport> Connector<In> for Secure {
    type Out = Either<In, Encrypted>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        plain: Option<In>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        // The way to a proxy may be plain.
        let plain = match plain {
            Some(plain) if details.needs_tls() => plain,
            other => return Ok(other.map(Either::A)),
        };
        let session = ClientConnection::new(self.config.clone(), self.name.clone());
        let mut socket = TransportAdapter::new(plain.boxed(), details.current_time.clone());
        socket.set_timeout(details.timeout);
        let mut stream = StreamOwned::new(session.map_err(io::Error::other)?, socket);
        stream.conn.complete_io(&mut stream.sock)?;
        let config = details.config;
        let buffers = LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size());
        Ok(Some(Either::B(Encrypted { stream, buffers })))
    }
}

pub(super) struct Encrypted {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl fmt::Debug for Encrypted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Encrypted")
    }
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, length: usize, limit: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(limit);
        self.stream.write_all(&self.buffers.output()[..length])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, limit: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(limit);
        let length = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(length);
        Ok(length > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
