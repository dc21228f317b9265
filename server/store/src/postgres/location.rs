//! Where the database and the object store are, and how they are reached.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{Certificate, ClientOptions, RetryConfig};
use percent_encoding::percent_decode_str;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use super::causes;
use crate::{Error, Result};

const CONNECT_TIME_MAX: Duration = Duration::from_secs(4);
/// After so long without an acknowledgement, a connection to the database is dead.
const SILENCE_MAX: Duration = Duration::from_secs(10);
const REQUEST_TIME_MAX: Duration = Duration::from_secs(120);

/// Each of these is a way to get credentials without asking the instance's metadata address.
const CREDENTIALS: [&[&str]; 4] = [
    &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];

/// Where a [`PostgresStore`](crate::PostgresStore) keeps what.
#[derive(Clone)]
#[non_exhaustive]
pub struct Location {
    /// `postgres://USER:PASSWORD@HOST/DATABASE`, with libpq's common parameters.
    pub database: String,
    /// `s3://BUCKET` or `s3://BUCKET/PREFIX`.
    pub objects: String,
    /// A folder of this process's own, for its cache. Nothing is lost with it.
    pub folder: PathBuf,
    /// What the cache may take: 1 GiB by default.
    pub cache_bytes: u64,
    /// The `AWS_*` and `PG*` variables: by default, those of the process.
    pub variables: BTreeMap<String, String>,
    /// Whether the instance's metadata address may be asked for credentials: not by default.
    pub may_ask_instance: bool,
}

/// It leaves out what may hold a secret.
impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Location").field("folder", &self.folder).finish_non_exhaustive()
    }
}

impl Location {
    /// With the defaults.
    pub fn new(
        database: impl Into<String>,
        objects: impl Into<String>,
        folder: impl Into<PathBuf>,
    ) -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| name.starts_with("AWS_") || name.starts_with("PG"));
        Self {
            database: database.into(),
            objects: objects.into(),
            folder: folder.into(),
            cache_bytes: 1 << 30,
            variables: variables.collect(),
            may_ask_instance: false,
        }
    }

    /// A Secret's value often ends in a newline, and a chart's unset value is empty.
    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(super) fn connection(&self) -> Result<(tokio_postgres::Config, ClientConfig)> {
        let (config, authority) = self.settings()?;
        let mut roots = RootCertStore::empty();
        if config.get_ssl_mode() != SslMode::Disable {
            roots.add_parsable_certificates(trusted(
                authority.as_deref().filter(|it| *it != "system"),
            )?);
        }
        let tls = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Invalid(error.to_string()))?;
        Ok((config, tls.with_root_certificates(roots).with_no_client_auth()))
    }

    /// What the database's URL says, and the CA file that it names. TLS is required and verified,
    /// unless the database is on this machine or `sslmode=disable`.
    pub(super) fn settings(&self) -> Result<(tokio_postgres::Config, Option<String>)> {
        let invalid = |why: &str| Error::Invalid(format!("the database's URL is not valid: {why}"));
        let url = self.database.trim();
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(invalid("use postgres://USER:PASSWORD@HOST/DATABASE"));
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let mut parameters: Vec<_> = query.split('&').filter(|it| !it.is_empty()).collect();
        let mut take = |name: &str, variable| {
            let given = parameters.extract_if(.., |it| it.starts_with(name)).last();
            let given = given
                .map(|it| percent_decode_str(&it[name.len()..]).decode_utf8_lossy().into_owned());
            given.or(self.variable(variable).map(str::to_owned))
        };
        let (mode, authority) =
            (take("sslmode=", "PGSSLMODE"), take("sslrootcert=", "PGSSLROOTCERT"));
        let rest = if parameters.is_empty() {
            base.to_owned()
        } else {
            format!("{base}?{}", parameters.join("&"))
        };
        let mut config: tokio_postgres::Config =
            rest.parse().map_err(|error| invalid(&causes(&error)))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(invalid("it names no host"));
        }

        let is_local = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(match mode.as_deref() {
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") if is_local && authority.is_none() => SslMode::Disable,
            None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => {
                SslMode::Require
            }
            Some(_) => return Err(invalid("use sslmode=verify-full or sslmode=disable")),
        });
        if let (None, Some(password)) = (config.get_password(), self.variable("PGPASSWORD")) {
            config.password(password);
        }
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIME_MAX));
        config
            .tcp_user_timeout(SILENCE_MAX)
            .keepalives_idle(SILENCE_MAX)
            .keepalives_interval(SILENCE_MAX / 4);
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        Ok((config, authority))
    }

    /// The bucket's name, and the prefix within it.
    pub(super) fn bucket_and_prefix(&self) -> Result<(&str, &str)> {
        let rest = self.objects.trim().strip_prefix("s3://").unwrap_or_default();
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain =
            |text: &str| text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./".contains(&b));
        match !bucket.is_empty() && is_plain(rest) {
            true => Ok((bucket, prefix.trim_matches('/'))),
            false => Err(Error::Invalid(
                "the object store's URL is not valid: use s3://BUCKET or s3://BUCKET/PREFIX, and \
                 give an endpoint in AWS_ENDPOINT_URL"
                    .into(),
            )),
        }
    }

    pub(super) fn s3(&self) -> Result<AmazonS3> {
        let invalid = |error| Error::Invalid(format!("the object store cannot be set up: {error}"));
        let (bucket, _) = self.bucket_and_prefix()?;
        let is_set = |names: &&[&str]| names.iter().all(|name| self.variable(name).is_some());
        if !self.may_ask_instance && !CREDENTIALS.iter().any(is_set) {
            return Err(Error::Invalid(
                "there are no credentials for the object store: set AWS_ACCESS_KEY_ID and \
                 AWS_SECRET_ACCESS_KEY, or allow the instance's own with --instance-metadata"
                    .into(),
            ));
        }
        let endpoint = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]
            .into_iter()
            .find_map(|name| self.variable(name));
        if endpoint.is_some_and(|it| !it.starts_with("http://") && !it.starts_with("https://")) {
            return Err(Error::Invalid(
                "AWS_ENDPOINT_URL must begin with https:// or http://".into(),
            ));
        }
        let mut client = ClientOptions::new()
            .with_allow_http(endpoint.is_some_and(|it| it.starts_with("http://")))
            .with_connect_timeout(CONNECT_TIME_MAX)
            .with_timeout(REQUEST_TIME_MAX)
            .with_no_system_certificates(true);
        for root in trusted(self.variable("AWS_CA_BUNDLE"))? {
            client = client.with_root_certificate(Certificate::from_der(&root).map_err(invalid)?);
        }
        // The store's callers try again themselves, and a query should say soon what it lacks.
        let retry =
            RetryConfig { max_retries: 2, retry_timeout: SILENCE_MAX, ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::new().with_client_options(client).with_retry(retry);
        for name in self.variables.keys().filter(|name| name.starts_with("AWS_")) {
            if let (Ok(key), Some(value)) = (name.to_ascii_lowercase().parse(), self.variable(name))
            {
                builder = builder.with_config(key, value);
            }
        }
        // Not every store that speaks S3 deletes in bulk.
        builder.with_bucket_name(bucket).with_disable_bulk_delete(true).build().map_err(invalid)
    }
}

pub(super) fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

/// The certificates in a file, or else the system's, or else, as in the image, Mozilla's.
fn trusted(file: Option<&str>) -> Result<Vec<CertificateDer<'static>>> {
    let is_usable = |it: &CertificateDer<'_>| RootCertStore::empty().add(it.clone()).is_ok();
    let Some(file) = file else {
        let mut system = rustls_native_certs::load_native_certs().certs;
        system.retain(is_usable);
        return Ok(if system.is_empty() {
            webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec()
        } else {
            system
        });
    };
    let bytes = std::fs::read(file)
        .map_err(|cause| Error::Invalid(format!("cannot read the CA file {file}: {cause}")))?;
    let pem = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().filter(is_usable).collect();
    match found.is_empty() {
        true => Err(Error::Invalid(format!("{file} holds no certificate: give a CA's, as PEM"))),
        false => Ok(found),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn location(database: &str, variables: &[(&str, &str)]) -> Location {
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        Location {
            variables: variables.collect(),
            ..Location::new(database, "s3://history/a/", "")
        }
    }

    #[test]
    fn tls_is_required_unless_the_database_is_here_or_it_is_turned_off() {
        for (url, mode) in [
            ("postgres://u@db.example/d", SslMode::Require),
            ("postgresql://u@db.example/d?sslmode=prefer&connect_timeout=9\n", SslMode::Require),
            ("postgres://u@127.0.0.1,db.example/d", SslMode::Require),
            ("postgres://u@localhost/d?sslmode=verify-full&sslrootcert=system", SslMode::Require),
            ("postgres://u@db.example/d?sslmode=disable", SslMode::Disable),
            ("postgres://u@[::1]:5433/d", SslMode::Disable),
            ("postgres://u@%2Frun%2Fpostgresql/d", SslMode::Disable),
        ] {
            let (config, _) = location(url, &[("PGPASSWORD", "sesame\n")]).connection().unwrap();
            assert_eq!(
                (config.get_ssl_mode(), config.get_password()),
                (mode, Some(&b"sesame"[..])),
                "{url}"
            );
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_its_password() {
        for (url, words) in [
            ("mysql://u:sesame@db/d", "use postgres://"),
            ("postgres://u:sesame@db:port/d", "port"),
            ("postgres://u:sesame@db/d?sslmode=maybe", "sslmode"),
            ("postgres://u:sesame@db/d?sslrootcert=%2Fnowhere", "/nowhere"),
            ("postgres:///d", "no host"),
        ] {
            let said = location(url, &[]).connection().unwrap_err().to_string();
            assert!(said.contains(words) && !said.contains("sesame"), "{said}");
        }
    }

    #[test]
    fn without_credentials_the_instance_is_asked_only_if_that_is_allowed() {
        for variables in [
            &[][..],
            &[("AWS_ROLE_ARN", "role")],
            &[("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")],
        ] {
            let refusal = location("", variables).s3().unwrap_err().to_string();
            assert!(refusal.contains("--instance-metadata"), "{refusal}");
        }
        // Setting a client up sends nothing.
        Location { may_ask_instance: true, ..location("", &[]) }.s3().unwrap();
        assert_eq!(location("", &[]).bucket_and_prefix(), Ok(("history", "a")));
    }
}
