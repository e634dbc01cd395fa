//! Certificates and keys in PEM files. No error quotes a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Adds the authorities in `path`.
pub fn trust(roots: &mut RootCertStore, path: &Path) -> io::Result<()> {
    match roots.add_parsable_certificates(certificates(path)?) {
        (0, _) => Err(fault(path, "none of its certificates can be read")),
        _ => Ok(()),
    }
}

/// A certificate, followed by any that lead from it to its authority, and its key.
pub fn identity(cert_file: &Path, key_file: &Path) -> io::Result<CertifiedKey> {
    let chain = certificates(cert_file)?;
    let key = PrivateKeyDer::from_pem_slice(&read(key_file)?)
        .map_err(|_| fault(key_file, "it holds no unencrypted private key in PEM"))?;
    CertifiedKey::from_der(chain, key, &crate::provider()).map_err(|cause| match cause {
        rustls::Error::InconsistentKeys(_) => {
            fault(key_file, format!("it is not the key of {}", cert_file.display()))
        }
        rustls::Error::InvalidCertificate(_) => fault(cert_file, cause),
        _ => fault(key_file, "the key is not RSA of 2048 bits or more, P-256, P-384 or Ed25519"),
    })
}

fn certificates(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(path)?).collect();
    let all = all.map_err(|_| fault(path, "its PEM is damaged"))?;
    if all.is_empty() { Err(fault(path, "it holds no certificate in PEM")) } else { Ok(all) }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|it| it.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| fault(path, cause))? as u64 > MAX_FILE_BYTES {
        return Err(fault(path, format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn fault(path: &Path, why: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot use {}: {why}", path.display()))
}
