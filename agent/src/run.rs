//! The agents, put together. Any number may run in one process.

use std::path::PathBuf;

use fleetdiag_model::NodeName;
use fleetdiag_proto::{CredentialsError, Identity, InvalidIdentity};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::capture;
use crate::cluster::{self, ClusterOptions, ObjectUpdate, WatchError};
use crate::delivery::{self, Delivery, blocking};
use crate::enrol::{EnrolError, NodeAccount, Speaker, send_signing_keys};
use crate::host_root::HostRoot;
use crate::logs::{self, LogOptions};
use crate::node::{self, Camera, NodeOptions};
use crate::spool::SpoolError;

/// Which host a node agent reads, and how.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct HostOptions {
    /// The node's name [default: that in the certificate or service-account token, else the host's]
    #[arg(long, env = "FLEETDIAG_NODE_NAME", value_name = "NAME")]
    pub node_name: Option<NodeName>,

    /// With a join token: the pod's projected token of the audience `fleetdiag`, which names its node
    #[arg(long, env = "FLEETDIAG_SERVICE_ACCOUNT_TOKEN_FILE", value_name = "FILE")]
    pub service_account_token_file: Option<PathBuf>,

    /// The folder at which the host's / is mounted
    #[arg(long, env = "FLEETDIAG_HOST_ROOT", value_name = "DIR", default_value = "/")]
    pub host_root: PathBuf,

    /// Keep no recent lines, and refuse every request for a capture
    #[arg(long, env = "FLEETDIAG_NO_CAPTURES")]
    pub no_captures: bool,

    /// Its numbers and checks.
    #[command(flatten)]
    pub node: NodeOptions,

    /// Its logs.
    #[command(flatten)]
    pub logs: LogOptions,
}

impl Default for HostOptions {
    fn default() -> Self {
        let (node, logs) = Default::default();
        Self {
            node_name: None,
            service_account_token_file: None,
            host_root: "/".into(),
            no_captures: false,
            node,
            logs,
        }
    }
}

/// Why an agent did not start, or ended before it was told to. A server that is down is neither.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// Its certificate files cannot be used.
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
    /// Its token cannot be used.
    #[error(transparent)]
    Enrol(#[from] EnrolError),
    /// The certificate in this folder names nobody.
    #[error("{}: {}", .0.display(), .1)]
    NoIdentity(PathBuf, InvalidIdentity),
    /// The certificate is somebody else's.
    #[error(
        "the certificate in {} is that of {holder}: give --credentials the folder of {wanted}",
        folder.display()
    )]
    WrongCertificate {
        /// Where it is.
        folder: PathBuf,
        /// Whose it is.
        holder: Box<Identity>,
        /// Whose it should be.
        wanted: String,
    },
    /// The host root is not a folder.
    #[error("{} is not a folder: give --host-root the place where the host's / is mounted", .0.display())]
    HostRoot(PathBuf),
    /// This system has no Linux kernel to ask.
    #[error("the node agent runs only on Linux")]
    NotLinux,
    /// The address for its metrics cannot be listened on.
    #[error("cannot serve metrics on {0}: {1}; choose another address with --metrics-listen")]
    Listen(std::net::SocketAddr, std::io::Error),
    /// Its state folder cannot be used.
    #[error(transparent)]
    Spool(#[from] SpoolError),
    /// The cluster cannot be watched.
    #[error(transparent)]
    Watch(#[from] WatchError),
    /// One of its tasks returned or panicked.
    #[error("the {0} has stopped unexpectedly: restart the agent")]
    SourceEnded(&'static str),
}

impl AgentError {
    /// Whether the fault is in what the agent was given, so that starting it again will not help.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::SourceEnded(_) | Self::Spool(SpoolError::Stopped))
    }
}

/// Reports on one host until `stop`. What is then in hand is spooled, and has 2 s to be delivered.
///
/// This needs Linux, unless [`NodeOptions::files_only`] is set.
pub async fn run_node(
    delivery: Delivery,
    host: HostOptions,
    stop: CancellationToken,
) -> Result<(), AgentError> {
    if !cfg!(target_os = "linux") && !host.node.files_only {
        return Err(AgentError::NotLinux);
    }
    let path = host.host_root.clone();
    let folder = blocking(move || path.canonicalize().ok().filter(|path| path.is_dir())).await?;
    let root = HostRoot::new(&folder.ok_or(AgentError::HostRoot(host.host_root))?);

    let (speaker, name) =
        Speaker::of_node(&delivery, host.node_name, host.service_account_token_file, &root).await?;
    let mut terms = vec![speaker.identity.to_uri()];
    terms.extend(host.logs.flags());
    terms.extend(host.node.restricted.then(|| "--restricted".to_owned()));
    let setting = capture::Setting {
        state_dir: delivery.state_dir.clone(),
        terms: terms.join(" "),
        camera: Camera::new(name.as_str(), root.clone(), host.node.clone()),
    };
    delivery::run(delivery, speaker, stop, |sources| {
        sources.spawn("flight recorder", |outbox, stop| {
            let recorder = outbox.recorder().clone();
            let events = (!host.no_captures).then(|| recorder.switch_on());
            async move {
                capture::run(recorder, events, setting, stop).await;
                Ok(())
            }
        });
        let (node_name, node_root) = (name.clone(), root.clone());
        sources.spawn("host collector", |outbox, stop| async move {
            node::run(node_name.as_str(), node_root, host.node, outbox, stop).await;
            Ok(())
        });
        sources.spawn("log follower", |outbox, stop| async move {
            logs::run(name.as_str(), root, host.logs, outbox, stop).await;
            Ok(())
        });
    })
    .await
}

/// Reports on a cluster, from its API server, until `stop`. It ends as [`run_node`] does.
pub async fn run_cluster(
    delivery: Delivery,
    options: ClusterOptions,
    stop: CancellationToken,
) -> Result<(), AgentError> {
    let speaker = Speaker::of_watcher(&delivery).await?;
    let namespace = options.namespace.clone();
    let account = (namespace.clone().zip(options.node_service_account.clone()))
        .map(|(namespace, name)| NodeAccount { namespace, name });
    // Only a fault in the configuration is an error, and it is the first thing said. An API server
    // that does not answer is reported, and waited for.
    let Some(api) = stop.run_until_cancelled(cluster::connect(options)).await.transpose()? else {
        return Ok(());
    };
    let (server, badge) = (delivery.server.clone(), speaker.badge.clone());
    let signing_keys =
        account.map(|account| send_signing_keys(api.clone(), account, server, badge));
    delivery::run(delivery, speaker, stop, |sources| {
        if let Some(signing_keys) = signing_keys {
            sources.spawn("signing key sender", |_, stop| async move {
                stop.run_until_cancelled(signing_keys).await;
                Ok(())
            });
        }
        sources.spawn("cluster watcher", |outbox, stop| async {
            cluster::run(api, namespace, outbox, stop).await;
            Ok(())
        });
    })
    .await
}

/// [`run_cluster`], for objects that come from no API server.
pub async fn run_cluster_from(
    delivery: Delivery,
    updates: mpsc::Receiver<ObjectUpdate>,
    stop: CancellationToken,
) -> Result<(), AgentError> {
    let speaker = Speaker::of_watcher(&delivery).await?;
    delivery::run(delivery, speaker, stop, |sources| {
        sources.spawn("cluster watcher", |outbox, stop| async {
            cluster::run_from(updates, outbox, stop).await;
            Ok(())
        });
    })
    .await
}
