//! The server's settings.

mod file;
mod follow;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod shared;
mod ties;

use std::net::SocketAddr;
use std::path::PathBuf;

use fleetdiag_program::{parse_duration, parse_listen, parse_size};
use fleetdiag_proto::{DEFAULT_PORT, ServerAddress};
use fleetdiag_store::Options;
use jiff::SignedDuration;

pub use self::file::check_config;
pub(crate) use self::file::{Declarations, DeclaredCluster, DeclaredUser};
pub(crate) use self::follow::Follower;
pub use self::shared::SharedStore;
use crate::Clock;

const METRICS_PORT: u16 = 9743;

/// How a [`Server`](crate::Server) is set up. These are the program's flags too.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct Config {
    /// Where history and keys are kept; the first start writes admin.yaml there
    #[arg(long, env = "FLEETDIAG_DATA_DIR", value_name = "DIR")]
    pub data_dir: PathBuf,

    /// The address for agents and the CLI; port 0 takes any that is free
    #[arg(long, env = "FLEETDIAG_LISTEN", value_name = "ADDR")]
    #[arg(default_value = "0.0.0.0:7443", value_parser = Config::parse_listen)]
    pub listen: SocketAddr,

    /// Serve /metrics, /healthz and /readyz here, in plain HTTP [default: nowhere]
    #[arg(long, env = "FLEETDIAG_METRICS_LISTEN", value_name = "ADDR")]
    #[arg(value_parser = Config::parse_metrics_listen)]
    pub metrics_listen: Option<SocketAddr>,

    /// Where agents and people reach the server, for the helm line and for contexts
    #[arg(long, env = "FLEETDIAG_PUBLIC_ADDRESS", value_name = "ADDR")]
    pub public_address: Option<ServerAddress>,

    /// A CA to sign with, as tls.crt and tls.key in this folder [default: one made in the data folder]
    #[arg(long, env = "FLEETDIAG_AUTHORITY", value_name = "DIR")]
    pub authority: Option<PathBuf>,

    /// How long the certificates of enrolled agents last; they are renewed by half time
    #[arg(long, env = "FLEETDIAG_CERTIFICATE_LIFETIME", value_name = "DURATION")]
    #[arg(default_value = "24h", value_parser = parse_certificate_lifetime)]
    pub certificate_lifetime: SignedDuration,

    /// How long records are kept after they arrive
    #[arg(long, env = "FLEETDIAG_RETENTION", value_name = "DURATION")]
    #[arg(default_value = "30d", value_parser = parse_duration)]
    pub retention: SignedDuration,

    /// The disk space past which the oldest records go
    #[arg(long, env = "FLEETDIAG_RETENTION_SIZE", value_name = "SIZE")]
    #[arg(default_value = "20GiB", value_parser = parse_size)]
    pub retention_size: u64,

    /// How long a query that reads history may run
    #[arg(long, env = "FLEETDIAG_QUERY_TIMEOUT", value_name = "DURATION")]
    #[arg(default_value = "5m", value_parser = parse_query_timeout)]
    pub query_timeout: SignedDuration,

    /// A YAML file that declares clusters, users, rules and alert routes; changes to it need no restart
    #[arg(long = "config", env = "FLEETDIAG_CONFIG", value_name = "FILE")]
    pub file: Option<PathBuf>,

    /// A folder of your own rule files, or one file, read at start
    #[arg(long, env = "FLEETDIAG_RULES", value_name = "DIR")]
    pub rules: Vec<PathBuf>,

    /// More names or addresses for the server's certificate; only clients other than fleetdiag's
    /// own need them
    #[arg(long, env = "FLEETDIAG_TLS_NAME", value_name = "NAME", value_delimiter = ',')]
    pub tls_name: Vec<String>,

    /// Where history is kept instead of the data folder, if anywhere.
    #[command(flatten)]
    pub shared: SharedStore,

    /// A cluster from which nothing reports is no incident, as where agents are run only at times.
    #[arg(skip)]
    pub clusters_come_and_go: bool,

    /// The server's clock.
    #[arg(skip)]
    pub clock: Clock,
}

impl Config {
    /// The default settings, for a folder and an address.
    pub fn new(data_dir: impl Into<PathBuf>, listen: SocketAddr) -> Self {
        let Options { retention_age, retention_bytes, .. } = Options::default();
        Self {
            data_dir: data_dir.into(),
            listen,
            metrics_listen: None,
            public_address: None,
            authority: None,
            certificate_lifetime: SignedDuration::from_hours(24),
            retention: retention_age,
            retention_size: retention_bytes,
            query_timeout: SignedDuration::from_mins(5),
            file: None,
            rules: Vec::new(),
            tls_name: Vec::new(),
            shared: SharedStore::default(),
            clusters_come_and_go: false,
            clock: Clock::default(),
        }
    }

    /// Reads `HOST:PORT`, `HOST` for the default port, or `:PORT` for every IPv4 address.
    pub fn parse_listen(text: &str) -> Result<SocketAddr, String> {
        parse_listen(text, DEFAULT_PORT)
    }

    /// The same for the metrics, whose default port is another.
    pub fn parse_metrics_listen(text: &str) -> Result<SocketAddr, String> {
        parse_listen(text, METRICS_PORT)
    }

    pub(crate) fn store_options(&self) -> Options {
        Options::default()
            .with_retention_age(self.retention)
            .with_retention_bytes(self.retention_size)
    }
}

fn parse_certificate_lifetime(text: &str) -> Result<SignedDuration, &'static str> {
    let allowed = SignedDuration::from_secs(4)..=SignedDuration::from_hours(365 * 24);
    Some(parse_duration(text)?)
        .filter(|time| allowed.contains(time))
        .ok_or("use a time from 4s to 365d")
}

fn parse_query_timeout(text: &str) -> Result<SignedDuration, &'static str> {
    let allowed = SignedDuration::from_secs(1)..=SignedDuration::from_hours(24);
    Some(parse_duration(text)?)
        .filter(|time| allowed.contains(time))
        .ok_or("use a time from 1s to 1d")
}
