//! One file from a web server.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use model::artifact::{Checksum, Http};
use rustls::pki_types::CertificateDer;
use ureq::http::{StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, BodyReader};

use crate::{Request, checksum};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;
const MAX_LIST_BYTES: u64 = 10 << 20;

pub(crate) fn download(
    request: &Request,
    source: &Http,
    roots: &[CertificateDer],
    path: &Path,
) -> Result<(), String> {
    let client = Client::new(request, source, roots);
    let most = Some(request.limits.http_bytes).filter(|most| *most > 0).unwrap_or(u64::MAX);
    let mut body = client.get(&source.url)?.take(most.saturating_add(1));
    let saved = File::create(path).and_then(|mut file| io::copy(&mut body, &mut file));
    if saved.map_err(|cause| format!("it was cut short: {cause}"))? > most {
        return Err(format!(
            "it has more than {most} bytes; raise `http_max_size` in the agent's `artifact` block"
        ));
    }
    let (hash, digest) = match &source.checksum {
        None => return Ok(()),
        Some(Checksum::Digest(hash, digest)) => (*hash, digest.clone()),
        Some(Checksum::Listed(url)) => {
            let list = client.get(url).and_then(|body| {
                io::read_to_string(body.take(MAX_LIST_BYTES)).map_err(|cause| cause.to_string())
            });
            let list =
                list.map_err(|cause| format!("cannot read the list of checksums: {cause}"))?;
            checksum::find(&list, &source.file_name)?
        }
    };
    checksum::verify(path, hash, &digest)
}

struct Client<'a> {
    agent: Agent,
    request: &'a Request,
    /// The job's headers may hold a secret, so only this server gets them.
    home: Option<Uri>,
}

impl<'a> Client<'a> {
    fn new(request: &'a Request, source: &Http, roots: &[CertificateDer]) -> Self {
        let roots: Vec<_> = roots.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(tls::provider()))
            .root_certs(RootCerts::new_with_certs(&roots))
            .disable_verification(request.insecure);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .user_agent(concat!("Bowline/", env!("CARGO_PKG_VERSION")));
        Self { agent: config.build().into(), request, home: source.url.parse().ok() }
    }

    fn get(&self, url: &str) -> Result<BodyReader<'static>, String> {
        let mut url = url.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let uri: Uri = url.parse().map_err(|cause| format!("it is no address: {cause}"))?;
            let mut call = self.agent.get(&uri);
            let server =
                |it: &Uri| (it.scheme().cloned(), it.host().map(str::to_owned), it.port_u16());
            if self.home.as_ref().is_some_and(|home| server(home) == server(&uri)) {
                for (name, value) in &self.request.headers {
                    call = call.header(name, value);
                }
            }
            let answer = call.call().map_err(explain)?;
            let location = answer.headers().get("location").and_then(|it| it.to_str().ok());
            match (answer.status(), location) {
                (StatusCode::OK, _) => return Ok(answer.into_body().into_reader()),
                (status, Some(next)) if status.is_redirection() => url = redirect(&uri, next),
                (status, _) => return Err(format!("the server answered {status}")),
            }
        }
        Err(format!("it was redirected more than {MAX_REDIRECTS} times"))
    }
}

fn redirect(from: &Uri, to: &str) -> String {
    let scheme = from.scheme_str().unwrap_or_default();
    let authority = from.authority().map(|it| it.as_str()).unwrap_or_default();
    let folder = from.path().rsplit_once('/').map_or("", |(folder, _)| folder);
    let to = to.replace(' ', "%20");
    match to.as_bytes() {
        [b'/', b'/', ..] => format!("{scheme}:{to}"),
        [b'/', ..] => format!("{scheme}://{authority}{to}"),
        [b'?', ..] => format!("{scheme}://{authority}{}{to}", from.path()),
        _ if to.split_once("://").is_some_and(|(start, _)| !start.contains(['/', '?'])) => to,
        _ => format!("{scheme}://{authority}{folder}/{to}"),
    }
}

fn explain(error: ureq::Error) -> String {
    let text = error.to_string();
    let text = text.strip_prefix("io: ").unwrap_or(&text);
    match text.contains("certificate") {
        true => format!("{text}; add its authority to the node's trusted ones, or set `insecure`"),
        false => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_is_read_from_where_it_came() {
        let from = Uri::from_static("https://a:1/b/c?d");
        for (to, whole) in [
            ("e f", "https://a:1/b/e%20f"),
            ("e?to=http://f", "https://a:1/b/e?to=http://f"),
            ("?e", "https://a:1/b/c?e"),
            ("/e", "https://a:1/e"),
            ("//e/f", "https://e/f"),
            ("HTTP://e/f", "HTTP://e/f"),
        ] {
            assert_eq!(redirect(&from, to), whole);
        }
    }
}
