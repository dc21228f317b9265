//! What one end of a connection shows, and whom it trusts.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rustls::RootCertStore;
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use super::{Fingerprint, Identity, InvalidIdentity, Pem, provider};
use crate::files::{self, FileError};

const CA_FILE: &str = "ca.crt";
pub(super) const CHAIN_FILE: &str = "tls.crt";
pub(super) const KEY_FILE: &str = "tls.key";

/// Why certificates or a key cannot be used. Each names the file or field at fault.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what the fields are")]
pub enum CredentialsError {
    /// A file is missing, or cannot be read or written.
    #[error(transparent)]
    File(#[from] FileError),
    /// The text is not what it should be.
    #[error("{origin} holds no PEM {expected}: check that it is whole and not encrypted")]
    NotPem { origin: String, expected: &'static str },
    /// The key is PEM, but of no use.
    #[error("{0} is damaged or of an unsupported kind: use an ECDSA, Ed25519 or RSA key")]
    UnsupportedKey(String),
    /// The key is another certificate's.
    #[error("{key} does not match {certificate}: use the key that it was issued for")]
    KeyMismatch { key: String, certificate: String },
    /// The certificate comes from another authority.
    #[error("{certificate} is not signed by {ca}: use files that were issued together")]
    NotSigned { certificate: String, ca: String },
    /// An authority's own signature does not hold.
    #[error("{0} is damaged: restore it from a backup")]
    Damaged(String),
    /// The certificate may not sign others.
    #[error("{0} is not a certificate authority's: use a CA certificate")]
    NotAuthority(String),
    /// The authority's name cannot be written as an issuer.
    #[error("the subject of {0} repeats an attribute such as OU or DC: use a CA with one of each")]
    RepeatedAttribute(String),
    /// The certificate is too old.
    #[error("{certificate} expired at {at}: have a new one issued, or check this machine's clock")]
    Expired { certificate: String, at: Timestamp },
    /// The certificate is too new.
    #[error("{certificate} is not valid until {at}: check this machine's clock")]
    NotYetValid { certificate: String, at: Timestamp },
    /// The certificate is a client's, where a server's is needed.
    #[error("{0} is not a server's: use one for server authentication as {name}", name = super::SERVER_NAME)]
    NotServer(String),
    /// The TLS library failed.
    #[error("cannot set up TLS: {0}")]
    Tls(String),
}

/// A CA, a certificate that it signed, and that certificate's key. Clones share them.
///
/// Making one checks all but the dates, so that an expired certificate can still be shown or
/// renewed. [`connect`](crate::connect) and [`server_config`](crate::server_config) check those.
#[derive(Clone)]
pub struct Credentials(Arc<Checked>);

struct Checked {
    ca: Pem,
    chain: Pem,
    key: Pem,
    roots: Arc<RootCertStore>,
    certified: Arc<CertifiedKey>,
    validity: RangeInclusive<Timestamp>,
}

impl Credentials {
    /// From PEM text. The chain starts with the holder's certificate; the key is PKCS#1, SEC1 or
    /// PKCS#8.
    pub fn from_pem(ca: &str, chain: &str, key: &str) -> Result<Self, CredentialsError> {
        Self::assemble(
            Pem::new("the CA", ca),
            Pem::new("the certificate", chain),
            Pem::new("the key", key),
        )
    }

    /// From `ca.crt`, `tls.crt` and `tls.key` in a folder, as cert-manager lays them out.
    pub fn load(folder: &Path) -> Result<Self, CredentialsError> {
        let read = |name| Pem::read(&folder.join(name));
        Self::assemble(read(CA_FILE)?, read(CHAIN_FILE)?, read(KEY_FILE)?)
    }

    pub(crate) fn assemble(ca: Pem, chain: Pem, key: Pem) -> Result<Self, CredentialsError> {
        let mut roots = RootCertStore::empty();
        for root in ca.certificates()? {
            roots.add(root).map_err(|_| ca.lacks("certificate"))?;
        }
        let roots = Arc::new(roots);
        let validity = chain.validity()?;
        let certified = Arc::new(chain.certified_by(&key)?);
        if !is_signed(&certified.cert, &roots, *validity.start()) {
            return Err(CredentialsError::NotSigned { certificate: chain.origin, ca: ca.origin });
        }
        Ok(Self(Arc::new(Checked { ca, chain, key, roots, certified, validity })))
    }

    /// Writes what [`Credentials::load`] reads, synced, with mode 0600. A new folder has mode 0700
    /// and appears whole; in one that exists, each file is replaced atomically.
    pub fn save(&self, folder: &Path) -> Result<(), CredentialsError> {
        let texts =
            [(CA_FILE, self.ca_pem()), (KEY_FILE, self.key_pem()), (CHAIN_FILE, self.chain_pem())];
        Ok(files::write_folder(folder, &texts)?)
    }

    /// Who holds the certificate. A server's has no identity.
    pub fn identity(&self) -> Result<Identity, InvalidIdentity> {
        Identity::from_certificate(self.chain().first().ok_or(InvalidIdentity::Certificate)?)
    }

    /// When the certificate stops being valid.
    pub fn expires(&self) -> Timestamp {
        *self.0.validity.end()
    }

    /// Fails if the certificate has expired at `now`, or is not valid yet.
    pub fn check_dates(&self, now: Timestamp) -> Result<(), CredentialsError> {
        let (certificate, start) = (self.origin().to_owned(), *self.0.validity.start());
        if now < start {
            Err(CredentialsError::NotYetValid { certificate, at: start })
        } else if now > self.expires() {
            Err(CredentialsError::Expired { certificate, at: self.expires() })
        } else {
            Ok(())
        }
    }

    /// The certificates that it trusts.
    pub fn ca_pem(&self) -> &str {
        &self.0.ca.text
    }

    /// The key of the first certificate that it trusts, as a token would pin it.
    pub fn ca_fingerprint(&self) -> Option<Fingerprint> {
        Fingerprint::of_certified_key(self.0.ca.certificates().ok()?.first()?)
    }

    /// The holder's certificate, then any intermediate ones.
    pub fn chain_pem(&self) -> &str {
        &self.0.chain.text
    }

    /// The private key.
    pub fn key_pem(&self) -> &str {
        &self.0.key.text
    }

    pub(crate) fn origin(&self) -> &str {
        &self.0.chain.origin
    }

    pub(crate) fn chain(&self) -> &[CertificateDer<'static>] {
        &self.0.certified.cert
    }

    pub(crate) fn roots(&self) -> Arc<RootCertStore> {
        self.0.roots.clone()
    }

    /// Shows the CA too, for a peer that knows only its fingerprint.
    pub(crate) fn resolver_with_ca(&self) -> Result<Arc<SingleCertAndKey>, CredentialsError> {
        let mut certified = CertifiedKey::clone(&self.0.certified);
        certified.cert.extend(self.0.ca.certificates()?);
        Ok(Arc::new(certified.into()))
    }

    pub(crate) fn resolver(&self) -> Arc<SingleCertAndKey> {
        Arc::new(self.0.certified.clone().into())
    }
}

/// Whether a peer would have taken the chain at `time`, as a client's or as a server's.
fn is_signed(chain: &[CertificateDer<'_>], roots: &Arc<RootCertStore>, time: Timestamp) -> bool {
    let Some((leaf, rest)) = chain.split_first() else { return false };
    let time = UnixTime::since_unix_epoch(Duration::from_secs(time.as_second().max(0) as u64));
    let as_client = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider())
        .build()
        .is_ok_and(|verifier| verifier.verify_client_cert(leaf, rest, time).is_ok());
    as_client
        || ParsedCertificate::try_from(leaf).is_ok_and(|leaf| {
            let algorithms = provider().signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&leaf, roots, rest, time, algorithms).is_ok()
        })
}

impl PartialEq for Credentials {
    /// The certificate decides the key.
    fn eq(&self, other: &Self) -> bool {
        self.ca_pem() == other.ca_pem() && self.chain() == other.chain()
    }
}

impl Eq for Credentials {}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("identity", &self.identity().ok())
            .field("expires", &self.expires())
            .finish_non_exhaustive()
    }
}
