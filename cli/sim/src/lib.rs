//! Sample clusters that report through real fleetdiag agents, and a [`SimulatedFleet`] that reports
//! in simulated time.
//!
//! Nothing here makes a record or a diagnosis. A sample is what a cluster would show: files under
//! each node's root, and objects as an API server gives them.
//!
//! 1. `scenarios` tells what happens in each cluster, in the vocabulary of `story`.
//! 2. `stage` writes a story's files, and keeps them going.
//! 3. `run` points the agents at them.

mod fleet;
mod run;
mod scenarios;
mod stage;
mod story;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use fleetdiag_agent::AgentError;
use fleetdiag_model::{ClusterName, NodeName, Timestamp};
use fleetdiag_proto::ServerAddress;
use tokio_util::sync::CancellationToken;

pub use crate::fleet::{
    Fault, KeptLine, Plan, Planted, SimulatedClock, SimulatedFleet, Simulation,
};
use crate::scenarios::Scenario;

/// The sample clusters: five with one failure each, and a healthy one.
pub fn samples() -> Vec<SampleCluster> {
    let sample = |scenario: &'static Scenario| SampleCluster {
        name: scenario.name.parse().expect("a scenario has a valid name"),
        scenario,
    };
    scenarios::ALL.iter().map(sample).collect()
}

/// A small made-up cluster.
#[derive(Debug, Clone)]
pub struct SampleCluster {
    name: ClusterName,
    scenario: &'static Scenario,
}

impl SampleCluster {
    /// Its name, which begins with `sample-`.
    pub fn name(&self) -> &ClusterName {
        &self.name
    }

    /// Its labels, of which one is `sample=true`.
    pub fn labels(&self) -> BTreeMap<String, String> {
        let Scenario { environment, platform, .. } = self.scenario;
        let labels = [("sample", "true"), ("env", environment), ("network", platform.network())];
        labels.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    /// Its nodes.
    pub fn nodes(&self) -> Vec<NodeName> {
        let story = self.scenario.story(Timestamp::UNIX_EPOCH);
        let names = story.machines().iter().map(|machine| machine.name.parse());
        names.collect::<Result<_, _>>().expect("a machine has a valid name")
    }

    /// The cause at the root of its one open incident; nothing for the healthy cluster.
    pub fn expected_root(&self) -> Option<&'static str> {
        self.scenario.root
    }

    /// Runs its watcher and an agent for each node, until `stop`.
    ///
    /// `credentials` holds the folders `watcher` and `nodes/NAME`. `home` is this cluster's own: the
    /// first run writes the cluster's past there, and later runs go on from it.
    pub async fn run(
        self,
        server: ServerAddress,
        credentials: &Path,
        home: &Path,
        stop: CancellationToken,
    ) -> Result<(), Error> {
        run::run(self.scenario, server, credentials, home, stop).await
    }
}

/// Why a sample cluster or a simulation did not start, or ended before it was told to.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Its folder cannot be used.
    #[error("cannot use {}: {cause}; check the folder's permissions and free space", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file that says when it first started holds something else.
    #[error("{} holds no time: remove its folder to start this sample afresh", .0.display())]
    Damaged(PathBuf),
    /// One of its agents failed.
    #[error(transparent)]
    Agent(#[from] AgentError),
    /// The server could not be reached, refused a call, or fell behind.
    #[error("the server does not take the simulated fleet: {0}")]
    Server(String),
    /// One of its tasks panicked.
    #[error("a task of a sample cluster has stopped unexpectedly: {0}")]
    Task(String),
}
