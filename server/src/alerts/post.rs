//! Posts JSON to a receiver. A URL's path may be its secret, so no message has more than the host.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetdiag_proto::{ServerAddress, open_connection, read_text};
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, RETRY_AFTER, USER_AGENT};
use http::{Request, StatusCode, Uri};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

const POST_TIME_MAX: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Receiver {
    pub(super) url: UrlSource,
    pub(super) token_file: Option<PathBuf>,
    pub(super) ca_file: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum UrlSource {
    Given(Url),
    File(PathBuf),
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Url {
    address: ServerAddress,
    is_tls: bool,
    /// Host and port as they were written.
    authority: String,
    /// `USER:PASSWORD`, decoded.
    login: Option<Vec<u8>>,
    path: String,
    query: Option<String>,
}

#[derive(Debug)]
pub(super) enum Undelivered {
    /// Worth another try, though not before the time that the receiver has asked for.
    Failed { problem: String, retry_after: Option<Duration> },
    /// The receiver will never take this message.
    Refused { problem: String },
}

/// A receiver whose files have been read.
pub(super) struct Destination {
    url: Url,
    authorization: Option<String>,
    roots: Option<Arc<RootCertStore>>,
}

impl FromStr for Url {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let uri: Uri = text.trim().parse().ok()?;
            let is_tls =
                ["http", "https"].iter().position(|it| Some(*it) == uri.scheme_str())? == 1;
            let whole = uri.authority()?.as_str();
            let (login, authority) =
                whole.rsplit_once('@').map_or((None, whole), |(login, rest)| (Some(login), rest));
            let address = match authority == uri.host()? {
                true => format!("{authority}:{}", if is_tls { 443 } else { 80 }),
                false => authority.to_owned(),
            };
            Some(Self {
                address: address.parse().ok()?,
                is_tls,
                authority: authority.to_owned(),
                login: login.map(|login| percent_decode_str(login).collect()),
                path: uri.path().to_owned(),
                query: uri.query().map(str::to_owned),
            })
        };
        parse().ok_or_else(|| "the URL is not of the form http[s]://HOST[:PORT][/PATH]".to_owned())
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.authority)
    }
}

impl UrlSource {
    /// With what may be secret in it.
    pub(super) fn in_full(&self) -> String {
        match self {
            Self::Given(Url { authority, path, query, .. }) => {
                format!("{authority}{path} {query:?}")
            }
            Self::File(path) => path.display().to_string(),
        }
    }
}

impl Undelivered {
    pub(super) fn problem(&self) -> &str {
        let (Self::Failed { problem, .. } | Self::Refused { problem }) = self;
        problem
    }
}

fn failed(problem: impl ToString) -> Undelivered {
    Undelivered::Failed { problem: problem.to_string(), retry_after: None }
}

impl Receiver {
    /// Reads its files afresh, so that a secret can be replaced while the server runs.
    pub(super) async fn find(&self) -> Result<Destination, Undelivered> {
        let receiver = self.clone();
        spawn_blocking(move || receiver.read()).await.map_err(failed)?.map_err(failed)
    }

    fn read(&self) -> Result<Destination, String> {
        let read = |path: &Path| read_text(path).map_err(|error| error.to_string());
        let url: Url = match &self.url {
            UrlSource::Given(url) => url.clone(),
            UrlSource::File(path) => {
                read(path)?.parse().map_err(|reason| format!("{}: {reason}", path.display()))?
            }
        };
        let authorization = match &self.token_file {
            Some(path) => Some(format!("Bearer {}", read(path)?.trim())),
            None => url.login.as_ref().map(|it| format!("Basic {}", BASE64_STANDARD.encode(it))),
        };
        let roots = match &self.ca_file {
            _ if !url.is_tls => None,
            None => Some(public_roots()),
            Some(path) => {
                let mut roots = RootCertStore::empty();
                let pem = read(path)?;
                roots.add_parsable_certificates(
                    CertificateDer::pem_slice_iter(pem.as_bytes()).flatten(),
                );
                if roots.is_empty() {
                    return Err(format!("{} holds no certificate", path.display()));
                }
                Some(Arc::new(roots))
            }
        };
        Ok(Destination { url, authorization, roots })
    }
}

/// The system's, or Mozilla's where it has none, as in the image. This blocks.
fn public_roots() -> Arc<RootCertStore> {
    static ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if roots.is_empty() {
            roots.add_parsable_certificates(webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec());
        }
        Arc::new(roots)
    });
    Arc::clone(&ROOTS)
}

impl Destination {
    /// `endpoint` is added to the URL's path, unless that ends with it.
    pub(super) async fn post(&self, endpoint: &str, json: String) -> Result<(), Undelivered> {
        let host = &self.url.authority;
        let answer = timeout(POST_TIME_MAX, self.exchange(endpoint, json)).await;
        let answer = answer.unwrap_or_else(|_| Err("it did not answer in time".to_owned()));
        let (status, retry_after) =
            answer.map_err(|problem| failed(format!("{host}: {problem}")))?;
        let problem = format!("{host} answered {status}");
        match status.as_u16() {
            200..300 => Ok(()),
            400 | 413 | 422 => Err(Undelivered::Refused { problem }),
            _ => Err(Undelivered::Failed { problem, retry_after }),
        }
    }

    async fn exchange(&self, endpoint: &str, json: String) -> Result<Answer, String> {
        let Url { address, is_tls, authority, path, query, .. } = &self.url;
        let mut target = match path.ends_with(endpoint) {
            true => path.clone(),
            false => format!("{}{endpoint}", path.trim_end_matches('/')),
        };
        target.extend(query.iter().map(|query| format!("?{query}")));
        let mut request = Request::post(target)
            .header(HOST, authority)
            .header(CONTENT_TYPE, "application/json")
            .header(USER_AGENT, concat!("fleetdiag/", env!("CARGO_PKG_VERSION")));
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(Full::new(Bytes::from(json)));
        let request = request.map_err(|_| "the token is not one line of plain text")?;

        let tcp = open_connection(address, *is_tls).await.map_err(|error| error.to_string())?;
        let Some(roots) = self.roots.clone() else { return send(tcp, request).await };
        let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions().map_err(|it| it.to_string())?;
        let config = config.with_root_certificates(roots).with_no_client_auth();
        let name = ServerName::try_from(address.host().to_owned()).map_err(|it| it.to_string())?;
        let tls = TlsConnector::from(Arc::new(config)).connect(name, tcp).await;
        send(tls.map_err(|error| format!("{error}; check the URL, and ca_file"))?, request).await
    }
}

/// A status, and how long the receiver asks to be left alone.
type Answer = (StatusCode, Option<Duration>);

async fn send(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Full<Bytes>>,
) -> Result<Answer, String> {
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await;
    let (mut sender, connection) = handshake.map_err(|error| error.to_string())?;
    let mut response = std::pin::pin!(sender.send_request(request));
    let response = tokio::select! {
        response = &mut response => response,
        _ = connection => response.await,
    };
    let response = response.map_err(|error| error.to_string())?;
    let seconds = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
    Ok((response.status(), seconds.map(Duration::from_secs)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_shows_nothing_but_its_host() {
        let url: Url = " https://me:hunter2@[::1]/hooks/hunter2?key=hunter2\n".parse().unwrap();
        assert_eq!((url.address.port(), url.login.as_deref()), (443, Some(&b"me:hunter2"[..])));
        assert_eq!(format!("{url:?}"), "[::1]");
        for text in ["hunter2:9093", "ftp://hunter2", "http://a:hunter2/", "http:///hunter2", ""] {
            assert!(!text.parse::<Url>().unwrap_err().contains("hunter2"));
        }
    }
}
