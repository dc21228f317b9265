//! Points real agents at a stage, and keeps it going.

use std::path::Path;
use std::time::Duration;

use fleetdiag_agent::{Delivery, HostOptions, ObjectUpdate, run_cluster_from, run_node};
use fleetdiag_model::Timestamp;
use fleetdiag_proto::ServerAddress;
use tokio::sync::mpsc;
use tokio::task::{JoinSet, spawn_blocking};
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::scenarios::Scenario;
use crate::stage::Stage;

/// As often as a kubelet renews its lease, and an agent takes its numbers.
const BEAT: Duration = Duration::from_secs(10);
const UPDATES_MAX: usize = 64;

pub(crate) async fn run(
    scenario: &'static Scenario,
    server: ServerAddress,
    credentials: &Path,
    home: &Path,
    stop: CancellationToken,
) -> Result<(), Error> {
    let folder = home.to_owned();
    let stage = spawn_blocking(move || Stage::open(scenario, &folder, Timestamp::now()))
        .await
        .map_err(broke)??;

    let stop = stop.child_token();
    let delivery = |who: &str| {
        Delivery::new(server.clone(), credentials.join(who), home.join("agents").join(who))
    };
    let mut tasks = JoinSet::new();
    for machine in stage.story().machines() {
        let mut host = HostOptions::default();
        host.host_root = stage.root_of(&machine.name);
        host.node.files_only = true;
        let agent = run_node(delivery(&format!("nodes/{}", machine.name)), host, stop.clone());
        tasks.spawn(async { Ok(agent.await?) });
    }
    let (feed, updates) = mpsc::channel(UPDATES_MAX);
    let watcher = run_cluster_from(delivery("watcher"), updates, stop.clone());
    tasks.spawn(async { Ok(watcher.await?) });
    tasks.spawn(play(stage, feed, stop.clone()));

    // The first to end takes the others with it, and each still gets to spool what it holds.
    let mut outcome = Ok(());
    while let Some(ended) = tasks.join_next().await {
        stop.cancel();
        outcome = outcome.and(ended.unwrap_or_else(|panic| Err(broke(panic))));
    }
    outcome
}

/// Plays the API server and the nodes' programs, until `stop` or the watcher's end.
async fn play(
    mut stage: Stage,
    feed: mpsc::Sender<ObjectUpdate>,
    stop: CancellationToken,
) -> Result<(), Error> {
    let applied = |objects: Vec<_>| Vec::from_iter(objects.into_iter().map(ObjectUpdate::Applied));
    let mut updates = applied(stage.story().objects(Timestamp::now()));
    updates.push(ObjectUpdate::Listed);
    loop {
        for update in updates {
            if feed.send(update).await.is_err() {
                return Ok(());
            }
        }
        if stop.run_until_cancelled(tokio::time::sleep(BEAT)).await.is_none() {
            return Ok(());
        }
        let now = Timestamp::now();
        stage =
            spawn_blocking(move || stage.advance(now).map(|()| stage)).await.map_err(broke)??;
        updates = applied(stage.story().moving_objects(now));
    }
}

fn broke(error: tokio::task::JoinError) -> Error {
    Error::Task(error.to_string())
}
