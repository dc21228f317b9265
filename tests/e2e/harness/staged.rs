//! A server in this process, whose clock moves only when it is told to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use fleetdiag_model::Record;
use fleetdiag_proto::{Credentials, ServerAddress};
use fleetdiag_server::{Clock, Config, Error, Server, SharedStore};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::task::{JoinHandle, block_in_place};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::sandbox::Outcome;
use super::{Sandbox, report};

/// Its one cluster is `lab`. It needs a runtime with several threads.
pub(crate) struct Staged {
    serving: Option<(DropGuard, JoinHandle<Result<(), Error>>)>,
    pub(crate) address: ServerAddress,
    time: Arc<Mutex<Timestamp>>,
    agents: BTreeMap<&'static str, Credentials>,
    pub(crate) shared: SharedStore,
    pub(crate) sandbox: Sandbox,
}

impl Staged {
    pub(crate) async fn start(time: Timestamp, nodes: &[&'static str]) -> Self {
        let mut staged = Self::idle(Sandbox::new(), time);
        staged.serve().await;
        for node in nodes {
            let agent = block_in_place(|| staged.sandbox.enrol("lab", node));
            staged.agents.insert(node, agent);
        }
        staged
    }

    /// One that has yet to [`serve`](Self::serve) the sandbox's `data`.
    pub(crate) fn idle(sandbox: Sandbox, time: Timestamp) -> Self {
        Self {
            serving: None,
            address: std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into(),
            time: Arc::new(Mutex::new(time)),
            agents: BTreeMap::new(),
            shared: SharedStore::default(),
            sandbox,
        }
    }

    /// With the sandbox's `fleet.yaml`, if it has one.
    pub(crate) async fn serve(&mut self) {
        let mut config = Config::new(self.sandbox.path("data"), ([127, 0, 0, 1], 0).into());
        config.shared = self.shared.clone();
        config.file = Some(self.sandbox.path("fleet.yaml")).filter(|file| file.exists());
        let time = Arc::clone(&self.time);
        config.clock = Clock::new(move || *time.lock().unwrap());
        let (server, stop) = (Server::open(config).await.unwrap(), CancellationToken::new());
        self.address = server.address().into();
        self.serving = Some((stop.clone().drop_guard(), tokio::spawn(server.run(stop))));
        self.run("context add data/admin.yaml").succeeded();
    }

    pub(crate) async fn stop(&mut self) {
        let (stop, serving) = self.serving.take().unwrap();
        drop(stop);
        serving.await.unwrap().unwrap();
    }

    pub(crate) fn now(&self) -> Timestamp {
        *self.time.lock().unwrap()
    }

    pub(crate) fn pass(&self, seconds: i64) {
        *self.time.lock().unwrap() += SignedDuration::from_secs(seconds);
    }

    /// Sends records, and a heartbeat, from a node's agent.
    pub(crate) async fn report(&self, node: &str, records: Vec<Record>) {
        report(&self.address, &self.agents[node], self.now(), records).await.unwrap();
    }

    pub(crate) fn agent(&self, node: &str) -> &Credentials {
        &self.agents[node]
    }

    #[track_caller]
    pub(crate) fn run(&self, command: &str) -> Outcome {
        block_in_place(|| self.sandbox.run(&format!("fleetdiag {command}")))
    }

    #[track_caller]
    pub(crate) fn ask(&self, question: &str) -> Value {
        block_in_place(|| self.sandbox.ask(question))
    }

    #[track_caller]
    pub(crate) fn ask_until(&self, question: &str, is_right: impl Fn(&Value) -> bool) -> Value {
        block_in_place(|| self.sandbox.ask_until(question, is_right))
    }
}
