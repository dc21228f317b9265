//! Why the server cannot start or go on, and what callers are told of the store's troubles.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use fleetdiag_engine::{CatalogueError, CheckpointError};
use fleetdiag_model::ClusterName;
use fleetdiag_proto::{ContextError, CredentialsError, FileError, InvalidMessage, IssueError};
use tokio::task::JoinError;
use tonic::Status;

/// Why the server cannot start or go on, as one line that says what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store cannot be used.
    #[error(transparent)]
    Store(#[from] fleetdiag_store::Error),

    /// The address cannot be listened on.
    #[error("cannot listen on {address}: {}", why_not(cause, "--listen"))]
    Listen {
        /// The address.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },

    /// The address for the metrics cannot be listened on.
    #[error("cannot serve metrics on {address}: {}", why_not(cause, "--metrics-listen"))]
    ListenForMetrics {
        /// The address.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },

    /// The authority cannot be read or made, or cannot sign.
    #[error(transparent)]
    Authority(#[from] IssueError),

    /// The server's own certificate is unusable.
    #[error(transparent)]
    Credentials(#[from] CredentialsError),

    /// The first admin's context cannot be written.
    #[error(transparent)]
    Context(#[from] ContextError),

    /// The first admin's context is asked for, and is not at this path.
    #[error("{} does not exist: check the folder, or start the server, which writes it", .0.display())]
    NoAdminContext(PathBuf),

    /// This data folder had an authority of its own.
    #[error(
        "{} has lost its CA, without which no agent or user can connect: restore pki/ from a backup, \
         or delete admin.yaml there to begin with a new CA",
        .0.display()
    )]
    NoAuthority(PathBuf),

    /// The authority cannot be changed like that now.
    #[error("{0}")]
    Rotation(&'static str),

    /// There would be more of these than this.
    #[error("a server takes {1} {0} at most")]
    TooMany(&'static str, usize),

    /// A rule file or the configuration file cannot be read.
    #[error(transparent)]
    Rules(#[from] FileError),

    /// The configuration file has a mistake.
    #[error("{}:{line}: {reason}", path.display())]
    Config {
        /// The file.
        path: PathBuf,
        /// The line at fault, counted from 1.
        line: u64,
        /// What is wrong.
        reason: String,
    },

    /// A rule file has a mistake.
    #[error(transparent)]
    Catalogue(#[from] CatalogueError),

    /// A cluster's diagnosis cannot be saved, or was saved by a newer version.
    #[error("cluster {cluster}: {cause}; upgrade fleetdiag, or choose another data folder")]
    Checkpoint {
        /// The cluster.
        cluster: ClusterName,
        /// What is wrong with its checkpoint.
        cause: CheckpointError,
    },

    /// A part of the server has ended, which is a bug.
    #[error("the server broke down: {0}; please report this")]
    Internal(String),
}

impl Error {
    /// Whether a flag or a file is at fault, so that starting again unchanged cannot help.
    pub fn is_bad_input(&self) -> bool {
        use fleetdiag_store::Error::{Database, Failed, ObjectStore};
        !matches!(
            self,
            Self::Internal(_) | Self::Store(Failed { .. } | Database { .. } | ObjectStore { .. })
        )
    }

    pub(crate) fn internal(cause: impl ToString) -> Self {
        Self::Internal(cause.to_string())
    }
}

fn why_not(cause: &io::Error, flag: &str) -> String {
    let problem = match cause.kind() {
        io::ErrorKind::AddrInUse => "the port is in use; stop what holds it, or".to_owned(),
        io::ErrorKind::AddrNotAvailable => "this machine has no such address;".to_owned(),
        _ => format!("{cause};"),
    };
    format!("{problem} choose another with {flag}")
}

pub(crate) fn store_status(error: fleetdiag_store::Error) -> Status {
    use fleetdiag_store::Error::{Busy, Damaged, Invalid, LowDisk};
    let message = error.to_string();
    match error {
        Invalid(_) => Status::invalid_argument(message),
        Busy | LowDisk { .. } => Status::resource_exhausted(message),
        Damaged { .. } => Status::data_loss(message),
        _ => Status::unavailable(message),
    }
}

/// What an admin is told of a change that failed.
pub(crate) fn change_status(error: Error) -> Status {
    match error {
        Error::Store(error) => store_status(error),
        Error::TooMany(..) => Status::resource_exhausted(error.to_string()),
        Error::Rotation(_) => Status::failed_precondition(error.to_string()),
        _ => Status::internal(error.to_string()),
    }
}

pub(crate) fn invalid_status(error: InvalidMessage) -> Status {
    Status::invalid_argument(error.to_string())
}

/// Why work off the async threads was not done.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Breakdown {
    #[error(transparent)]
    Thread(#[from] JoinError),
    /// It needed an engine of the past, which could not be had.
    #[error(transparent)]
    Replay(#[from] Status),
    /// It needed a copy of another replica's engine, which could not be had.
    #[error(transparent)]
    Store(#[from] fleetdiag_store::Error),
}

impl From<Breakdown> for Error {
    fn from(breakdown: Breakdown) -> Self {
        match breakdown {
            Breakdown::Store(error) => Self::Store(error),
            other => Self::internal(other),
        }
    }
}

pub(crate) fn broke(error: impl Into<Breakdown>) -> Status {
    match error.into() {
        Breakdown::Thread(error) => Status::internal(format!("the call broke down: {error}")),
        Breakdown::Replay(status) => status,
        Breakdown::Store(error) => store_status(error),
    }
}
