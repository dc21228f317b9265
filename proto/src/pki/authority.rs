//! The fleet's certificate authority.

use std::collections::HashSet;
use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData, SanType,
};
use rustls::pki_types::ServerName;

use super::credentials::{CHAIN_FILE as SECRET_CHAIN_FILE, KEY_FILE as SECRET_KEY_FILE};
use super::request::requested_key;
use super::{
    Credentials, CredentialsError, ENROLMENT_NAME, Fingerprint, Identity, InvalidIdentity, Pem,
    SERVER_NAME, SigningRequest, Tenure, provider,
};
use crate::files;

const CERTIFICATE_FILE: &str = "ca.crt";
const KEY_FILE: &str = "ca.key";
const AUTHORITY_LIFETIME: SignedDuration = SignedDuration::from_hours(20 * 365 * 24);
/// Certificates start this much early, which covers a clock set to the wrong time zone.
pub(super) const BACKDATE: SignedDuration = SignedDuration::from_hours(24);
const COMMON_NAME_CHARS_MAX: usize = 64;

/// Why a certificate was not issued.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum IssueError {
    /// The signing request is at fault.
    #[error("the certificate signing request {0}")]
    InvalidRequest(&'static str),
    /// The identity cannot be written in a certificate.
    #[error(transparent)]
    InvalidIdentity(#[from] InvalidIdentity),
    /// One of a server's extra names is at fault.
    #[error("{0:?} is neither a DNS name nor an IP address: give it without scheme or port")]
    InvalidName(String),
    /// The authority has expired, or its files cannot be used.
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
    /// Making a key or a signature failed.
    #[error("cannot make a certificate: {0}")]
    Crypto(String),
}

/// The curve is named: the default, P-384, makes a handshake several times dearer.
pub(super) fn generate_key() -> Result<KeyPair, IssueError> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(crypto)
}

pub(super) fn crypto(error: impl fmt::Display) -> IssueError {
    IssueError::Crypto(error.to_string())
}

/// Signs the certificates of a server and its clients. None outlives the authority's own.
pub struct Authority {
    certificate: Pem,
    issuer: Issuer<'static, KeyPair>,
    fingerprint: Fingerprint,
    expires: Timestamp,
}

impl Authority {
    /// Makes an authority that lasts twenty years.
    pub fn generate(now: Timestamp) -> Result<Self, IssueError> {
        // With a name of its own, another fleet's certificate is refused as from an unknown issuer.
        let name = format!("fleetdiag CA {:08x}", u32::from_be_bytes(random()?));
        let mut params = template(&name, now, later(now, AUTHORITY_LIFETIME))?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = generate_key()?;
        let certificate = Pem::new("the CA", &params.self_signed(&key).map_err(crypto)?.pem());
        Ok(Self::assemble(certificate, &Pem::new("the CA's key", &key.serialize_pem()))?)
    }

    /// Reads `ca.crt` and `ca.key` in a folder.
    pub fn load(folder: &Path) -> Result<Self, CredentialsError> {
        let read = |name| Pem::read(&folder.join(name));
        let authority = Self::assemble(read(CERTIFICATE_FILE)?, &read(KEY_FILE)?)?;
        authority.check_own_signature().map(|()| authority)
    }

    /// Reads `tls.crt` and `tls.key` in a folder, as cert-manager lays out a CA.
    ///
    /// Only the first certificate is trusted. If it is an intermediate, trusting its root would let
    /// every other CA below that root name an admin.
    pub fn load_given(folder: &Path) -> Result<Self, CredentialsError> {
        let read = |name| Pem::read(&folder.join(name));
        Self::assemble(read(SECRET_CHAIN_FILE)?.first_certificate(), &read(SECRET_KEY_FILE)?)
    }

    /// Reads the authority in a folder, or makes and saves one if neither of its files is there.
    pub fn load_or_generate(folder: &Path, now: Timestamp) -> Result<Self, IssueError> {
        let is_absent = |name| matches!(folder.join(name).try_exists(), Ok(false));
        if !(is_absent(CERTIFICATE_FILE) && is_absent(KEY_FILE)) {
            return Ok(Self::load(folder)?);
        }
        let authority = Self::generate(now)?;
        authority.save(folder)?;
        Ok(authority)
    }

    /// With a damaged name it would still sign, but no holder of the true one would accept that.
    fn check_own_signature(&self) -> Result<(), CredentialsError> {
        let is_sound =
            self.certificate.certificates()?.first().is_some_and(|own| self.has_signed(own));
        let damaged = || CredentialsError::Damaged(self.certificate.origin.clone());
        is_sound.then_some(()).ok_or_else(damaged)
    }

    fn assemble(certificate: Pem, key: &Pem) -> Result<Self, CredentialsError> {
        let expires = *certificate.validity()?.end();
        let certified = certificate.certified_by(key)?;
        let not_authority = || CredentialsError::NotAuthority(certificate.origin.clone());
        let der = certified.cert.first().ok_or_else(not_authority)?;
        let parsed = x509_parser::parse_x509_certificate(der).ok();
        let (_, parsed) = parsed.filter(|(_, parsed)| parsed.is_ca()).ok_or_else(not_authority)?;
        // The library that signs would write another name as the issuer's.
        let kinds: HashSet<_> =
            parsed.subject().iter_attributes().map(|it| it.attr_type()).collect();
        if kinds.len() != parsed.subject().iter_attributes().count() {
            return Err(CredentialsError::RepeatedAttribute(certificate.origin));
        }
        let signer = KeyPair::try_from(&key.key()?)
            .map_err(|_| CredentialsError::UnsupportedKey(key.origin.clone()))?;
        let issuer = Issuer::from_ca_cert_der(der, signer).map_err(|_| not_authority())?;
        let fingerprint = Fingerprint::of_certified_key(der).ok_or_else(not_authority)?;
        Ok(Self { certificate, issuer, fingerprint, expires })
    }

    /// Writes what [`Authority::load`] reads, as [`Credentials::save`] does.
    pub fn save(&self, folder: &Path) -> Result<(), CredentialsError> {
        let key = self.issuer.key().serialize_pem();
        Ok(files::write_folder(folder, &[(KEY_FILE, &key), (CERTIFICATE_FILE, self.ca_pem())])?)
    }

    /// Its certificate.
    pub fn ca_pem(&self) -> &str {
        &self.certificate.text
    }

    /// What a token pins: its key, which outlasts a renewal of its certificate.
    pub fn fingerprint(&self) -> &Fingerprint {
        &self.fingerprint
    }

    /// When it can sign no more.
    pub fn expires(&self) -> Timestamp {
        self.expires
    }

    /// Whether a DER certificate bears its signature.
    pub fn has_signed(&self, certificate: &[u8]) -> bool {
        let verify = || {
            let own = self.certificate.certificates().ok()?;
            let (_, own) = x509_parser::parse_x509_certificate(own.first()?).ok()?;
            let (_, other) = x509_parser::parse_x509_certificate(certificate).ok()?;
            other.verify_signature(Some(own.public_key())).ok()
        };
        verify().is_some()
    }

    /// Certifies the key of a PEM request as `identity`, and returns the PEM certificate. Whatever
    /// else the request asks for is ignored.
    pub fn sign(
        &self,
        csr_pem: &str,
        identity: &Identity,
        lifetime: SignedDuration,
        now: Timestamp,
    ) -> Result<String, IssueError> {
        self.certify(&self.client(identity, lifetime, now)?, &requested_key(csr_pem)?)
    }

    /// [`Authority::sign`] for an agent of the cluster that was added at `cluster_added`, and of no
    /// later one with the same name. See [`Tenure`].
    pub fn sign_agent(
        &self,
        csr_pem: &str,
        identity: &Identity,
        cluster_added: Timestamp,
        lifetime: SignedDuration,
        now: Timestamp,
    ) -> Result<String, IssueError> {
        let mut params = self.client(identity, lifetime, now)?;
        params.distinguished_name.push(DnType::OrganizationalUnitName, Tenure::mark(cluster_added));
        self.certify(&params, &requested_key(csr_pem)?)
    }

    fn client(
        &self,
        identity: &Identity,
        lifetime: SignedDuration,
        now: Timestamp,
    ) -> Result<CertificateParams, IssueError> {
        let uri = identity.to_uri();
        Identity::from_uri(&uri)?;
        let mut params = self.leaf(&identity.to_string(), lifetime, now)?;
        params.subject_alt_names = vec![SanType::URI(uri.try_into().map_err(crypto)?)];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        Ok(params)
    }

    /// Makes a key and a client certificate for `identity`.
    pub fn issue(
        &self,
        identity: &Identity,
        lifetime: SignedDuration,
        now: Timestamp,
    ) -> Result<Credentials, IssueError> {
        let request = SigningRequest::generate()?;
        let certificate = self.sign(request.csr_pem(), identity, lifetime, now)?;
        Ok(request.complete(self.ca_pem(), &certificate)?)
    }

    /// Makes a key and a server certificate for [`SERVER_NAME`] and [`ENROLMENT_NAME`]. For clients
    /// that verify the name they dial, it also covers `localhost`, the loopback addresses and
    /// `extra_names`.
    pub fn issue_server(
        &self,
        extra_names: &[String],
        lifetime: SignedDuration,
        now: Timestamp,
    ) -> Result<Credentials, IssueError> {
        let loopback = [Ipv4Addr::LOCALHOST.to_string(), Ipv6Addr::LOCALHOST.to_string()];
        let extra_names = loopback.iter().chain(extra_names).map(String::as_str);
        let mut params = self.leaf("fleetdiag server", lifetime, now)?;
        for name in [SERVER_NAME, ENROLMENT_NAME, "localhost"].into_iter().chain(extra_names) {
            params.subject_alt_names.push(match ServerName::try_from(name) {
                Ok(ServerName::IpAddress(address)) => SanType::IpAddress(address.into()),
                Ok(_) => SanType::DnsName(name.try_into().map_err(crypto)?),
                Err(_) => return Err(IssueError::InvalidName(name.to_owned())),
            });
        }
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = generate_key()?;
        let certificate = self.certify(&params, &key)?;
        Ok(Credentials::from_pem(self.ca_pem(), &certificate, &key.serialize_pem())?)
    }

    fn leaf(
        &self,
        name: &str,
        lifetime: SignedDuration,
        now: Timestamp,
    ) -> Result<CertificateParams, IssueError> {
        if now > self.expires {
            let certificate = self.certificate.origin.clone();
            return Err(CredentialsError::Expired { certificate, at: self.expires }.into());
        }
        let mut params = template(name, now, later(now, lifetime).min(self.expires))?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.use_authority_key_identifier_extension = true;
        Ok(params)
    }

    fn certify(
        &self,
        params: &CertificateParams,
        key: &impl PublicKeyData,
    ) -> Result<String, IssueError> {
        Ok(params.signed_by(key, &self.issuer).map_err(crypto)?.pem())
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").field("expires", &self.expires).finish_non_exhaustive()
    }
}

fn template(name: &str, now: Timestamp, end: Timestamp) -> Result<CertificateParams, IssueError> {
    let date = |time: Timestamp| {
        rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(time.as_second().max(0) as u64)
    };
    let mut params = CertificateParams::default();
    let name: String = name.chars().take(COMMON_NAME_CHARS_MAX).collect();
    params.distinguished_name.push(DnType::CommonName, name);
    params.serial_number = Some(random::<16>()?.to_vec().into());
    params.not_before = date(now.checked_sub(BACKDATE).unwrap_or(now));
    params.not_after = date(end);
    Ok(params)
}

fn later(now: Timestamp, by: SignedDuration) -> Timestamp {
    now.checked_add(by).unwrap_or(Timestamp::MAX)
}

pub(super) fn random<const N: usize>() -> Result<[u8; N], IssueError> {
    let mut bytes = [0; N];
    provider().secure_random.fill(&mut bytes).map_err(|_| crypto("no random numbers"))?;
    Ok(bytes)
}
